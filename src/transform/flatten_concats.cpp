#include "transform/flatten_concats.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "graph/body.h"
#include "transform/rewrite.h"

namespace frit::transform {
namespace {

using graph::NodeId;

/// Fusion can inline a tree with no more parts than this, and might have to store a flat concat of them.
constexpr std::int64_t kMaxNestedParts = 8;

/// Whether each node is a concat that becomes part of its user.
std::vector<bool> find_absorbed(const graph::Body& body) {
  const std::vector<int> uses = count_uses(body);
  const auto is_live_concat = [&](NodeId id) { return uses[id] > 0 && body[id].op == graph::Op::Concat; };
  const auto is_subtree = [&](NodeId part, NodeId user) {
    return uses[part] == 1 && is_live_concat(part) && body[part].ints == body[user].ints;
  };
  std::vector<std::int64_t> parts(body.size());
  for (NodeId id = 0; id < body.size(); ++id) {
    if (!is_live_concat(id)) continue;
    for (const NodeId part : body[id].operands) parts[id] += is_subtree(part, id) ? parts[part] : 1;
  }
  std::vector<bool> absorbed(body.size());
  for (NodeId id = body.size(); id-- > 0;) {
    if (!absorbed[id] && parts[id] <= kMaxNestedParts) continue;
    for (const NodeId part : body[id].operands) absorbed[part] = is_subtree(part, id);
  }
  return absorbed;
}

}  // namespace

Graph flatten_concats(const Graph& graph) {
  const std::vector<bool> absorbed = find_absorbed(graph.body());
  // An absorbed concat adds no node. The complement of its place in this list stands for it.
  std::vector<std::vector<NodeId>> subtrees;
  return rewrite(graph, [&](const Graph& result, NodeId id, graph::Node node) {
    if (absorbed[id]) {
      subtrees.push_back(std::move(node.operands));
      return ~static_cast<NodeId>(subtrees.size() - 1);
    }
    if (node.op != graph::Op::Concat) return result.body().add(std::move(node));
    std::vector<NodeId> pending(node.operands.rbegin(), node.operands.rend());
    node.operands.clear();
    while (!pending.empty()) {
      const NodeId next = pending.back();
      pending.pop_back();
      if (next >= 0) {
        node.operands.push_back(next);
      } else {
        pending.insert(pending.end(), subtrees[~next].rbegin(), subtrees[~next].rend());
      }
    }
    return result.body().add(std::move(node));
  });
}

}  // namespace frit::transform
