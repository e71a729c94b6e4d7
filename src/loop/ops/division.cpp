#include "loop/ops/division.h"

#include <algorithm>
#include <bit>

#include "loop/bits.h"

namespace frit::loop {
namespace {

/// `b` is safe to divide by.
Val truncated_quotient(Val a, Val b) {
  const DType dtype = a.dtype();
  if (std::max(a.lanes(), b.lanes()) == 1 || b.constant() || size_of(dtype) == 8) return a / b;
  // There is no vector instruction for integers. A float with more digits than the operands have cannot round
  // their quotient up to a whole number.
  if (size_of(dtype) == 4) return convert(convert(a, DType::F64) / convert(b, DType::F64), dtype);
  return convert(convert(convert(a, DType::F32) / convert(b, DType::F32), DType::I32), dtype);
}

Division truncated_integer_division(Val a, Val b) {
  const Val by_zero = eq(b, 0);
  const Val negates = is_signed_int(a.dtype()) ? eq(b, -1) : a.builder().constant(DType::Bool, false);
  const Val divisor = select(by_zero | negates, 1, b);
  const Val quotient = truncated_quotient(a, divisor);
  return {select(by_zero, 0, select(negates, -a, quotient)), a - quotient * divisor};
}

Division floor_integer_division(Val a, Val b) {
  if (const auto known = b.constant(); known && known->to_int() > 0 && std::has_single_bit(known->bits())) {
    return {a >> std::countr_zero(known->bits()), a & (b - 1)};
  }
  const auto [quotient, rest] = truncated_integer_division(a, b);
  if (!is_signed_int(a.dtype())) return {quotient, rest};
  const Val rounded_up = select(b < 0, rest > 0, rest < 0);
  return {select(rounded_up, quotient - 1, quotient), select(rounded_up, rest + b, rest)};
}

Val float_remainder(Val a, Val b) {
  Builder& builder = a.builder();
  const bool single = a.dtype() == DType::F32;
  const auto from_library = [&] { return call(single ? "fmodf" : "fmod", a, b); };
  if (!builder.target().has_fma) return from_library();

  // While floats can hold the quotient's integer part, the rounded quotient is right or one too large, and
  // either way the fused remainder is exact.
  const Val dividend = abs(a);
  const Val divisor = abs(b);
  const Val quotient = trunc(dividend / divisor);
  const Val rest = select(dividend < divisor, dividend, fma(-quotient, divisor, dividend));
  const Val result = builder.variable(with_sign_of(select(rest < 0, rest + divisor, rest), a));
  builder.when(
      any(quotient >= (single ? 0x1p23 : 0x1p52)), [&] { builder.assign(result, from_library()); },
      kUnlikely);
  return builder.read(result);
}

Division floor_float_division(Val a, Val b) {
  const Val zero = a.builder().constant(a.dtype(), 0);
  const Val rest = float_remainder(a, b);
  const Val exact = eq(rest, 0);
  const Val rounded_up = select(b < 0, rest > 0, rest < 0);
  const Val toward_zero = (a - rest) / b;
  const Val estimate = select(rounded_up, toward_zero - 1, toward_zero);
  const Val whole = floor(estimate);
  const Val nearest = select(estimate - whole > 0.5, whole + 1, whole);
  const Val plain = a / b;
  return {select(eq(b, 0), plain, select(eq(estimate, 0), with_sign_of(zero, plain), nearest)),
          select(exact, with_sign_of(zero, b), select(rounded_up, rest + b, rest))};
}

}  // namespace

Division floor_division(Val a, Val b) {
  return is_float(a.dtype()) ? floor_float_division(a, b) : floor_integer_division(a, b);
}

Val truncated_remainder(Val a, Val b) {
  return is_float(a.dtype()) ? float_remainder(a, b) : truncated_integer_division(a, b).remainder;
}

}  // namespace frit::loop
