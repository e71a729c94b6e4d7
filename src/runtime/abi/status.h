#pragma once

// Turns the index error that a kernel may leave in the two words of its status buffer into an exception.

#include <cstdint>

#include "frit/error.h"
#include "support/format.h"

namespace frit::runtime {

inline constexpr std::int64_t kStatusBytes = 2 * sizeof(std::int64_t);

inline void check_status(std::int64_t length, std::int64_t index) {
  if (length == 0) return;
  throw IndexError(text("take_along_axis: index {} is out of bounds for an axis of size {}", index, length));
}

}  // namespace frit::runtime
