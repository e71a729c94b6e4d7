#pragma once

// Pooling for the front ends. It works on the last axes of a value, one for each sliding.

#include <optional>

#include "graph/build/windows.h"

namespace frit::graph {

/// Adds a MaxPool or a SumPool. Taps outside `x` do not count.
[[nodiscard]] Value pool(Op op, const Value& x, const Slidings& slidings);

/// The primitives that compute such a node.
[[nodiscard]] Value expand_pool(const Node& node, const Value& x);

/// For each window the place of its first maximum, or of its last NaN, as a row-major index over the pooled
/// axes. It is -1 for a window that lies wholly outside `x`.
[[nodiscard]] Value pool_winners(const Value& x, const Slidings& slidings);

/// The transpose of pooling, as a value of this shape: each element gets the sum of `g` over the windows that
/// hold it, or with `winners` over those that it wins.
[[nodiscard]] Value unpool(const Value& g, const Slidings& slidings, const Lengths& shape,
                           const std::optional<Value>& winners = std::nullopt);

}  // namespace frit::graph
