#pragma once

// The automatic scheduler's sizes and costs for a CPU.

#include <memory>

#include "schedule/auto/problem.h"

namespace frit::schedule::cpu {

[[nodiscard]] std::unique_ptr<Heuristics> make_heuristics(const Problem& problem);

/// The float32 elements that fill half of the second-level cache.
[[nodiscard]] inline std::int64_t near_elements(const Target& target) { return target.caches.second / 2 / 4; }

/// The CPU's `Heuristics::tile`, `task` and `write_nest`.
[[nodiscard]] Tiling choose_tiling(const Problem& problem, const std::vector<Step>& core);
[[nodiscard]] Extents choose_task(const Problem& problem, const Extents& tile, AxisSet reduced);
[[nodiscard]] Block write_loops(const Problem& problem, const Nest& nest, const std::vector<bool>& ready);

/// Appends the loops of a transposing copy: they load square blocks as vectors along `source`, where the data
/// is contiguous, and transpose them in registers into vectors along the axis `along`.
void append_transposing(std::vector<Loop>& loops, AxisId source, AxisId along, int lanes);

}  // namespace frit::schedule::cpu
