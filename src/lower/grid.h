#pragma once

// The grid of a nest: its outermost loops, whose trips are independent tasks.

#include <map>
#include <span>

#include "lower/cursor.h"
#include "lower/nest.h"

namespace frit::loop {

using Steps = std::span<const schedule::Step* const>;

[[nodiscard]] Length count_tasks(const kernel::Section& section, std::span<const schedule::Loop> grid);

/// Narrows the cursor to the pieces of task number `task`. For each reduction among `steps` whose axes the
/// grid cuts, returns the number of the partial result that this task writes.
[[nodiscard]] std::map<const schedule::Step*, Val> enter_task(Cursor& cursor, Context& context,
                                                              std::span<const schedule::Loop> grid,
                                                              Steps steps, Val task);

/// A rough count of the cycles that one core would take for all the tasks of the nest with these steps.
[[nodiscard]] Length estimate_cycles(const Context& context, Steps steps);

}  // namespace frit::loop
