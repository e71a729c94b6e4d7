#pragma once

// Convolution for the front ends, and its expansion into a matmul of sliding windows.
//
// A convolution ties together data x of shape (batch, channels, spatial...), filters w of shape (result
// channels, channels / groups, taps...), and results y of shape (batch, result channels, windows...). There
// is an op that makes each of the three from the other two, and their gradients are these same ops.

#include "graph/build/windows.h"

namespace frit::graph {

struct Convolution {
  std::int64_t groups = 1;
  Slidings slidings;

  /// That of a Conv, ConvData or ConvFilters.
  [[nodiscard]] static Convolution of(const Node& node) { return {node.ints[0], slidings_in(node, 1)}; }

  // The shapes must agree, which is not checked. As with `contract`, 16-bit floats give float32.

  [[nodiscard]] Value results(const Value& x, const Value& w) const;
  /// `extents` are the spatial ones of the data.
  [[nodiscard]] Value data(const Value& y, const Value& w, const Lengths& extents) const;
  [[nodiscard]] Value filters(const Value& x, const Value& y) const;
};

/// The primitives that compute one of the three ops from its operands.
[[nodiscard]] Value expand_convolution(const Node& node, const Value& a, const Value& b);

/// An option of `op` for each of `count` spatial axes. One entry stands for all.
[[nodiscard]] Lengths for_each_axis(std::string_view op, std::string_view name, const Lengths& list,
                                    std::int64_t count);

}  // namespace frit::graph
