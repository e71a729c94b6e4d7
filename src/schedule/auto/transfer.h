#pragma once

// Reuses one section's schedule for another of the same form (see kernel/varying.h) but other extents.

#include <optional>

#include "schedule/schedule.h"
#include "target/target.h"

namespace frit::schedule {

/// Fits `earlier`, a CPU schedule made for `extents`, to the section, whose extents differ only along varying
/// axes. Nothing unless the result rounds every sum exactly as the section's `own` schedule does.
[[nodiscard]] std::optional<Schedule> transfer(Schedule earlier, const Extents& extents,
                                               const Section& section, const Schedule& own,
                                               const Target& target);

}  // namespace frit::schedule
