#pragma once

// Arithmetic on shapes and lists of axes. Every axis is counted from the front, and nothing is checked.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "length/arith.h"

namespace frit::graph {

template <typename List = Axes>
[[nodiscard]] List concatenated(List first, const std::type_identity_t<List>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The extents or strides of `axes`, in the order listed.
template <typename List>
[[nodiscard]] List entries_at(const List& list, const Axes& axes) {
  List entries;
  for (const std::int64_t axis : axes) entries.push_back(list[axis]);
  return entries;
}

[[nodiscard]] inline Lengths without_ones(Lengths shape) {
  std::erase(shape, 1);
  return shape;
}

/// The permutation that undoes `order`.
[[nodiscard]] inline Axes inverse_permutation(const Axes& order) {
  Axes inverse(order.size());
  for (std::int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

/// The strides of a dense array whose axes lie in this order, the slowest first. Empty means row-major.
[[nodiscard]] inline Lengths strides_in_order(const Lengths& shape, const Axes& order) {
  if (order.empty()) return dense_strides(shape);
  return entries_at(dense_strides(entries_at(shape, order)), inverse_permutation(order));
}

/// The axes of an array of this `rank` that are not among `taken`, in rising order.
[[nodiscard]] inline Axes other_axes(const Axes& taken, std::int64_t rank) {
  Axes others;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (std::find(taken.begin(), taken.end(), axis) == taken.end()) others.push_back(axis);
  }
  return others;
}

/// What a reduction over `axes` leaves of `shape`.
[[nodiscard]] inline Lengths reduced_shape(Lengths shape, const Axes& axes, bool keepdims) {
  if (!keepdims) return entries_at(shape, other_axes(axes, std::ssize(shape)));
  for (const std::int64_t axis : axes) shape[axis] = 1;
  return shape;
}

/// How many elements a reduction over `axes` combines into each result.
[[nodiscard]] inline Length reduced_count(const Lengths& shape, const Axes& axes) {
  return num_elements(entries_at(shape, axes));
}

}  // namespace frit::graph
