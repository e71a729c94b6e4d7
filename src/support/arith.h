#pragma once

// Integer rounding and hashing. Every divisor must be positive.

#include <bit>
#include <cstddef>
#include <cstdint>

namespace frit {

[[nodiscard]] constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) {
  return a / b - (a % b < 0 ? 1 : 0);
}
[[nodiscard]] constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) {
  return a / b + (a % b > 0 ? 1 : 0);
}
[[nodiscard]] constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

/// The nearest power of two below or above `n`, or `n` itself if it is one. Both give 1 if `n` is below 1.
[[nodiscard]] constexpr std::int64_t floor_power_of_two(std::int64_t n) {
  return n < 1 ? 1 : static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(n)));
}
[[nodiscard]] constexpr std::int64_t ceil_power_of_two(std::int64_t n) {
  return floor_power_of_two(2 * n - 1);
}

/// Folds `value` into a running hash.
[[nodiscard]] constexpr std::size_t hash_mix(std::size_t seed, std::uint64_t value) {
  const std::uint64_t mixed = (seed ^ value) * 0x9e3779b97f4a7c15U;
  return mixed ^ (mixed >> 29U);
}

}  // namespace frit
