#pragma once

// Differentiation for front ends that run a function before they know its cotangents.

#include <optional>
#include <vector>

#include "frit/graph.h"
#include "graph/body.h"

namespace frit::transform {

/// For each node, whether it is active: a gradient can flow from it back to one of the `variables`.
[[nodiscard]] std::vector<bool> active_nodes(const graph::Body& body, const std::vector<Value>& variables);

struct Cotangent {
  Value value;
  /// Bools that broadcast to `value`: the elements that reach the result. Without a mask, all do.
  std::optional<Value> mask{};
};

/// A missing one means that no element reaches the result.
using Cotangents = std::vector<std::optional<Cotangent>>;

/// `vjp` for a part of a longer computation. The gradients have masks only if `with_masks`.
[[nodiscard]] Cotangents pull_back(const std::vector<Value>& outputs,
                                   const std::vector<Cotangent>& cotangents, const std::vector<Value>& inputs,
                                   bool with_masks);

/// Gives each mask an extent of 1 along the axes that it does not vary along, and drops one that is all true.
[[nodiscard]] Cotangents with_small_masks(const Graph& graph, Cotangents cotangents);

/// A graph and its gradients as two programs.
struct Halves {
  /// Takes the graph's inputs, and returns its outputs followed by any other values that are saved.
  Graph forward;
  /// Takes the saved values, and then a cotangent and its mask for each active output. Returns each wanted
  /// gradient and its mask.
  Graph backward;
  /// Where each saved value is among the inputs of `forward` followed by its outputs.
  std::vector<std::size_t> saved;
  /// For each of the graph's outputs, whether it depends on a wanted input.
  std::vector<bool> active;
  /// Whether `backward` is sure to be linear in the cotangents. With a custom rule it may not be.
  bool is_linear = true;
};

enum class Saving : std::uint8_t {
  /// Saves the values that move the fewest bytes without repeating a matmul or a reduction. Elementwise ops
  /// and the scores of attention may be recomputed, and masks and random bits always are. `backward` can then
  /// be differentiated only with respect to the cotangents.
  FewestBytes,
  /// Saves only the inputs, so `backward` holds the whole function and can be differentiated in every way.
  Inputs,
};

/// `wanted` tells for each input whether to differentiate with respect to it.
[[nodiscard]] Halves split_vjp(const Graph& graph, const std::vector<bool>& wanted, Saving saving);

/// Adds the nodes of `function` to `target`, and returns its outputs there.
[[nodiscard]] std::vector<Value> call(const Graph& target, const Graph& function,
                                      const std::vector<Value>& arguments);

/// `call` for a backward half.
[[nodiscard]] Cotangents call_backward(const Graph& target, const Graph& backward,
                                       const std::vector<Value>& saved, const Cotangents& cotangents,
                                       bool is_linear = true);

}  // namespace frit::transform
