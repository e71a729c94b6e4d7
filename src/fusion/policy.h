#pragma once

// Decides whether a legal join of two sections is profitable.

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

/// Whether the largest stages of `first` and of the other section in `joined` now loop over the same axes, so
/// that one pass can read their common inputs once.
[[nodiscard]] bool shares_a_pass(const kernel::Section& joined, const kernel::Section& first);

/// Whether joining the far smaller `other` has cut the axis along which `large` runs into short pieces.
[[nodiscard]] bool shortens_runs(const kernel::Section& joined, const kernel::Section& large,
                                 const kernel::Section& other);

}  // namespace frit::fusion
