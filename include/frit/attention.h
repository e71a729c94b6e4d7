#pragma once

// Scaled dot-product attention. As in ops.h, the operands have one dtype and a mistake throws.

#include <optional>

#include "frit/graph.h"

namespace frit {

struct AttentionOptions {
  /// Broadcasts to the scores. Floats are added to them, and bools say which keys a query may see.
  std::optional<Value> mask{};
  /// Query i sees only keys 0 to i. The others may be skipped, so a NaN in their values need not show.
  bool causal = false;
  /// What the scores are multiplied by. The default is 1 / sqrt(depth).
  std::optional<double> scale{};
};

/// `softmax(q @ k.mT * scale) @ v`, for floats with the axes (..., heads, length, depth). `k` and `v` may
/// have fewer heads, each of which then serves consecutive heads of `q`. A query that sees no key gives
/// zeros.
Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options = {});

}  // namespace frit
