#pragma once

// What the elementwise ops do to one element. The op table names these.

#include <cmath>
#include <span>

#include "frit/scalar.h"

namespace frit::graph::eval {

using Operands = std::span<const Scalar>;
using Function = Scalar(Operands x, DType result);

Function copy, cast, bitcast, select;
Function negative, abs, sign, copysign, signbit, nextafter;
Function add, subtract, multiply, divide, fma, floor_divide, remainder, fmod, pow, minimum, maximum;
Function bitwise_and, bitwise_or, bitwise_xor, bitwise_invert, left_shift, right_shift;
Function equal, not_equal, less, less_equal;
Function rsqrt, logaddexp, atan2, hypot;

/// A function of libm, evaluated with more bits than the result has and then rounded.
template <double (*kDouble)(double), long double (*kExtended)(long double)>
Scalar libm(Operands x, DType result) {
  const double value = x[0].to_double();
  return Scalar(result == DType::F64 ? static_cast<double>(kExtended(value)) : kDouble(value)).cast(result);
}

/// A function that libm rounds correctly in double. Rounding twice is harmless for sqrt and for integers.
template <double (*kDouble)(double)>
Scalar rounded(Operands x, DType result) {
  return Scalar(kDouble(x[0].to_double())).cast(result);
}

}  // namespace frit::graph::eval
