#pragma once

// Keeps the scores of attention, and the like, out of memory in a gradient too.
//
// The scores are a *wide* product: far larger than its operands, which are thin. Fusion can run it a few rows
// at a time, together with the *sinks* that sum those rows, or a few columns at a time with the sinks that
// sum columns. But a gradient has sinks of both kinds, and some long after the forward ones. So each group of
// sinks gets its own copy of the product and of the elementwise ops after it.

#include <cstdint>
#include <vector>

#include "frit/graph.h"
#include "graph/body.h"

namespace frit::transform {

/// A matmul can be stitched if an operand is this narrow: it stays in a cache while the other's rows stream.
inline constexpr std::int64_t kThinMatrix = 256;

/// For each node of a simplified graph, whether it is such a product, or has an element for each of its
/// elements.
[[nodiscard]] std::vector<bool> scores_in(const graph::Body& body);

/// Run after the last `simplify`, which would merge the copies again.
[[nodiscard]] Graph recompute_products(const Graph& graph);

}  // namespace frit::transform
