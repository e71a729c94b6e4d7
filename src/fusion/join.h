#pragma once

// Merges two sections into one over shared axes. policy.h decides whether that is profitable.

#include <optional>

#include "kernel/section.h"

namespace frit::fusion {

/// `second` may read what `first` stores, but not the reverse. Axes are paired, and split where a reshape
/// calls for it, so that each such load is at the point that computes the value, and can be replaced by it.
/// Nothing if no pairing does so. Where possible, axes along which both read one buffer are paired too.
[[nodiscard]] std::optional<kernel::Section> join(const kernel::Section& first,
                                                  const kernel::Section& second);

}  // namespace frit::fusion
