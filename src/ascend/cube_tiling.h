#pragma once

// Sizes the tiles of a matmul that runs on the cube.

#include "ascend/cube.h"
#include "schedule/auto/problem.h"

namespace frit::ascend {

/// The tile of one task. If the results are too few to occupy every cube core, it cuts the depth as well, and
/// then has at most `points` of them.
[[nodiscard]] schedule::Extents tile_product(const schedule::Problem& problem, kernel::ExprId contraction,
                                             const Product& product, std::int64_t points);

/// The part of that tile's results that the epilogue takes at once: at most `points`, unless the cube stores
/// them.
[[nodiscard]] schedule::Extents step_through_results(const kernel::Section& section, const Product& product,
                                                     const schedule::Extents& tile, std::int64_t points);

/// The part of that tile whose operands are staged at once.
[[nodiscard]] schedule::Extents step_through_depth(const schedule::Problem& problem,
                                                   kernel::ExprId contraction, const Product& product,
                                                   const schedule::Extents& tile);

}  // namespace frit::ascend
