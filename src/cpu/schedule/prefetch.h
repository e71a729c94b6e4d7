#pragma once

// Hardware prefetchers stop at the end of each page, and idle while a pass works in the cache. These choose
// what a pass asks for instead. `exprs` are searched for large arrays that it reads in order, with vectors
// along `axis`.

#include <vector>

#include "schedule/auto/problem.h"

namespace frit::schedule::cpu {

/// For a pass that streams through memory: a little further along.
[[nodiscard]] std::vector<Prefetch> prefetch_along(const Problem& problem, const std::vector<ExprId>& exprs,
                                                   AxisId axis, const Extents& tile);

/// For a pass that comes back to the same points `count` steps further along `across`.
[[nodiscard]] std::vector<Prefetch> prefetch_across(const Problem& problem, const std::vector<ExprId>& exprs,
                                                    AxisId axis, AxisId across, std::int64_t count);

/// For a pass over the short rows of a transposed tile: its loads and cached stores, a few rows further on.
[[nodiscard]] std::vector<Prefetch> prefetch_short_rows(const Problem& problem, const Block& leaf,
                                                        const std::vector<ExprId>& exprs, AxisId axis,
                                                        AxisId rows);

}  // namespace frit::schedule::cpu
