#pragma once

// Sizes the tiles of a matmul that runs on the cube.

#include "ascend/cube.h"
#include "schedule/auto/problem.h"

namespace frit::ascend {

/// The tile of one task, which has at most `points` results. If those are too few to occupy every cube core,
/// it cuts the depth as well.
[[nodiscard]] schedule::Extents tile_product(const schedule::Problem& problem, kernel::ExprId contraction,
                                             const Product& product, std::int64_t points);

/// The part of that tile whose operands are staged at once.
[[nodiscard]] schedule::Extents step_through_depth(const schedule::Problem& problem,
                                                   kernel::ExprId contraction, const Product& product,
                                                   const schedule::Extents& tile);

}  // namespace frit::ascend
