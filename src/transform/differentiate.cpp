#include "transform/differentiate.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "frit/error.h"
#include "frit/gradient.h"
#include "graph/validate.h"
#include "graph/vjp/custom.h"
#include "graph/vjp/vjp.h"
#include "support/check.h"
#include "support/format.h"

namespace frit {
namespace {

using graph::Node;
using graph::NodeId;
using graph::Op;

void check_floats(std::string_view op, std::string_view what, const Graph& graph,
                  const std::vector<Value>& values) {
  for (const Value& value : values) {
    graph::check_same_graph(op, graph, value);
    if (is_float(value.dtype())) continue;
    throw TypeError(
        text("{}: {} is {} of shape {}, and only floats have gradients; use astype to get a float", op, what,
             name_of(value.dtype()), to_string(value.shape())));
  }
}

/// For each node, whether anything reads the mask of its cotangent. `wanted` are read by the caller.
std::vector<bool> mask_readers(const graph::Body& body, const std::vector<bool>& active,
                               const std::vector<Value>& wanted) {
  std::vector<bool> reads(body.size());
  for (const Value& value : wanted) reads[value.id()] = true;
  for (NodeId id = 0; id < body.size(); ++id) {
    if (!active[id]) continue;
    for (const NodeId operand : body[id].operands) {
      if (active[operand] && (reads[operand] || graph::has_slope(body[id]))) reads[id] = true;
    }
  }
  return reads;
}

/// The cotangent of a node so far. A sum is kept in float32 or wider.
struct Total {
  std::optional<Value> value;
  graph::Reach reach;

  void add(const Node& node, const Value& term, const graph::Reach& of_term) {
    check(term.lengths() == node.shape, "a gradient has the wrong shape");
    const DType wide = graph::working_dtype(node.dtype);
    reach = value ? either(reach, of_term) : of_term;
    value = value ? astype(*value, wide) + astype(term, wide) : term;
  }
};

bool is_zero(const Value& term) {
  const Node& node = graph::node_of(term);
  return node.op == Op::Constant && node.scalar.bits() == 0;
}

/// For a custom rule, the total of each of its results that a cotangent has reached, by the result's place.
using RuleTotals = std::map<std::size_t, Total>;

/// For each example of the rule's batch, whether any element of a result counts.
graph::Reach reach_of_rule(const Value& rule, const RuleTotals& results) {
  std::optional<graph::Reach> reach;
  for (const auto& [place, total] : results) {
    if (!total.reach.mask) return {};
    const Axes batch = graph::other_axes({}, rule.rank());
    const graph::Reach own{any(*total.reach.mask, graph::other_axes(batch, total.reach.mask->rank()))};
    reach = reach ? either(*reach, own) : own;
  }
  return reach.value_or(graph::Reach{});
}

/// A rule may make anything of a zero cotangent, so its gradients are cleared if no result counts.
void pass_through_rule(const Value& rule, const RuleTotals& results, const std::vector<bool>& active,
                       std::vector<Total>& totals) {
  const graph::Body& body = rule.graph().body();
  const auto parts = graph::CustomRule::of(body[rule.id()]);
  if (std::ranges::any_of(parts.captured, [&](NodeId id) { return active[id]; })) {
    throw TypeError(
        "custom_vjp: the function reads a value that is being differentiated, and that its rule has no "
        "gradient for; pass it as an argument that is not among nondiff_argnums, or take its stop_gradient");
  }
  std::vector<std::optional<Value>> cotangents(parts.cotangents.size());
  for (const auto& [place, total] : results) cotangents[place] = total.value;
  const Values gradients = graph::apply_rule(rule, cotangents);
  const graph::Reach counts = reach_of_rule(rule, results);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const NodeId argument = parts.arguments[i];
    if (!active[argument] || is_zero(gradients[i])) continue;
    Lengths kept = rule.lengths();
    kept.resize(body[argument].shape.size(), 1);
    graph::Reach reach;
    if (counts.mask) reach.mask = broadcast_to(reshape(*counts.mask, kept), body[argument].shape);
    totals[argument].add(body[argument], reach.only(gradients[i]), reach);
  }
}

std::vector<Value> differentiate(std::string_view op, const std::vector<Value>& outputs,
                                 const std::vector<Value>& seeds, const std::vector<Value>& inputs) {
  if (inputs.empty()) return {};
  const Graph& graph = inputs[0].graph();
  check_floats(op, "an input", graph, inputs);
  check_floats(op, "an output", graph, outputs);
  check_floats(op, "a cotangent", graph, seeds);

  std::vector<transform::Cotangent> cotangents;
  cotangents.reserve(seeds.size());
  for (const Value& seed : seeds) cotangents.push_back({seed});
  std::vector<Value> gradients;
  for (const auto& gradient : transform::pull_back(outputs, cotangents, inputs, /*with_masks=*/false))
    gradients.push_back(gradient ? gradient->value : full_like(inputs[gradients.size()], 0));
  return gradients;
}

}  // namespace

transform::Cotangents transform::pull_back(const std::vector<Value>& outputs,
                                           const std::vector<Cotangent>& cotangents,
                                           const std::vector<Value>& inputs, bool with_masks) {
  if (inputs.empty()) return {};
  const Graph& graph = inputs[0].graph();
  const graph::Body& body = graph.body();
  std::vector<graph::IndexCheck> forward_checks = body.checks();
  const std::vector<bool> active = active_nodes(body, inputs);
  const std::vector<bool> reads_mask = mask_readers(body, active, with_masks ? inputs : std::vector<Value>{});
  std::vector<Total> totals(body.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto& [seed, mask] = cotangents.at(i);
    if (is_zero(seed)) continue;
    const NodeId id = outputs[i].id();
    totals[id].add(body[id], seed, mask ? graph::Reach{broadcast_to(*mask, seed.lengths())} : graph::Reach{});
  }
  std::map<NodeId, RuleTotals> rules;
  for (auto id = static_cast<NodeId>(active.size()); id-- > 0;) {
    const Node& node = body[id];
    const graph::OpInfo& row = info(node.op);
    const auto& [total, reach] = totals[id];
    if (node.op == Op::Rule && rules.contains(id)) pass_through_rule({graph, id}, rules[id], active, totals);
    if (!total || !active[id] || num_elements(node.shape) == 0) continue;
    if (node.op == Op::Ruled && active[node.operands[1]])
      rules[node.operands[1]][static_cast<std::size_t>(node.ints[0])].add(node, *total, reach);
    if (row.vjp == nullptr) continue;
    // A view does no arithmetic, so rounding can wait until after the sum that a broadcast becomes.
    const Value cotangent = row.kind == graph::OpKind::View ? *total : astype(*total, node.dtype);
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const NodeId operand = node.operands[i];
      if (!active[operand]) continue;
      const graph::Backward step{node, {graph, id}, cotangent, i, reach};
      const Value term = row.vjp(step);
      if (is_zero(term)) continue;
      const bool clears = needs_clearing(step);
      const bool is_read = clears || reads_mask[operand] || node.op == Op::MatMul;
      const graph::Reach of_term = is_read ? operand_reach(step) : graph::Reach{};
      totals[operand].add(body[operand], clears ? of_term.only(term) : term, of_term);
    }
  }
  // A rule's indices are those of its op, or in range by construction.
  graph.body().set_checks(std::move(forward_checks));

  Cotangents gradients;
  for (const Value& input : inputs) {
    const auto& [total, reach] = totals[input.id()];
    gradients.emplace_back();
    if (total) gradients.back() = {astype(*total, input.dtype()), with_masks ? reach.mask : std::nullopt};
  }
  return gradients;
}

std::vector<bool> transform::active_nodes(const graph::Body& body, const std::vector<Value>& variables) {
  std::vector<bool> active(body.size());
  NodeId first = body.size();
  for (const Value& variable : variables) {
    active[variable.id()] = true;
    first = std::min(first, variable.id());
  }
  for (NodeId id = first; id < body.size(); ++id) {
    const Node& node = body[id];
    if (!is_float(node.dtype)) continue;
    for (const NodeId operand : graph::differentiable_operands(node))
      active[id] = active[id] || active[operand];
  }
  return active;
}

std::vector<Value> vjp(const std::vector<Value>& outputs, const std::vector<Value>& cotangents,
                       const std::vector<Value>& inputs) {
  if (outputs.size() != cotangents.size())
    throw ValueError(
        text("vjp: got {} cotangents for {} outputs; give one for each", cotangents.size(), outputs.size()));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].lengths() == cotangents[i].lengths()) continue;
    throw ShapeError(text("vjp: a cotangent has the shape {}, but its output has {}",
                          to_string(cotangents[i].shape()), to_string(outputs[i].shape())));
  }
  return differentiate("vjp", outputs, cotangents, inputs);
}

std::vector<Value> grad(const Value& output, const std::vector<Value>& inputs) {
  if (output.rank() != 0) {
    throw ShapeError(text("grad: the output must be a scalar, but has the shape {}; sum it, or use vjp",
                          to_string(output.shape())));
  }
  return differentiate("grad", {output}, {full_like(output, 1)}, inputs);
}

std::vector<Value> jvp(const std::vector<Value>& outputs, const std::vector<Value>& inputs,
                       const std::vector<Value>& tangents) {
  if (inputs.size() != tangents.size())
    throw ValueError(
        text("jvp: got {} tangents for {} inputs; give one for each", tangents.size(), inputs.size()));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].lengths() == tangents[i].lengths()) continue;
    throw ShapeError(text("jvp: a tangent has the shape {}, but its input has {}",
                          to_string(tangents[i].shape()), to_string(inputs[i].shape())));
  }
  if (outputs.empty()) return {};
  check_floats("jvp", "a tangent", outputs[0].graph(), tangents);
  // The gradients are linear in the cotangents, and the transpose of that map is the Jacobian.
  std::vector<Value> cotangents;
  cotangents.reserve(outputs.size());
  for (const Value& output : outputs) cotangents.push_back(graph::alias(full_like(output, 0)));
  check_floats("jvp", "an output", outputs[0].graph(), outputs);
  return differentiate("jvp", differentiate("jvp", outputs, cotangents, inputs), tangents, cotangents);
}

Value stop_gradient(const Value& x) { return emit(Op::StopGradient, x.dtype(), x.lengths(), {x}); }

}  // namespace frit
