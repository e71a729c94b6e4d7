#pragma once

// Integers that may differ from one call of a program to the next.

#include <compare>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "frit/shape.h"

namespace frit {

namespace length {
struct Expression;
}  // namespace length

/// An integer, or an expression in the extents that change between calls of a `Function`. It acts as the
/// number that it has in the call being traced, its `sample`, and notes what that use assumes:
///
///     n - 1, 2 * n, n / 4     assume nothing
///     n < 100                 makes the trace serve only the lengths that give the same answer
///     std::int64_t(n)         "pins" it: the trace serves this value alone
///
/// One that varies is valid for as long as the graph that it came from.
class Length {
 public:
  Length() = default;
  template <std::integral Integer>
  Length(Integer number)  // NOLINT(google-explicit-constructor)
      : sample_(static_cast<std::int64_t>(number)) {}
  Length(std::int64_t sample, const length::Expression* expression)
      : sample_(sample), expression_(expression) {}

  operator std::int64_t() const {  // NOLINT(google-explicit-constructor)
    if (varies()) pin();
    return sample_;
  }

  [[nodiscard]] bool varies() const { return expression_ != nullptr; }
  /// Reading this assumes nothing, so no result may depend on it.
  [[nodiscard]] std::int64_t sample() const { return sample_; }
  [[nodiscard]] const length::Expression* expression() const { return expression_; }

  Length& operator+=(Length other);
  Length& operator-=(Length other);
  Length& operator*=(Length other);
  Length& operator/=(Length other);
  Length& operator%=(Length other);

 private:
  void pin() const;

  std::int64_t sample_ = 0;
  const length::Expression* expression_ = nullptr;
};

namespace length {

template <typename T>
concept Whole = std::integral<T> || std::same_as<T, Length>;

/// The operands of an operator of lengths. Templates take them, or `n + 1` could also mean int64's `+`.
template <typename A, typename B>
concept Operands = Whole<A> && Whole<B> && !(std::integral<A> && std::integral<B>);

// The operators, where an operand varies.

/// `a + b * factor`.
[[nodiscard]] Length add(Length a, Length b, std::int64_t factor);
[[nodiscard]] Length multiply(Length a, Length b);
[[nodiscard]] Length divide(Length a, Length b);
[[nodiscard]] bool is_less(Length a, Length b);
[[nodiscard]] bool is_equal(Length a, Length b);

}  // namespace length

// Sums and products wrap, and quotients round towards zero.

inline Length& Length::operator+=(Length other) {
  if (varies() || other.varies()) return *this = length::add(*this, other, 1);
  __builtin_add_overflow(sample_, other.sample_, &sample_);
  return *this;
}
inline Length& Length::operator-=(Length other) {
  if (varies() || other.varies()) return *this = length::add(*this, other, -1);
  __builtin_sub_overflow(sample_, other.sample_, &sample_);
  return *this;
}
inline Length& Length::operator*=(Length other) {
  if (varies() || other.varies()) return *this = length::multiply(*this, other);
  __builtin_mul_overflow(sample_, other.sample_, &sample_);
  return *this;
}
inline Length& Length::operator/=(Length other) {
  return *this = varies() || other.varies() ? length::divide(*this, other) : Length(sample_ / other.sample_);
}
inline Length& Length::operator%=(Length other) { return *this -= (Length(*this) /= other) *= other; }

template <typename A, length::Operands<A> B>
[[nodiscard]] Length operator+(A a, B b) {
  return Length(a) += b;
}
template <typename A, length::Operands<A> B>
[[nodiscard]] Length operator-(A a, B b) {
  return Length(a) -= b;
}
template <typename A, length::Operands<A> B>
[[nodiscard]] Length operator*(A a, B b) {
  return Length(a) *= b;
}
template <typename A, length::Operands<A> B>
[[nodiscard]] Length operator/(A a, B b) {
  return Length(a) /= b;
}
template <typename A, length::Operands<A> B>
[[nodiscard]] Length operator%(A a, B b) {
  return Length(a) %= b;
}
template <std::same_as<Length> A>
[[nodiscard]] Length operator-(A a) {
  return Length() -= a;
}

template <typename A, length::Operands<A> B>
[[nodiscard]] bool operator==(A a, B b) {
  const Length left = a;
  const Length right = b;
  return left.varies() || right.varies() ? length::is_equal(left, right) : left.sample() == right.sample();
}
template <typename A, length::Operands<A> B>
[[nodiscard]] bool operator!=(A a, B b) {
  return !(Length(a) == Length(b));
}
template <typename A, length::Operands<A> B>
[[nodiscard]] bool operator<(A a, B b) {
  const Length left = a;
  const Length right = b;
  return left.varies() || right.varies() ? length::is_less(left, right) : left.sample() < right.sample();
}
template <typename A, length::Operands<A> B>
[[nodiscard]] bool operator>(A a, B b) {
  return Length(b) < Length(a);
}
template <typename A, length::Operands<A> B>
[[nodiscard]] bool operator<=(A a, B b) {
  return !(Length(b) < Length(a));
}
template <typename A, length::Operands<A> B>
[[nodiscard]] bool operator>=(A a, B b) {
  return !(Length(a) < Length(b));
}
template <typename A, length::Operands<A> B>
[[nodiscard]] std::strong_ordering operator<=>(A a, B b) {
  if (Length(a) < Length(b)) return std::strong_ordering::less;
  return Length(b) < Length(a) ? std::strong_ordering::greater : std::strong_ordering::equal;
}

/// A shape, or strides, whose entries may vary.
class Lengths : public std::vector<Length> {
 public:
  using vector::vector;
  Lengths(const Shape& shape) : vector(shape.begin(), shape.end()) {}  // NOLINT(google-explicit-constructor)

  /// Pins them all.
  operator Shape() const { return {begin(), end()}; }  // NOLINT(google-explicit-constructor)

  [[nodiscard]] Shape samples() const;

  /// If they differ, this assumes no more than that one pair does.
  friend bool operator==(const Lengths& a, const Lengths& b);
};

// Templates, so that a list in braces is a `Shape`.

template <std::same_as<Lengths> List>
[[nodiscard]] Length num_elements(const List& shape) {
  Length count = 1;
  for (const Length extent : shape) count *= extent;
  return count;
}

template <std::same_as<Lengths> List>
[[nodiscard]] Lengths dense_strides(const List& shape) {
  Lengths strides(shape.size());
  Length step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = step;
    if (shape[axis] > 0) step *= shape[axis];
  }
  return strides;
}

}  // namespace frit
