#pragma once

// Results with a gradient rule of their own, which need not be linear in the cotangents.
//
// The rule is ordinary nodes of the same graph, in which a Cotangent stands for each result's cotangent:
//
//     %1 = copy %0          the argument
//     %2 = exp %1           the result
//     %3 = cotangent %2
//     %4 = multiply %3, %2  the argument's gradient
//     %5 = rule %1, %4, %3
//     %6 = ruled %2, %5     what later nodes read
//
// Differentiation goes from %6 straight to %1, through a copy of %4 that reads the real cotangent. So a rule
// can read any value, and whatever copies or batches a graph takes the rule along. `expand` drops it.
//
// A Rule has no axes, except for the batch axes that `vmap` puts before those of all its operands.

#include <optional>
#include <span>
#include <vector>

#include "frit/graph.h"
#include "graph/body.h"

namespace frit::graph {

/// The operands of a Rule.
struct CustomRule {
  std::span<const NodeId> arguments;
  std::span<const NodeId> gradients;
  std::span<const NodeId> cotangents;
  /// The floats that the results read other than through the arguments. The rule has no gradient for those.
  std::span<const NodeId> captured;

  [[nodiscard]] static CustomRule of(const Node& rule);
};

/// The operands to which a gradient can flow from the node, if they are floats.
[[nodiscard]] std::vector<NodeId> differentiable_operands(const Node& node);

/// A new node with the same value, so that a gradient with respect to it leaves out other uses of `x`.
[[nodiscard]] Value alias(const Value& x);

/// What stands for the cotangent of a float result in the nodes of its rule. No index may follow from it.
[[nodiscard]] Value cotangent_of(const Value& result);

/// The results that the `cotangents` are of, with this rule. Each argument is an `alias` of a float, and its
/// gradient has its shape.
[[nodiscard]] Values with_rule(const Values& arguments, const Values& gradients, const Values& cotangents);

/// Adds the gradients of the rule's arguments for these cotangents. A missing one counts as zero.
[[nodiscard]] Values apply_rule(const Value& rule, const std::vector<std::optional<Value>>& cotangents);

[[nodiscard]] bool has_rule(const Body& body);

}  // namespace frit::graph
