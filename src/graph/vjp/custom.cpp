#include "graph/vjp/custom.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graph/build/build.h"
#include "graph/dependence.h"
#include "support/check.h"

namespace frit::graph {
namespace {

/// Goes back from the results as a gradient would, and stops at each node that reads no argument.
std::vector<NodeId> captured_by(const Body& body, const std::vector<NodeId>& results,
                                const std::vector<NodeId>& arguments) {
  const std::vector<bool> reads_argument = downstream(body, arguments);
  std::vector<bool> is_seen(body.size());
  for (const NodeId id : arguments) is_seen[id] = true;
  std::vector<NodeId> captured;
  for (std::vector<NodeId> pending = results; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    const Node& node = body[id];
    if (is_seen[id] || !is_float(node.dtype) || node.op == Op::Constant) continue;
    is_seen[id] = true;
    if (!reads_argument[id]) {
      captured.push_back(id);
    } else {
      for (const NodeId operand : differentiable_operands(node)) pending.push_back(operand);
    }
  }
  return captured;
}

}  // namespace

CustomRule CustomRule::of(const Node& rule) {
  const std::span<const NodeId> all = rule.operands;
  const auto arguments = static_cast<std::size_t>(rule.ints[0]);
  const auto cotangents = static_cast<std::size_t>(rule.ints[1]);
  return {all.first(arguments), all.subspan(arguments, arguments), all.subspan(2 * arguments, cotangents),
          all.subspan(2 * arguments + cotangents)};
}

std::vector<NodeId> differentiable_operands(const Node& node) {
  if (node.op == Op::Ruled) return {node.operands[1]};
  if (node.op != Op::Rule) return info(node.op).vjp == nullptr ? std::vector<NodeId>{} : node.operands;
  const CustomRule rule = CustomRule::of(node);
  std::vector<NodeId> operands(rule.arguments.begin(), rule.arguments.end());
  operands.insert(operands.end(), rule.captured.begin(), rule.captured.end());
  return operands;
}

Value alias(const Value& x) { return emit(Op::Copy, x.dtype(), x.lengths(), {x}); }

Value cotangent_of(const Value& result) {
  return emit(Op::Cotangent, result.dtype(), result.lengths(), {result});
}

Values with_rule(const Values& arguments, const Values& gradients, const Values& cotangents) {
  if (cotangents.empty()) return {};
  const Graph& graph = cotangents[0].graph();
  const Body& body = graph.body();
  check(std::ranges::equal(arguments, gradients, {}, &Value::lengths, &Value::lengths),
        "a rule's gradients do not fit its arguments");
  std::vector<NodeId> results;
  for (const Value& cotangent : cotangents) results.push_back(body[cotangent.id()].operands[0]);
  Node node{.op = Op::Rule, .dtype = DType::F32, .shape = {}, .ints = {arguments.size(), cotangents.size()}};
  for (const std::vector<NodeId>& part : {ids_of(arguments), ids_of(gradients), ids_of(cotangents),
                                          captured_by(body, results, ids_of(arguments))})
    node.operands.insert(node.operands.end(), part.begin(), part.end());
  const Value rule = emit(graph, std::move(node));
  Values ruled;
  for (const NodeId id : results)
    ruled.push_back(emit(Op::Ruled, body[id].dtype, body[id].shape, {{graph, id}, rule}, {ruled.size()}));
  return ruled;
}

Values apply_rule(const Value& rule, const std::vector<std::optional<Value>>& cotangents) {
  const Graph& graph = rule.graph();
  Body& body = graph.body();
  const CustomRule parts = CustomRule::of(body[rule.id()]);
  std::map<NodeId, NodeId> copies;
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    const Value place(graph, parts.cotangents[i]);
    const std::optional<Value>& given = cotangents[i];
    copies[place.id()] = (given ? astype(*given, place.dtype()) : full_like(place, 0)).id();
  }
  const auto copy_of = [&](NodeId id) { return copies.contains(id) ? copies[id] : id; };
  for (NodeId id = copies.begin()->first; id < rule.id(); ++id) {
    Node node = body[id];
    for (NodeId& operand : node.operands) operand = copy_of(operand);
    if (!copies.contains(id) && node.operands != body[id].operands) copies[id] = body.add(std::move(node));
  }
  Values gradients;
  for (const NodeId id : parts.gradients) gradients.emplace_back(graph, copy_of(id));
  return gradients;
}

bool has_rule(const Body& body) {
  for (NodeId id = 0; id < body.size(); ++id) {
    if (body[id].op == Op::Rule) return true;
  }
  return false;
}

}  // namespace frit::graph
