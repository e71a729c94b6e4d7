#pragma once

#include "schedule/auto/problem.h"

namespace frit::schedule {

/// The default schedule. The order of its sums depends on the section and the kind of target alone, never on
/// the number of threads.
/// Along the `varying` axes it takes no shortcuts for short lengths, so that other lengths get the same
/// loops. Sums keep their order.
[[nodiscard]] Schedule auto_schedule(const Section& section, const Target& target, AxisSet varying = {});

/// The steps of `auto_schedule`, around `choose_hoisted`, for schedulers that decide some things themselves.
[[nodiscard]] Problem pose_problem(const Section& section, const Target& target, AxisSet varying = {});
[[nodiscard]] Schedule write_schedule(const Problem& problem, const Heuristics& heuristics);

}  // namespace frit::schedule
