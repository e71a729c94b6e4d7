#pragma once

// The rest of the arithmetic on lengths. Unless it says so, a function here assumes nothing about them.

#include <fmt/format.h>

#include <algorithm>

#include "frit/length.h"
#include "length/bounds.h"
#include "support/arith.h"

namespace frit {
namespace length {

// Where an operand varies.

[[nodiscard]] Length quotient(Length a, Length b);
[[nodiscard]] Length maximum(Length a, Length b);
[[nodiscard]] Length divisor(Length a, Length b);

/// What has been assumed of it so far.
[[nodiscard]] Bounds bounds(Length length);

}  // namespace length

/// `b` must be positive, here and in the next two.
template <typename A, length::Operands<A> B>
[[nodiscard]] Length floor_div(A a, B b) {
  if (Length(a).varies() || Length(b).varies()) return length::quotient(a, b);
  return floor_div(Length(a).sample(), Length(b).sample());
}
template <typename A, length::Operands<A> B>
[[nodiscard]] Length ceil_div(A a, B b) {
  if (Length(a).varies() || Length(b).varies()) return length::quotient(Length(a) - 1, b) + 1;
  return ceil_div(Length(a).sample(), Length(b).sample());
}
template <typename A, length::Operands<A> B>
[[nodiscard]] Length round_up(A a, B b) {
  return ceil_div(a, b) * b;
}

/// `std::max` and `std::min` would assume that the same one always wins.
[[nodiscard]] inline Length larger(Length a, Length b) {
  return a.varies() || b.varies() ? length::maximum(a, b) : Length(std::max(a.sample(), b.sample()));
}
[[nodiscard]] inline Length smaller(Length a, Length b) {
  return a.varies() || b.varies() ? -length::maximum(-a, -b) : Length(std::min(a.sample(), b.sample()));
}

/// They must not both be zero.
[[nodiscard]] Length gcd(Length a, Length b);

/// The largest number that divides it whatever the symbols are, or 0 for 0.
[[nodiscard]] std::int64_t known_factor(Length length);

/// Whether they are one expression.
[[nodiscard]] inline bool is_same(Length a, Length b) {
  return a.expression() == b.expression() && a.sample() == b.sample();
}

/// Its number if the guards leave it only one, and otherwise itself.
[[nodiscard]] inline Length settled(Length length) {
  const length::Bounds known = length::bounds(length);
  return known.low == known.high ? Length(length.sample()) : length;
}

/// As `std::ranges::min_element`, which would also assume the order of the others.
template <typename Items, typename Key>
[[nodiscard]] auto first_least(Items& items, Key key) {
  const auto found =
      std::ranges::min_element(items, {}, [&](const auto& item) { return key(item).sample(); });
  const Length least = key(*found);
  for (auto other = items.begin(); other != items.end(); ++other)
    static_cast<void>(other < found ? least < key(*other) : least <= key(*other));
  return found;
}

/// Assumes its sign.
template <std::same_as<Length> A>
[[nodiscard]] Length abs(A a) {
  return a < 0 ? -a : a;
}

/// These two assume that it stays between the same powers of two.
template <std::same_as<Length> A>
[[nodiscard]] std::int64_t floor_power_of_two(A a) {
  const std::int64_t power = floor_power_of_two(a.sample());
  static_cast<void>((power == 1 || a >= power) && a - power < power);
  return power;
}
template <std::same_as<Length> A>
[[nodiscard]] std::int64_t ceil_power_of_two(A a) {
  return floor_power_of_two(2 * a - 1);
}

/// The number to plan for, in a choice that affects only speed. For a length that varies, this assumes that
/// it stays in a range of about a factor of four, and gives the top of that range.
[[nodiscard]] std::int64_t capacity(Length length);

}  // namespace frit

/// Pins it, since a message is part of what a call does.
template <>
struct fmt::formatter<frit::Length> : formatter<std::int64_t> {};
