#pragma once

// Real arithmetic on lengths, for cost models.

#include "frit/length.h"

namespace frit {

namespace length {
struct Real;
}  // namespace length

/// A double that may depend on lengths. Comparing two assumes only their order, which each call then checks
/// by doing the same arithmetic. So a cost model decides for a range of lengths just as it would for each.
class Estimate {
 public:
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Estimate(Number number) : sample_(static_cast<double>(number)) {}  // NOLINT(google-explicit-constructor)
  Estimate() = default;
  Estimate(Length length);  // NOLINT(google-explicit-constructor)

  friend Estimate operator+(Estimate a, Estimate b);
  friend Estimate operator*(Estimate a, Estimate b);
  friend Estimate operator/(Estimate a, Estimate b);
  friend Estimate operator-(Estimate a, Estimate b) { return a + b * -1; }
  Estimate& operator+=(Estimate other) { return *this = *this + other; }
  Estimate& operator*=(Estimate other) { return *this = *this * other; }

  /// These two assume nothing.
  [[nodiscard]] Estimate at_most(Estimate other) const;
  [[nodiscard]] Estimate at_least(Estimate other) const;

  friend bool operator<(Estimate a, Estimate b);
  friend bool operator>(Estimate a, Estimate b) { return b < a; }
  friend bool operator<=(Estimate a, Estimate b) { return !(b < a); }
  friend bool operator>=(Estimate a, Estimate b) { return !(a < b); }

 private:
  friend struct Estimating;

  double sample_ = 0;
  const length::Real* real_ = nullptr;
};

/// `a / b`, which is a constant if `a` is a fixed multiple of `b`, or `b` of `a`.
[[nodiscard]] Estimate ratio(Length a, Length b);

}  // namespace frit
