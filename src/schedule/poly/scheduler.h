#pragma once

// The polyhedral scheduler.

#include <string>
#include <vector>

#include "schedule/schedule.h"
#include "target/target.h"

namespace frit::schedule {

/// Lets isl choose which stages share loops, and the order of those loops. The target's heuristics then tile
/// the bands and map their points to vectors and threads. `notes` gets what isl chose, or else why the result
/// is the automatic schedule.
[[nodiscard]] Schedule polyhedral_schedule(const Section& section, const Target& target,
                                           std::vector<std::string>& notes);

}  // namespace frit::schedule
