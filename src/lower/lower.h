#pragma once

#include "kernel/varying.h"
#include "loop/lowered.h"
#include "schedule/schedule.h"
#include "target/target.h"

namespace frit::loop {

/// Turns a section and its schedule into loops over explicit vectors. No byte outside a buffer is touched.
[[nodiscard]] Lowered lower(const kernel::Section& section, const schedule::Schedule& schedule,
                            const Target& target, const kernel::Varying& varying = {});

}  // namespace frit::loop
