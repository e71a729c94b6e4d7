#pragma once

// Chooses software prefetches, since hardware prefetchers stop at the end of each page and idle while a pass
// works in the cache. Each function searches `exprs` for loads of large arrays contiguous along `axis`.

#include <vector>

#include "schedule/auto/problem.h"

namespace frit::schedule::cpu {

/// For a pass that streams through memory: prefetches a little further along `axis`.
[[nodiscard]] std::vector<Prefetch> prefetch_along(const Problem& problem, const std::vector<ExprId>& exprs,
                                                   AxisId axis, const Extents& tile);

/// For a pass that next works `count` elements further along `across`: prefetches the same points there.
[[nodiscard]] std::vector<Prefetch> prefetch_across(const Problem& problem, const std::vector<ExprId>& exprs,
                                                    AxisId axis, AxisId across, Length count);

/// For a pass over the short rows of a transposed tile: its loads and cached stores, a few rows further on.
[[nodiscard]] std::vector<Prefetch> prefetch_short_rows(const Problem& problem, const Block& leaf,
                                                        const std::vector<ExprId>& exprs, AxisId axis,
                                                        AxisId rows);

/// For the epilogue of a register tile: its loads and stores, `count` rows further on. They then arrive while
/// that tile is multiplied.
[[nodiscard]] std::vector<Prefetch> prefetch_next_rows(const Problem& problem,
                                                       const std::vector<ExprId>& exprs, AxisId axis,
                                                       AxisId rows, Length count);

}  // namespace frit::schedule::cpu
