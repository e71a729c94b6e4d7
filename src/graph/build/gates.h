#pragma once

// Terms that SiLU and GELU, each x times a gate between 0 and 1, have in common with their gradients. Both
// build them here, so the nodes are identical and `simplify` merges them.

#include <numbers>

#include "frit/ops.h"
#include "graph/build/build.h"

namespace frit::graph {

/// Beyond this magnitude every gate is exactly zero or one.
inline constexpr double kSaturated = 1000;

/// Raises `x` to at least -kSaturated, so that -inf times its gate of 0 is not NaN.
inline Value bounded_below(const Value& x) {
  const Value bound = full_like(x, -kSaturated);
  return where(less(x, bound), bound, x);
}

/// 1 + erf(x / sqrt(2)), written with erfc because the sum would cancel for negative `x`.
inline Value twice_normal_cdf(const Value& x) { return erfc(x * (-std::numbers::sqrt2 / 2)); }

// The tanh form of GELU is x * sigmoid(kGeluLinear * x + kGeluCubic * x^3), as 1 + tanh(u) is 2 sigmoid(2u).
inline constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kGeluCubic = kGeluLinear * 0.044715;

inline Value gelu_gate(const Value& x) {
  return x * multiply_add(square(x), full_like(x, kGeluCubic), full_like(x, kGeluLinear));
}

}  // namespace frit::graph
