#include <map>
#include <memory>
#include <set>

#include "graph/build/build.h"
#include "transform/rewrite.h"
#include "transform/transforms.h"

namespace frit::transform {
namespace {

using graph::Body;
using graph::Node;
using graph::NodeId;
using graph::Op;

bool reads_all_of(const Body& body, const Node& node, std::size_t operand) {
  if (num_elements(node.shape) == 0 || node.op == Op::Window) return false;
  if (node.op == Op::Slice) return num_elements(node.shape) == num_elements(body[node.operands[0]].shape);
  return node.op != Op::Gather || operand == 1;
}

/// The node before the views that only repeat or reorder the elements of `id`.
NodeId before_views(const Body& body, NodeId id) {
  while (is_pure_view(body[id].op) && reads_all_of(body, body[id], 0)) id = body[id].operands[0];
  return id;
}

bool surely_fits(const Node& indices, Length extent) {
  if (num_elements(indices.shape) == 0) return true;
  if (indices.op == Op::Iota) return indices.shape[indices.ints[0]] <= extent;
  return indices.op == Op::Constant && indices.scalar.to_int() >= -extent && indices.scalar.to_int() < extent;
}

/// One element that cannot be computed without checking every index.
Value probe(const Value& indices, Length extent) {
  const Lengths line{num_elements(indices.lengths())};
  const Value table = full(indices.graph(), {extent}, 0, DType::I64);
  const Value taken = emit(Op::Gather, DType::I64, line, {table, reshape(indices, line)}, {0});
  return line[0] == 1 ? taken : graph::reduce(Op::Max, taken, std::nullopt, false);
}

}  // namespace

Graph check_first(const Graph& graph) {
  const Graph result = rewrite(graph, [](const Graph& marked, NodeId /*id*/, Node node) {
    if (node.op == Op::Gather || node.op == Op::Scatter) node.scalar = true;
    return marked.body().add(std::move(node));
  });
  Body& body = result.body();
  std::set<std::pair<NodeId, Length>> checks;
  for (const auto& [indices, extent] : body.checks()) checks.emplace(before_views(body, indices), extent);
  body.set_checks({});
  std::vector<NodeId> probes;
  for (const auto& [indices, extent] : checks) {
    if (!surely_fits(body[indices], extent))
      body.add_output(probes.emplace_back(probe({result, indices}, extent).id()));
  }
  body = graph::with_first(body, probes);
  return without_dead_nodes(result);
}

Graph place_checks(const Graph& graph) {
  const Body& body = graph.body();
  if (body.checks().empty()) return graph;
  const Graph result(std::make_shared<Body>(body));
  result.body().set_checks({});

  // The extents against which each node has yet to be checked. Users come later, so they are seen first.
  std::map<NodeId, std::set<Length>> owed;
  for (const auto& [indices, extent] : body.checks()) owed[before_views(body, indices)].insert(extent);
  std::vector<bool> is_whole(body.size());  // Every element is computed.
  for (const NodeId output : body.outputs()) is_whole[output] = true;
  for (NodeId id = body.size(); id-- > 0;) {
    const Node& node = body[id];
    const auto found = owed.find(id);
    if (found != owed.end() && !found->second.empty() && !surely_fits(node, *found->second.begin())) {
      result.body().add_output(probe({result, id}, *found->second.begin()).id());
      is_whole[id] = true;
    }
    if (!is_whole[id]) continue;
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      if (reads_all_of(body, node, i)) is_whole[node.operands[i]] = true;
    }
    if (node.op == Op::Gather || node.op == Op::Scatter)
      owed[before_views(body, node.operands[1])].erase(body[node.operands[0]].shape[node.ints[0]]);
  }
  return without_dead_nodes(result);
}

}  // namespace frit::transform
