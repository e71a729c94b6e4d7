#pragma once

// The automatic scheduler. problem.h lists its phases.

#include "schedule/auto/problem.h"

namespace frit::schedule {

/// The order of its sums depends only on the section and the kind of target, not on threads or `varying`.
/// Along the `varying` axes it does not special-case short extents, so other extents get the same loops.
[[nodiscard]] Schedule auto_schedule(const Section& section, const Target& target, AxisSet varying = {});

/// The phases before and after `choose_hoisted`, for schedulers that make some decisions themselves.
[[nodiscard]] Problem pose_problem(const Section& section, const Target& target, AxisSet varying = {});
[[nodiscard]] Schedule write_schedule(const Problem& problem, const Heuristics& heuristics);

}  // namespace frit::schedule
