#include <cmath>
#include <numbers>

#include "loop/math/coefficients.h"
#include "loop/math/functions.h"

namespace frit::loop::math {
namespace {

using std::numbers::ln2;

/// ln(x) = exponent ln(2) + f + f^2 curve.
struct Series {
  Val exponent;
  Val f;
  Val square;
  Val curve;
};

Series series(Val x, Precision precision) {
  const Decomposed parts = decompose(x, std::numbers::sqrt2 / 2);
  const Val f = parts.mantissa - 1;
  return {.exponent = parts.exponent, .f = f, .square = f * f, .curve = polynomial(f, kLog[precision])};
}

/// `factor` ln(1 + f) + `small`, with one rounding that matters.
Val scaled_log(const Series& log, Sum<double> factor, Operand small) {
  return fma(log.f, factor.high,
             multiply_add(log.square * log.curve, factor.high, multiply_add(log.f, factor.low, small)));
}

/// ln(1 + x + extra(x)), for x >= 0 and an `extra` that tends to x but overflows on the way.
Val log1p_of_nearly_double(Val x, Val extra, Precision precision) {
  const Val huge = x > std::ldexp(4, format_of(x).fraction_bits);
  const Val log = log1p(select(huge, x, x + extra), precision);
  return select(huge, log + ln2, log);
}

}  // namespace

Decomposed decompose(Val x, double octave) {
  const Format format = format_of(x);
  const std::uint64_t start = format.encode(octave);
  const double unit = std::ldexp(1, format.fraction_bits);
  // The offset carries into the exponent field just where a new octave starts.
  const auto position_of = [&](Val normal) { return as_bits(normal) + (format.encode(1) - start); };
  // Turns the exponent field into a float by bit operations: few processors convert vectors of int64.
  const auto exponent_at = [&](Val position) {
    return from_bits((position >> format.fraction_bits) | format.encode(unit)) - (unit + format.bias);
  };

  Val position = position_of(x);
  Val exponent = exponent_at(position);
  const Val unusual = is_unusual(x);
  const auto mend = [&] {
    const Val magnified = position_of(x * unit);
    const Val subnormal = exponent_at(magnified) - format.fraction_bits;
    const Val positive = select(x < 1, subnormal, x);
    const Val other = select(eq(x, 0), number(x, -kInfinity), kNaN);
    position = select(unusual, magnified, position);
    exponent = select(unusual, select(x > 0, positive, other), exponent);
  };
  if (x.lanes() == 1) {
    mend();  // A branch would keep the work on a scalar from moving out of loops.
  } else {
    Builder& builder = x.builder();
    const Val position_variable = builder.variable(position);
    const Val exponent_variable = builder.variable(exponent);
    const auto mend_variables = [&] {
      mend();
      builder.assign(position_variable, position);
      builder.assign(exponent_variable, exponent);
    };
    builder.when(any(unusual), mend_variables, kUnlikely);
    position = builder.read(position_variable);
    exponent = builder.read(exponent_variable);
  }
  const Val mantissa = from_bits((position & format.fraction_mask()) + start);
  return {.exponent = exponent, .mantissa = mantissa, .position = position};
}

Val log(Val x, Precision precision) {
  if (x.builder().target().has_exp_and_log) return call("log", x);
  const Series log = series(x, precision);
  return fma(log.exponent, ln2, multiply_add(log.square, log.curve, log.f));
}

Val log2(Val x, Precision precision) {
  const Series log = series(x, precision);
  return log.exponent + scaled_log(log, two_words(kLog2OfE[precision]), 0);
}

Val log10(Val x, Precision precision) {
  const Series log = series(x, precision);
  const Sum<double> octave = two_words(kLog10Of2[precision]);
  const Val rest = scaled_log(log, two_words(kLog10OfE[precision]), log.exponent * octave.low);
  return fma(log.exponent, octave.high, rest);
}

Val log1p(Val x, Precision precision) {
  const Val sum = x + 1;
  const Series log = series(sum, precision);
  // What rounding took from the sum, times the logarithm's slope. It is NaN if the sum is 0 or infinite.
  const Val lost = (x - (sum - 1)) / sum;
  const Val rest = multiply_add(log.square, log.curve, select(eq(lost, lost), lost, 0));
  return with_sign(fma(log.exponent, ln2, log.f + rest), x);
}

Val logaddexp(Val x, Val y, Precision precision) {
  // Where the terms cancel, 16-bit results need every bit too.
  if (precision == Precision::Narrow) precision = Precision::Single;
  const Val gap = select(eq(x, y), 0, abs(x - y));  // Equal infinities have no difference.
  return max(x, y) + log1p(exp(-gap, precision), precision);
}

Val asinh(Val x, Precision precision) {
  const Val size = abs(x);
  const Val root_less_one = size * size / (sqrt(multiply_add(size, size, 1)) + 1);
  return with_sign(log1p_of_nearly_double(size, root_less_one, precision), x);
}

Val acosh(Val x, Precision precision) {
  const Val excess = select(x < 1, kNaN, x - 1);
  return log1p_of_nearly_double(excess, sqrt(multiply_add(excess, excess, excess + excess)), precision);
}

Val atanh(Val x, Precision precision) {
  const Val size = abs(x);
  return with_sign(log1p((size + size) / (1 - size), precision) * 0.5, x);
}

}  // namespace frit::loop::math
