#pragma once

// Schedules stitched contractions, such as attention and its gradients, so that rows of any length stay on
// chip.
//
// A task takes some rows and sweeps along them, a tile at a time. For attention:
//
//     grid heads by 1, grid queries by 128
//       keep the queries, in registers
//       serial keys by 64 copying 1 ahead
//         copy the keys; copy the values
//         the scores; their running maximum; the weights and their sum; the weights times the values
//       store the result
//
// A stage that needs a finished reduction along the rows goes in a later sweep, which computes the scores
// again.

#include <functional>
#include <optional>

#include "cuda/schedule/spread.h"

namespace frit::schedule::cuda {

/// The one nest of a section that is best swept, and otherwise nothing. `heuristics` keep every shared value.
/// `unswept` writes the alternative, in which a task keeps its rows whole.
[[nodiscard]] std::optional<Block> write_sweeps(const Problem& problem, const Heuristics& heuristics,
                                                const std::function<Block()>& unswept);

}  // namespace frit::schedule::cuda
