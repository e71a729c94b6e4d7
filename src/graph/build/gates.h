#pragma once

// What the expansions of the gated activations share with their gradients, so that a graph with both computes
// it once.

#include <numbers>

#include "frit/ops.h"

namespace frit::graph {

/// Beyond this magnitude every gate is exactly zero or one.
inline constexpr double kSaturated = 1000;

/// Keeps -inf from giving -inf * 0.
inline Value bounded_below(const Value& x) {
  const Value bound = full_like(x, -kSaturated);
  return where(less(x, bound), bound, x);
}

/// 1 + erf would cancel for negative `x`.
inline Value twice_normal_cdf(const Value& x) { return erfc(x * (-std::numbers::sqrt2 / 2)); }

// The tanh form of GELU is x * sigmoid(kGeluLinear * x + kGeluCubic * x^3), as 1 + tanh(u) is 2 sigmoid(2u).
inline constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kGeluCubic = kGeluLinear * 0.044715;

inline Value gelu_gate(const Value& x) {
  return x * fma(square(x), full_like(x, kGeluCubic), full_like(x, kGeluLinear));
}

}  // namespace frit::graph
