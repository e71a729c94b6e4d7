#include <bit>
#include <cmath>
#include <numbers>

#include "loop/math/coefficients.h"
#include "loop/math/functions.h"

namespace frit::loop::math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

/// ln(x) with about eight bits to spare, since pow multiplies its error by as much as the exponent's range.
/// For zero, infinity and NaN only the high word is right.
Sum<Val> precise_log(Val x, Precision precision) {
  const Decomposed parts = decompose(x, kPowOctave[precision]);
  const int index_bits = std::countr_zero(kPowInverse[precision].size());
  const Val cell = parts.position >> (format_of(x).fraction_bits - index_bits);

  // ln(x) = exponent ln(2) - ln(c) + ln(1 + r). The tables make `r` and `coarse` exact.
  const Sum<double> octave = two_words(kShortLn2[precision]);
  const Val r = fma(parts.mantissa, entry(kPowInverse[precision], cell), -1);
  const Val coarse = multiply_add(parts.exponent, octave.high, entry(kPowLogHigh[precision], cell));
  const Val coarse_rest = multiply_add(parts.exponent, octave.low, entry(kPowLogLow[precision], cell));

  const Val slope = r * -0.5;
  const Val quadratic = fma(slope, r, r);
  const Val quadratic_rest = fma(slope, r, r - quadratic);
  const Val high = coarse + quadratic;
  const Val rest = ((coarse - high) + quadratic) + (coarse_rest + quadratic_rest);
  return {.high = high, .low = multiply_add(r * r * r, polynomial(r, kPowLog[precision]), rest)};
}

/// x^y from |x|^y, where `size` may be NaN for 1^y and x^0.
Val apply_special_cases(Val size, Val x, Val y) {
  const Val whole = eq(floor(y), y);
  const Val odd = whole & ne(floor(y * 0.5), y * 0.5);
  const Val unsigned_power = select(eq(y, 0) | eq(abs(x), 1), 1, size);
  const Val power = select(odd, flip_sign(unsigned_power, as_bits(x)), unsigned_power);
  return select(~whole & (x < 0) & (x > -kInfinity), kNaN, power);
}

Val narrow_pow(Val x, Val y) {
  const Val size = exp(y * log(abs(x), Precision::Single), Precision::Narrow);
  return unless_rare(size, has_sign_bit(x) | ne(size, size), [&] { return apply_special_cases(size, x, y); });
}

}  // namespace

Val pow(Val x, Val y, Precision precision) {
  if (precision == Precision::Narrow) return narrow_pow(x, y);
  const Format format = format_of(x);
  const Sum<Val> log = precise_log(abs(x), precision);

  // y ln|x| = n ln(2) / steps + r.
  const std::size_t table_size = kPowExp2High[precision].size();
  const auto steps = static_cast<double>(table_size);
  const Sum<double> octave = two_words(kShortLn2[precision]);
  const Val small = y * log.low;
  const Val product = fma(y, log.high, small);
  const Integer n = nearest(product, log2e * steps);
  const Val r =
      fma(y, log.high, n.value * (-octave.high / steps)) + multiply_add(n.value, -octave.low / steps, small);

  // The last addition is the only rounding that counts, so a power that is a float comes out exactly.
  const Val step = entry(kPowExp2High[precision], n.bits);
  const Val growth = expm1_near_zero(r, kPowExp[precision]);
  const Val mantissa = step + multiply_add(step, growth, entry(kPowExp2Low[precision], n.bits));
  const Val octaves = n.bits >> std::countr_zero(table_size);
  const Val normal = from_bits(as_bits(mantissa) + (octaves << format.fraction_bits));

  const Val is_normal = abs(product) < (format.bias - 2) * ln2;
  return unless_rare(normal, ~is_normal | (x < 0), [&] {
    const Val estimate = y * log.high;  // Unlike `product`, right when an operand is zero or infinite.
    const Val in_reach = abs(estimate) < (format.bias + format.fraction_bits + 8) * ln2;
    const Val scaled =
        scale(select(in_reach, mantissa, 1), select(in_reach, floor(n.value * (1 / steps)), 0));
    return apply_special_cases(select(in_reach, scaled, select(estimate < 0, 0, estimate * kInfinity)), x, y);
  });
}

Val rsqrt(Val x, Precision precision) {
  const auto by_division = [&] { return 1 / sqrt(x); };
  if (precision != Precision::Narrow) return by_division();
  if (x.builder().target().has_rsqrt) return call("rsqrtf", x);
  // Halving and negating the bits does roughly that to the exponent. Of all offsets, this one leaves the
  // narrowest range of x guess^2, from 3/4 to 27/32.
  const Val guess = from_bits(0x5f200000U - (as_bits(x) >> 1));
  return unless_rare(guess * polynomial(x * guess * guess, kRsqrt[precision]), is_unusual(x), by_division);
}

Val hypot(Val x, Val y) {
  const Val swap = abs(x) < abs(y);
  const Val larger = select(swap, abs(y), abs(x));
  const Val smaller = select(swap, abs(x), abs(y));

  // Operands in the outer parts of the exponent's range move to the middle, where their squares fit.
  const int bias = format_of(x).bias;
  const double limit = std::ldexp(1, bias * 2 / 5);
  const double shift = std::ldexp(1, bias * 7 / 10);
  const auto factor = [&](double if_huge) {
    return select(larger > limit, if_huge, select(larger < 1 / limit, 1 / if_huge, number(x, 1)));
  };
  const Val inward = factor(1 / shift);
  const Val a = larger * inward;
  const Val b = smaller * inward;
  const Val length = sqrt(multiply_add(a, a, b * b)) * factor(shift);
  return select(eq(abs(x), kInfinity) | eq(abs(y), kInfinity), kInfinity, length);
}

}  // namespace frit::loop::math
