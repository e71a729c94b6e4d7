#pragma once

// The span of memory that a strided array touches.

#include <cstdint>
#include <optional>
#include <span>

namespace frit {

/// The byte offsets of the lowest and highest elements, relative to the element at index (0, 0, ...).
struct Reach {
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
};

/// The strides are in units of `unit` bytes. Nothing if `highest - lowest` overflows.
[[nodiscard]] inline std::optional<Reach> reach_of(std::span<const std::int64_t> shape,
                                                   std::span<const std::int64_t> strides, std::int64_t unit) {
  Reach reach;
  std::int64_t width = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (shape[axis] <= 1) continue;
    std::int64_t bytes = 0;
    std::int64_t& end = strides[axis] < 0 ? reach.lowest : reach.highest;
    if (__builtin_mul_overflow(strides[axis], (shape[axis] - 1) * unit, &bytes) ||
        __builtin_add_overflow(end, bytes, &end) ||
        __builtin_sub_overflow(reach.highest, reach.lowest, &width)) {
      return std::nullopt;
    }
  }
  return reach;
}

}  // namespace frit
