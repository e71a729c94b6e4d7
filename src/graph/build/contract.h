#pragma once

// What the builders of contractions and their gradients share.

#include "frit/contraction.h"

namespace frit::graph {

/// The permutation that swaps the last two of `rank` axes.
[[nodiscard]] Axes matrix_transposition(std::int64_t rank);
/// The permutation that undoes `order`.
[[nodiscard]] Axes inverse_permutation(const Axes& order);

/// The axes of an array of this `rank` that are not among `taken`, in rising order.
[[nodiscard]] Axes other_axes(const Axes& taken, std::int64_t rank);
/// The extents of `x` along `axes`, as listed.
[[nodiscard]] Shape extents_along(const Value& x, const Axes& axes);

/// `x` as a stack of matrices: the `batch` axes, then the `rows` axes flattened, then the `columns`
/// flattened.
[[nodiscard]] Value as_matrices(const Value& x, const Axes& batch, const Axes& rows, const Axes& columns);

/// The unrounded product of two stacks of matrices with one batch shape: float32 for 16-bit floats. If just
/// one operand is a 16-bit float, it is widened to match the other.
[[nodiscard]] Value contract(const Value& a, const Value& b);

}  // namespace frit::graph
