#include "loop/math/toolkit.h"

#include <cmath>
#include <vector>

namespace frit::loop::math {
namespace {

constexpr Format kSingle{.real = DType::F32, .fraction_bits = 23, .bias = 127};
constexpr Format kDouble{.real = DType::F64, .fraction_bits = 52, .bias = 1023};

/// Horner's rule on every `stride`th coefficient.
Val horner(Val x, std::span<const double> coefficients, std::size_t stride) {
  std::size_t i = (coefficients.size() - 1) / stride * stride;
  Val sum = number(x, coefficients[i]);
  while (i > 0) {
    i -= stride;
    sum = multiply_add(sum, x, coefficients[i]);
  }
  return sum;
}

}  // namespace

Format format_of(Val x) { return size_of(x.dtype()) == 4 ? kSingle : kDouble; }

Val number(Val like, double value) { return like.builder().constant(like.dtype(), value); }

Val multiply_add(Val a, Operand b, Operand c) {
  return a.builder().target().has_costly_fma ? a * b + c : fma(a, b, c);
}

Val from_bits(Val bits) { return bitcast(bits, format_of(bits).real); }

Val flip_sign(Val x, Val bits) { return from_bits(as_bits(x) ^ (bits & top_bit(x.dtype()))); }

Val with_sign(Val x, Val sign) {
  const std::uint64_t mask = top_bit(x.dtype());
  return from_bits((as_bits(x) & (mask - 1)) | (as_bits(sign) & mask));
}

Val is_unusual(Val x) {
  const Format format = format_of(x);
  const std::uint64_t least_normal = format.fraction_mask() + 1;
  return as_bits(x) - least_normal >= format.encode(kInfinity) - least_normal;
}

Val at_most(Val x, double high) { return min(high, x); }

Val clamp(Val x, double low, double high) { return max(low, at_most(x, high)); }

Integer nearest(Val x, double factor, int bias) {
  // Floats near this number are one apart, so adding it rounds, and leaves the integer in the low bits.
  const double shift = std::ldexp(1.5, format_of(x).fraction_bits) + bias;
  const Val shifted = multiply_add(x, factor, shift);
  return {.value = shifted - shift, .bits = as_bits(shifted)};
}

Val from_exponent_field(Val field) { return from_bits(field << format_of(field).fraction_bits); }

Val polynomial(Val x, std::span<const double> coefficients) {
  // One long chain of FMAs leaves the processor waiting, so the high powers run as two, even and odd. The low
  // powers decide the rounding error, which is least with Horner's rule.
  constexpr std::size_t kLongestChain = 9;
  constexpr std::size_t kLowPowers = 3;
  if (coefficients.size() <= kLongestChain) return horner(x, coefficients, 1);
  const Val square = x * x;
  const Val even = horner(square, coefficients.subspan(kLowPowers), 2);
  const Val odd = horner(square, coefficients.subspan(kLowPowers + 1), 2);
  Val sum = multiply_add(odd, x, even);
  for (std::size_t i = kLowPowers; i-- > 0;) sum = multiply_add(sum, x, coefficients[i]);
  return sum;
}

Val odd_series(Val x, Val square, std::span<const double> coefficients) {
  return multiply_add(x * square, polynomial(square, coefficients), x);
}

Val expm1_near_zero(Val r, std::span<const double> coefficients) {
  return multiply_add(r * r, polynomial(r, coefficients), r);
}

Val entry(std::span<const double> table, Val index) {
  return lookup(format_of(index).real, std::vector<Scalar>(table.begin(), table.end()), index);
}

Sum<double> two_words(std::span<const double> words) { return {.high = words[0], .low = words[1]}; }

Val unless_rare(Val usual, Val rare, const std::function<Val()>& special) {
  Builder& builder = usual.builder();
  const Val result = builder.variable(usual);
  builder.when(any(rare), [&] { builder.assign(result, select(rare, special(), usual)); }, kUnlikely);
  return builder.read(result);
}

}  // namespace frit::loop::math
