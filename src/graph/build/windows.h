#pragma once

// Sliding windows over the last axes of a value, and their transpose. Convolution and pooling are made of
// these, in both directions, so that no gradient needs a scatter.

#include <functional>
#include <string_view>
#include <vector>

#include "graph/build/build.h"

namespace frit::graph {

/// Along one axis, `count` windows of `size` taps. Tap t of window j is at `j * stride + t * dilation -
/// before`, which may lie outside the axis.
struct Sliding {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  Length count = 0;

  /// From the first tap of the first window to the last of the last.
  [[nodiscard]] Length span() const { return (count - 1) * stride + (size - 1) * dilation + 1; }
};

/// One for each of the last axes of a value.
using Slidings = std::vector<Sliding>;

/// All the windows that fit an axis with this padding. Errors give the name `op`.
[[nodiscard]] Sliding slide(std::string_view op, Length extent, std::int64_t size, std::int64_t stride,
                            std::int64_t dilation, std::int64_t before, std::int64_t after);

[[nodiscard]] Lengths sizes_of(const Slidings& slidings);
[[nodiscard]] Lengths counts_of(const Slidings& slidings);
/// As a node's attributes, and back from those that start at `first`.
[[nodiscard]] Lengths as_ints(const Slidings& slidings);
[[nodiscard]] Slidings slidings_in(const Node& node, std::size_t first = 0);
/// That of a Window.
[[nodiscard]] inline Sliding sliding_of(const Node& window) {
  const std::int64_t axis = window.ints[0];
  return {window.shape[axis], window.ints[1], window.ints[2], 0, window.shape[axis + 1]};
}
/// Whether it is sure that each element of an array of this shape is in some window.
[[nodiscard]] bool covers(const Slidings& slidings, const Lengths& shape);

/// Replaces `axis` by two, with `x[i * dilation + j * stride]` at place i of window j. A window must fit.
[[nodiscard]] Value windows_along(const Value& x, std::int64_t axis, std::int64_t size, std::int64_t stride,
                                  std::int64_t dilation);

/// The part of `x` that the windows span, with `fill` wherever that is outside it.
[[nodiscard]] Value spanned(Value x, const Slidings& slidings, Scalar fill);
/// The windows of what `spanned` gave. Its last axes become (tap, window, tap, window, ...).
[[nodiscard]] Value windows_of(Value span, const Slidings& slidings);
/// The axes of taps, or of windows, in a value of this rank that ends in `pairs` such pairs.
[[nodiscard]] Axes tap_axes(std::int64_t rank, std::int64_t pairs);
[[nodiscard]] Axes window_axes(std::int64_t rank, std::int64_t pairs);

/// The *phase* of a place along an axis is its remainder by the stride. The same taps fall on all the places
/// of a phase, from consecutive windows. So for one phase, the transpose of sliding windows is sliding
/// windows again, with a stride of 1. With 3 taps, a stride of 2 and a padding of 1, place 2q gets tap 1 of
/// window q, and place 2q + 1 gets tap 2 of window q and tap 0 of window q + 1.
///
/// This is a run of neighbouring phases that get neighbouring taps of the same windows.
struct Phases {
  std::int64_t count = 1;
  std::int64_t last_tap = 0;  ///< Of the first phase.
  std::int64_t tap_step = 1;
  Sliding back{};  ///< Over the windows. Its tap k stands for the tap `last_tap - k * tap_step`.
};

/// One run for each axis.
using PhaseRuns = std::vector<Phases>;
[[nodiscard]] Slidings slidings_of(const PhaseRuns& runs);

/// Replaces an axis of all the taps by two: the taps of `phases.back`, and the phases.
[[nodiscard]] Value taps_of(const Value& x, std::int64_t axis, const Phases& phases);

/// Builds the transpose of `slidings` as a value of this shape, run by run. `part` gives the leading axes and
/// then (phase, place, phase, place, ...), with a place for each window of `back`. Places that no tap falls
/// on are zero.
[[nodiscard]] Value by_phases(const Graph& graph, DType dtype, const Lengths& shape, const Slidings& slidings,
                              const std::function<Value(const PhaseRuns&)>& part);

}  // namespace frit::graph
