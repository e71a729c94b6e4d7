#include "ascend/emulation.h"

#include <cmath>

#include "loop/bits.h"

namespace frit::ascend {
namespace {

using loop::Val;

/// A number as the exact sum of two floats.
struct Pair {
  Val high;
  Val low;
};

/// Two floats of at most 12 digits each, so that any product of two of them is exact.
Pair split(Val x) {
  const Val high = bitcast(as_bits(x) & 0xfffff000U, DType::F32);
  return {high, x - high};
}

/// The rounded sum, and what rounding took from it.
Pair exact_sum(Val a, Val b) {
  const Val sum = a + b;
  const Val from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

Pair exact_product(Val a, Val b) {
  const Val product = a * b;
  const auto [x, y] = std::pair(split(a), split(b));
  return {product, (((x.high * y.high - product) + x.high * y.low) + x.low * y.high) + x.low * y.low};
}

/// The sum if it is a float, and otherwise whichever neighbour of it has its last bit set.
Val sum_rounded_to_odd(Val a, Val b) {
  const auto [sum, error] = exact_sum(a, b);
  const Val bits = bitcast(sum, DType::I32);
  const Val toward_zero = bits + ((bits ^ bitcast(error, DType::I32)) >> 31);
  return select(abs(error) > 0, bitcast(toward_zero | 1, DType::F32), sum);
}

/// The rest is NaN if anything was infinite, and a rest of zero could change the sign of a zero.
Val add_rest(Val sum, Val rest) { return select(abs(rest) > 0, sum + rest, sum); }

Val power_of_two(Val exponent) { return bitcast((convert(exponent, DType::I32) + 127) << 23, DType::F32); }

DType signed_dtype(DType dtype) { return size_of(dtype) == 4 ? DType::I32 : DType::I64; }

}  // namespace

Val emulate_trunc(Val x) { return with_sign_of(floor(abs(x)), x); }

Val emulate_round(Val x) {
  constexpr double kWhole = 0x1p23;  // Floats of this size are one apart.
  return select(abs(x) < kWhole, with_sign_of((abs(x) + kWhole) - kWhole, x), x);
}

Val emulate_scale(Val x, Val exponent) {
  const Val half = floor(exponent * 0.5);
  return x * power_of_two(half) * power_of_two(exponent - half);
}

Val emulate_close_fma(Val a, Val b, Val c) {
  const Pair product = exact_product(a, b);
  const Pair sum = exact_sum(product.high, c);
  return add_rest(sum.high, sum.low + product.low);
}

Val emulate_fma(Val a, Val b, Val c) {
  // Boldo and Melquiond's method: rounding the low parts to odd keeps the last addition from rounding twice.
  const Pair product = exact_product(a, b);
  const Pair sum = exact_sum(product.high, c);
  const Val result = add_rest(sum.high, sum_rounded_to_odd(sum.low, product.low));
  return select(eq(abs(c), INFINITY) & (abs(a) < INFINITY) & (abs(b) < INFINITY), c, result);
}

Val emulate_narrowing(Val x) {
  constexpr std::int64_t kOne = std::int64_t{1} << 52;  // In the exponent's field.
  constexpr int kRebias = 1023 - 127;
  constexpr int kSurplus = 52 - 23;
  const Val bits = bitcast(x, DType::I64);
  const Val size = bits & INT64_MAX;
  // A subnormal result has its leading one spelled out, and loses more bits.
  const Val is_normal = size >= (kRebias + 1) * kOne;
  const Val digits = select(is_normal, size - kRebias * kOne, (size & (kOne - 1)) | kOne);
  const Val dropped = min(max(kSurplus + kRebias + 1 - (size >> 52), kSurplus), 62);
  const Val half = x.builder().index(1) << (dropped - 1);
  const Val rounded = min((digits + (half - 1) + ((digits >> dropped) & 1)) >> dropped, 0x7f800000);
  const Val magnitude = select(size > 0x7ff * kOne, 0x7fc00000, rounded);
  return bitcast(convert(magnitude | ((bits >> 63) << 31), DType::I32), DType::F32);
}

Val emulate_unsigned_shift(Val x, Val count) {
  const DType dtype = signed_dtype(x.dtype());
  const Val steps = bitcast(count, dtype);
  const Val copies_of_sign = (x.builder().constant(dtype, loop::top_bit(dtype)) >> steps) << 1;
  return bitcast((bitcast(x, dtype) >> steps) & ~copies_of_sign, x.dtype());
}

Val emulate_unsigned_to_float(Val x) {
  const DType dtype = signed_dtype(x.dtype());
  // Halving keeps the last bit, which may decide a tie.
  const Val half = convert(bitcast((x >> 1) | (x & 1), dtype), DType::F32);
  return select(bitcast(x, dtype) < 0, half + half, convert(bitcast(x, dtype), DType::F32));
}

Val emulate_float_to_unsigned(Val x, DType to) {
  const auto top = static_cast<double>(loop::top_bit(to));
  const Val is_high = x >= top;
  const Val low_bits = bitcast(convert(select(is_high, x - top, x), signed_dtype(to)), to);
  return select(is_high, low_bits + loop::top_bit(to), low_bits);
}

Val emulate_quotient(Val a, Val b) {
  if (a.dtype() != DType::U64) return convert(convert(a, DType::I64) / convert(b, DType::I64), a.dtype());
  // Twice the quotient of half the dividend is right, or one too small.
  const Val divisor = bitcast(b, DType::I64);
  const Val is_huge = divisor < 0;
  const Val half = bitcast(a >> 1, DType::I64) / select(is_huge, 1, divisor);
  const Val even = bitcast(select(is_huge, 0, half + half), DType::U64);
  return select(a - even * b >= b, even + 1, even);
}

}  // namespace frit::ascend
