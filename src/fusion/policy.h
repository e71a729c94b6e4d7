#pragma once

#include <functional>
#include <optional>
#include <string>

#include "frit/fusion.h"
#include "kernel/section.h"
#include "target/target.h"

namespace frit::fusion {

/// Why `joined` should stay two sections at this level of fusion, or nothing if it pays as one.
/// `is_written` tells whether a stored buffer still has to reach memory.
[[nodiscard]] std::optional<std::string> objection(const kernel::Section& joined, Fusion level,
                                                   const Target& target,
                                                   const std::function<bool(kernel::BufferId)>& is_written);

/// Whether some stage of each of the two sections became a stage over the same points in `joined`, so that
/// they can share one pass over what they both read.
[[nodiscard]] bool shares_a_pass(const kernel::Section& joined, const kernel::Section& first);

}  // namespace frit::fusion
