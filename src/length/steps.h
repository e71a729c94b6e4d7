#pragma once

// Step functions of lengths, for choices that have to be plain numbers. Each assumes only that the length
// stays on its step.

#include <numeric>

#include "length/arith.h"

namespace frit {

/// `floor_power_of_two(a)`, clamped between two powers of two. If they cross, `least` wins.
[[nodiscard]] inline std::int64_t floor_power_within(Length a, std::int64_t least, std::int64_t most) {
  while (least < most && a >= 2 * least) least *= 2;
  return least;
}

/// The same for `ceil_power_of_two`.
[[nodiscard]] inline std::int64_t ceil_power_within(Length a, std::int64_t least, std::int64_t most) {
  while (least < most && a > least) least *= 2;
  return least;
}

/// A length that varies becomes the next power of four from `least` on. Unlike `capacity`, this does not
/// depend on the other guards, so asking twice gives one answer.
[[nodiscard]] inline std::int64_t coarsened(Length a, std::int64_t least) {
  if (!a.varies()) return a.sample();
  while (a > least) least *= 4;
  return least;
}

/// As `known_factor`, but it also counts a small power of two that a guard has found to divide the length.
/// It assumes nothing itself.
[[nodiscard]] inline std::int64_t assumed_factor(Length a) {
  constexpr std::int64_t kWidest = 16;
  const std::int64_t known = known_factor(a);
  for (std::int64_t power = kWidest; a.varies() && known % power != 0; power /= 2) {
    if (length::bounds(a - floor_div(a, power) * power) == length::Bounds{0, 0})
      return std::lcm(known, power);
  }
  return known;
}

}  // namespace frit
