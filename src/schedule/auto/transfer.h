#pragma once

// Using the schedule of one section for another of the same form, whose extents differ.

#include <optional>

#include "schedule/auto/problem.h"

namespace frit::schedule {

/// `earlier` was made for a CPU and for `extents`, which differ from the section's only along axes that vary
/// in both. Returns it fitted to the section, if it rounds every sum exactly as the section's `own` schedule
/// does.
[[nodiscard]] std::optional<Schedule> transfer(Schedule earlier, const Extents& extents,
                                               const Section& section, const Schedule& own,
                                               const Target& target);

}  // namespace frit::schedule
