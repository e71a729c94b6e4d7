#pragma once

// Attention in the form that PyTorch's training takes. Results are in float32 or wider.

#include <array>

#include "frit/attention.h"

namespace frit::graph {

/// The result, and for each query the logarithm of the sum of the exponentials of its scores.
[[nodiscard]] std::array<Value, 2> attend(const Value& q, const Value& k, const Value& v,
                                          const AttentionOptions& options);

/// The gradients of `q`, `k` and `v`, given the cotangent `g` and the results of `attend`. The three have the
/// same leading axes, but for the heads.
[[nodiscard]] std::array<Value, 3> attention_gradients(const Value& g, const Value& q, const Value& k,
                                                       const Value& v, const Value& result,
                                                       const Value& log_totals,
                                                       const AttentionOptions& options);

}  // namespace frit::graph
