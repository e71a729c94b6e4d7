#pragma once

// Interval arithmetic on integers.

#include <algorithm>
#include <cstdint>

namespace frit::length {

/// Both ends included. The ends of int64 stand for no bound.
struct Bounds {
  static constexpr std::int64_t kNone = INT64_MAX;

  std::int64_t low = -kNone;
  std::int64_t high = kNone;

  [[nodiscard]] bool has(std::int64_t number) const { return low <= number && number <= high; }
  [[nodiscard]] bool covers(Bounds other) const { return low <= other.low && other.high <= high; }
  bool operator==(const Bounds&) const = default;
};

[[nodiscard]] inline std::int64_t saturated(__int128_t number) {
  return static_cast<std::int64_t>(std::clamp<__int128_t>(number, -Bounds::kNone, Bounds::kNone));
}

[[nodiscard]] inline Bounds operator&(Bounds a, Bounds b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}

[[nodiscard]] inline Bounds operator+(Bounds a, Bounds b) {
  const auto sum = [](std::int64_t x, std::int64_t y, std::int64_t none) {
    return x == none || y == none ? none : saturated(static_cast<__int128_t>(x) + y);
  };
  return {sum(a.low, b.low, -Bounds::kNone), sum(a.high, b.high, Bounds::kNone)};
}

[[nodiscard]] inline Bounds operator*(Bounds a, Bounds b) {
  const auto product = [](std::int64_t x, std::int64_t y) {
    return saturated(static_cast<__int128_t>(x) * y);
  };
  const auto [low, high] = std::minmax(
      {product(a.low, b.low), product(a.low, b.high), product(a.high, b.low), product(a.high, b.high)});
  return {low, high};
}

}  // namespace frit::length
