#pragma once

// What the builders of contractions and their gradients share.

#include "frit/contraction.h"

namespace frit::graph {

/// The permutation that undoes `order`.
[[nodiscard]] Axes inverse_permutation(const Axes& order);

/// The axes of an array of this `rank` that are not among `taken`, in rising order.
[[nodiscard]] Axes other_axes(const Axes& taken, std::int64_t rank);
/// The extents of `x` along `axes`, as listed.
[[nodiscard]] Shape extents_along(const Value& x, const Axes& axes);

/// `x` as a stack of matrices: the `batch` axes, then `rows` merged into one axis, and `columns` into
/// another.
[[nodiscard]] Value as_matrices(const Value& x, const Axes& batch, const Axes& rows, const Axes& columns);

/// Multiplies two stacks of matrices with one batch shape. For 16-bit floats the result is float32, and the
/// caller rounds it. If just one operand is a 16-bit float, it is widened to match the other.
[[nodiscard]] Value contract(const Value& a, const Value& b);

}  // namespace frit::graph
