#pragma once

#include "schedule/auto/problem.h"

namespace frit::schedule {

/// The schedule of a section that scans or scatters: one leaf, which walks the axes of `sequence` in order
/// and spreads the others over tasks and registers.
[[nodiscard]] Schedule schedule_in_order(const Problem& problem, const kernel::Index& sequence);

}  // namespace frit::schedule
