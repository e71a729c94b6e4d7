#include "loop/ops/division.h"

#include <algorithm>
#include <bit>
#include <cmath>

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

/// The remainder of two float32s, by long division of their significands. `dividend` is the larger.
Val long_remainder(Val dividend, Val divisor) {
  constexpr int kStep = 39;  // Bits that an int64 has to spare above a significand.
  constexpr int kWidestGap = 253;
  const auto exponent = [](Val x) { return max(bitcast(x, DType::I32) >> 23, 1); };
  const auto significand = [&](Val x) {
    return convert(bitcast(x, DType::I32) - ((exponent(x) - 1) << 23), DType::I64);
  };
  const Val modulus = max(significand(divisor), 1);
  const Val gap = exponent(dividend) - exponent(divisor);
  Val rest = significand(dividend);
  for (int done = 0; done <= kWidestGap; done += kStep)
    rest = (rest << convert(min(max(gap - done, 0), kStep), DType::I64)) % modulus;
  return convert(rest, DType::F32) * 0x1p-23 * bitcast(exponent(divisor) << 23, DType::F32);
}

Val float_remainder(Val a, Val b) {
  Builder& builder = a.builder();
  const bool single = a.dtype() == DType::F32;
  const Target& target = builder.target();
  const auto exactly = [&] {
    if (target.has_c_library) return call(single ? "fmodf" : "fmod", a, b);
    const Val is_defined = (abs(a) < INFINITY) & (abs(b) > 0);
    return select(is_defined, select(abs(a) < abs(b), a, with_sign_of(long_remainder(abs(a), abs(b)), a)),
                  NAN);
  };
  if (!target.has_fma && target.has_c_library) return exactly();

  // While floats can hold the quotient's integer part, the rounded quotient is right or one too large, and
  // either way the fused remainder is exact.
  const Val dividend = abs(a);
  const Val divisor = abs(b);
  const Val quotient = trunc(dividend / divisor);
  const Val rest = select(dividend < divisor, dividend, fma(-quotient, divisor, dividend));
  const Val result = builder.variable(with_sign_of(select(rest < 0, rest + divisor, rest), a));
  Val is_hard = quotient >= (single ? 0x1p23 : 0x1p52);
  // An emulated FMA is exact only while its product neither overflows nor loses bits to underflow.
  if (target.has_costly_fma) is_hard = is_hard | (divisor < 0x1p-100) | (dividend > 0x1p126);
  builder.when(any(is_hard), [&] { builder.assign(result, exactly()); }, kUnlikely);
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
