#include "graph/reference/eval.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numbers>

namespace frit::graph::eval {
namespace {

std::uint64_t sign_mask(DType dtype) { return std::uint64_t{1} << (8 * size_of(dtype) - 1); }
bool is_negative_int(Scalar x) { return is_signed_int(x.dtype()) && x.to_int() < 0; }
bool is_nan(Scalar x) { return is_float(x.dtype()) && std::isnan(x.to_double()); }
float to_float(Scalar x) { return static_cast<float>(x.to_double()); }

/// Applies `f` to two floats, in float32 unless they are float64.
template <typename F>
Scalar on_floats(Operands x, DType result, F f) {
  if (result == DType::F64) return f(x[0].to_double(), x[1].to_double());
  return Scalar(f(to_float(x[0]), to_float(x[1]))).cast(result);
}

/// Applies `f` to two floats, or to the bits of two integers, which then wrap.
template <typename F>
Scalar on_numbers(Operands x, DType result, F f) {
  return is_float(result) ? on_floats(x, result, f) : Scalar::from_bits(result, f(x[0].bits(), x[1].bits()));
}

/// Applies `f` with more bits than the result has.
template <typename F>
Scalar with_extra_bits(Operands x, DType result, F f) {
  const double a = x.front().to_double();
  const double b = x.back().to_double();
  if (result != DType::F64) return Scalar(f(a, b)).cast(result);
  return static_cast<double>(f(static_cast<long double>(a), static_cast<long double>(b)));
}

template <typename Compare>
bool compare(Scalar a, Scalar b, Compare holds) {
  if (is_float(a.dtype())) return holds(a.to_double(), b.to_double());
  return is_signed_int(a.dtype()) ? holds(a.to_int(), b.to_int()) : holds(a.bits(), b.bits());
}

/// Less-than, with -0 before +0.
bool precedes(Scalar a, Scalar b) {
  if (compare(a, b, std::equal_to{})) return a.bits() > b.bits();
  return compare(a, b, std::less{});
}

template <typename T>
struct Division {
  T quotient;
  T remainder;
};

/// Division that rounds down, with NumPy's results for zeros, infinities and inexact quotients.
template <typename T>
Division<T> floor_division(T a, T b) {
  T rest = std::fmod(a, b);
  if (b == 0) return {a / b, rest};
  T quotient = (a - rest) / b;
  if (rest == 0) {
    rest = std::copysign(T{0}, b);
  } else if ((rest < 0) != (b < 0)) {
    rest += b;
    quotient -= 1;
  }
  if (quotient == 0) return {std::copysign(T{0}, a / b), rest};
  const T whole = std::floor(quotient);
  return {quotient - whole > T{0.5} ? whole + 1 : whole, rest};
}

/// Integer division that rounds toward zero, or down. A zero divisor gives zeros.
Division<std::uint64_t> integer_division(Scalar a, Scalar b, bool round_down) {
  if (b.bits() == 0) return {0, 0};
  if (!is_signed_int(a.dtype())) return {a.bits() / b.bits(), a.bits() % b.bits()};
  const std::int64_t divisor = b.to_int();
  if (divisor == -1) return {-a.bits(), 0};
  std::int64_t quotient = a.to_int() / divisor;
  std::int64_t rest = a.to_int() % divisor;
  if (round_down && rest != 0 && (rest < 0) != (divisor < 0)) {
    quotient -= 1;
    rest += divisor;
  }
  return {static_cast<std::uint64_t>(quotient), static_cast<std::uint64_t>(rest)};
}

}  // namespace

Scalar copy(Operands x, DType /*result*/) { return x[0]; }
Scalar cast(Operands x, DType result) { return x[0].cast(result); }
Scalar bitcast(Operands x, DType result) { return Scalar::from_bits(result, x[0].bits()); }
Scalar select(Operands x, DType /*result*/) { return x[0].bits() != 0 ? x[1] : x[2]; }

Scalar negative(Operands x, DType result) {
  return Scalar::from_bits(result, is_float(result) ? x[0].bits() ^ sign_mask(result) : -x[0].bits());
}

Scalar abs(Operands x, DType result) {
  if (is_float(result)) return Scalar::from_bits(result, x[0].bits() & ~sign_mask(result));
  return is_negative_int(x[0]) ? negative(x, result) : x[0];
}

Scalar sign(Operands x, DType result) {
  if (is_nan(x[0])) return x[0];
  const double value = x[0].to_double();
  return Scalar((value > 0 ? 1 : 0) - (value < 0 ? 1 : 0)).cast(result);
}

Scalar copysign(Operands x, DType result) {
  return Scalar::from_bits(result, (x[0].bits() & ~sign_mask(result)) | (x[1].bits() & sign_mask(result)));
}

Scalar signbit(Operands x, DType /*result*/) { return (x[0].bits() & sign_mask(x[0].dtype())) != 0; }

Scalar nextafter(Operands x, DType result) {
  const double from = x[0].to_double();
  const double toward = x[1].to_double();
  if (std::isnan(from)) return x[0];
  if (std::isnan(toward) || from == toward) return x[1];
  if (from == 0) return Scalar::from_bits(result, (x[1].bits() & sign_mask(result)) | 1U);
  return Scalar::from_bits(result, (from < toward) == (from > 0) ? x[0].bits() + 1 : x[0].bits() - 1);
}

Scalar add(Operands x, DType result) { return on_numbers(x, result, std::plus{}); }
Scalar subtract(Operands x, DType result) { return on_numbers(x, result, std::minus{}); }
Scalar multiply(Operands x, DType result) { return on_numbers(x, result, std::multiplies{}); }
Scalar divide(Operands x, DType result) { return on_floats(x, result, std::divides{}); }

Scalar fma(Operands x, DType result) {
  if (result == DType::F64) return std::fma(x[0].to_double(), x[1].to_double(), x[2].to_double());
  return std::fma(to_float(x[0]), to_float(x[1]), to_float(x[2]));
}

Scalar floor_divide(Operands x, DType result) {
  if (!is_float(result)) return Scalar::from_bits(result, integer_division(x[0], x[1], true).quotient);
  return on_floats(x, result, [](auto a, auto b) { return floor_division(a, b).quotient; });
}

Scalar remainder(Operands x, DType result) {
  if (!is_float(result)) return Scalar::from_bits(result, integer_division(x[0], x[1], true).remainder);
  return on_floats(x, result, [](auto a, auto b) { return floor_division(a, b).remainder; });
}

Scalar fmod(Operands x, DType result) {
  if (!is_float(result)) return Scalar::from_bits(result, integer_division(x[0], x[1], false).remainder);
  return on_floats(x, result, [](auto a, auto b) { return std::fmod(a, b); });
}

Scalar pow(Operands x, DType result) {
  if (is_float(result)) return with_extra_bits(x, result, [](auto a, auto b) { return std::pow(a, b); });
  if (is_negative_int(x[1]) && x[0].to_int() != 1 && x[0].to_int() != -1) return Scalar::from_bits(result, 0);
  std::uint64_t power = 1;
  std::uint64_t base = x[0].bits();
  for (std::uint64_t exponent = x[1].bits(); exponent != 0; exponent >>= 1U) {
    if ((exponent & 1U) != 0) power *= base;
    base *= base;
  }
  return Scalar::from_bits(result, power);
}

Scalar minimum(Operands x, DType /*result*/) { return is_nan(x[0]) || precedes(x[0], x[1]) ? x[0] : x[1]; }
Scalar maximum(Operands x, DType /*result*/) { return is_nan(x[0]) || precedes(x[1], x[0]) ? x[0] : x[1]; }

Scalar bitwise_and(Operands x, DType result) { return Scalar::from_bits(result, x[0].bits() & x[1].bits()); }
Scalar bitwise_or(Operands x, DType result) { return Scalar::from_bits(result, x[0].bits() | x[1].bits()); }
Scalar bitwise_xor(Operands x, DType result) { return Scalar::from_bits(result, x[0].bits() ^ x[1].bits()); }

Scalar bitwise_invert(Operands x, DType result) {
  return Scalar::from_bits(result, result == DType::Bool ? x[0].bits() ^ 1U : ~x[0].bits());
}

// A negative count has its top bit set, so it is too large like any other.
Scalar left_shift(Operands x, DType result) {
  return Scalar::from_bits(result, x[1].bits() < 64 ? x[0].bits() << x[1].bits() : 0);
}

Scalar right_shift(Operands x, DType result) {
  if (is_signed_int(result))
    return Scalar(x[0].to_int() >> std::min<std::uint64_t>(x[1].bits(), 63)).cast(result);
  return Scalar::from_bits(result, x[1].bits() < 64 ? x[0].bits() >> x[1].bits() : 0);
}

Scalar equal(Operands x, DType /*result*/) { return compare(x[0], x[1], std::equal_to{}); }
Scalar not_equal(Operands x, DType /*result*/) { return compare(x[0], x[1], std::not_equal_to{}); }
Scalar less(Operands x, DType /*result*/) { return compare(x[0], x[1], std::less{}); }
Scalar less_equal(Operands x, DType /*result*/) { return compare(x[0], x[1], std::less_equal{}); }

Scalar rsqrt(Operands x, DType result) {
  return with_extra_bits(x, result, [](auto a, auto /*same*/) { return 1 / std::sqrt(a); });
}

Scalar logaddexp(Operands x, DType result) {
  return with_extra_bits(x, result, [](auto a, auto b) {
    if (a == b) return a + std::numbers::ln2_v<decltype(a)>;  // Equal infinities have no difference.
    return std::max(a, b) + std::log1p(std::exp(-std::fabs(a - b)));
  });
}

Scalar atan2(Operands x, DType result) {
  return with_extra_bits(x, result, [](auto a, auto b) { return std::atan2(a, b); });
}

Scalar hypot(Operands x, DType result) {
  return with_extra_bits(x, result, [](auto a, auto b) { return std::hypot(a, b); });
}

}  // namespace frit::graph::eval
