#pragma once

// What the maths functions are built from. Everything works on F32 and F64 alike.

#include <functional>
#include <limits>
#include <span>

#include "loop/bits.h"
#include "loop/builder.h"
#include "loop/math/precision.h"

namespace frit::loop::math {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// The layout of a floating-point type.
struct Format {
  DType real;
  int fraction_bits;
  int bias;

  [[nodiscard]] std::uint64_t encode(double value) const { return Scalar(value).cast(real).bits(); }
  [[nodiscard]] std::uint64_t fraction_mask() const { return (std::uint64_t{1} << fraction_bits) - 1; }
};

[[nodiscard]] Format format_of(Val x);

/// `value` as a scalar of the dtype of `like`.
[[nodiscard]] Val number(Val like, double value);

[[nodiscard]] Val from_bits(Val bits);

/// `x`, negated where the top bit of the integer `bits` is set.
[[nodiscard]] Val flip_sign(Val x, Val bits);
/// The magnitude of `x` with the sign of `sign`.
[[nodiscard]] Val with_sign(Val x, Val sign);
/// Set unless `x` is positive, finite and normal.
[[nodiscard]] Val is_unusual(Val x);

/// Clamps that propagate a NaN.
[[nodiscard]] Val at_most(Val x, double high);
[[nodiscard]] Val clamp(Val x, double low, double high);

/// An integer in two forms.
struct Integer {
  Val value;  ///< As a float.
  Val bits;   ///< An unsigned integer whose low bits hold the value plus a bias.
};

/// The integer nearest to `x * factor`, which must be below 2^22 (F32) or 2^51 (F64) in size.
[[nodiscard]] Integer nearest(Val x, double factor, int bias = 0);

/// The float whose exponent field is the low bits of `field`: a power of two, or at the ends 0 and infinity.
[[nodiscard]] Val from_exponent_field(Val field);

/// `a * b + c`, for a step that is accurate enough with two roundings. It is an FMA unless that is costly.
[[nodiscard]] Val multiply_add(Val a, Operand b, Operand c);

/// Coefficients start at the lowest power.
[[nodiscard]] Val polynomial(Val x, std::span<const double> coefficients);
/// `x + x^3 P(x^2)`, given `square = x^2`.
[[nodiscard]] Val odd_series(Val x, Val square, std::span<const double> coefficients);
/// `r + r^2 P(r)`.
[[nodiscard]] Val expm1_near_zero(Val r, std::span<const double> coefficients);

/// The element of `table` that the low bits of `index` select, as a float of the index's size.
[[nodiscard]] Val entry(std::span<const double> table, Val index);

/// A number as the sum of two floats, the second much the smaller.
template <typename T>
struct Sum {
  T high;
  T low;
};

[[nodiscard]] Sum<double> two_words(std::span<const double> words);

/// `special()` in the lanes of `rare` and `usual` in the others. It runs only if some lane needs it.
[[nodiscard]] Val unless_rare(Val usual, Val rare, const std::function<Val()>& special);

}  // namespace frit::loop::math
