#include <array>
#include <numbers>
#include <string>
#include <vector>

#include "loop/math/coefficients.h"
#include "loop/math/functions.h"

namespace frit::loop::math {
namespace {

using std::numbers::pi;

/// |x| = n pi/2 + r. The builder shares all of it between a sine and a cosine of one angle.
struct Quadrant {
  Val n;  ///< In the low bits.
  Val is_odd;
  Val sin_r;
  Val cos_r;
};

/// A finite float32 of at least 2^20, in quarter turns modulo 4, with 62 bits after the point. This is Payne
/// and Hanek's reduction: the bits of 2 / pi that come before the 96 used here only add whole turns.
Val quarter_turns(Val size) {
  const std::vector<Scalar> two_over_pi{0,
                                        std::uint64_t{0xa2f9836e},
                                        0x4e441529,
                                        std::uint64_t{0xfc2757d1},
                                        std::uint64_t{0xf534ddc0},
                                        std::uint64_t{0xdb629599},
                                        0x3c439041,
                                        std::uint64_t{0xfe5163ab}};
  const Val mantissa = convert((as_bits(size) & 0x7fffff) | 0x800000, DType::U64);
  const Val first_bit = (as_bits(size) >> 23) - 120;
  const Val shift = convert(first_bit & 31, DType::U64);
  const auto word = [&](int i) {
    return convert(lookup(DType::U32, two_over_pi, (first_bit >> 5) + i), DType::U64);
  };
  const auto product = [&](int i) { return mantissa * ((((word(i) << 32) | word(i + 1)) << shift) >> 32); };
  const Val high = product(0) << 32;
  const Val middle = product(1);
  return high + middle + (product(2) >> 32);
}

Quadrant quadrant(Val x, Precision precision) {
  Builder& builder = x.builder();
  Integer n = nearest(abs(x), 2 / pi);
  Val r = abs(x);
  for (const double word : kHalfPi[precision]) r = fma(n.value, -word, r);
  if (!builder.target().has_c_library) {
    const Val is_huge = (abs(x) > kTrigLimit[precision]) & (abs(x) < kInfinity);
    const std::array reduced{builder.variable(n.bits), builder.variable(r)};
    const auto reduce_exactly = [&] {
      const Val turns = quarter_turns(abs(x));
      const Val whole = (turns + (std::uint64_t{1} << 61)) >> 62;
      // What is left is the sum of two floats, and so is a quarter turn.
      const Val left = bitcast(turns - (whole << 62), DType::I64);
      const Val high = convert(left, DType::F32);
      const Val low = convert(left - convert(high, DType::I64), DType::F32);
      const Sum<double> turn = two_words(kHalfPi[precision]);
      const Val rest = fma(high, turn.high, low * turn.high + high * turn.low) * 0x1p-62;
      builder.assign(reduced[0], select(is_huge, convert(whole, DType::U32), n.bits));
      builder.assign(reduced[1], select(is_huge, rest, r));
    };
    builder.when(any(is_huge), reduce_exactly, kUnlikely);
    n.bits = builder.read(reduced[0]);
    r = builder.read(reduced[1]);
  }
  const Val square = r * r;
  return {.n = n.bits,
          .is_odd = ne(n.bits & 1, 0),
          .sin_r = odd_series(r, square, kSin[precision]),
          .cos_r = multiply_add(square, polynomial(square, kCos[precision]), 1)};
}

/// Moves bit `bit` of an integer to where a float's sign is.
Val as_sign(Val bits, int bit) { return bits << (width_of(bits.dtype()) - 1 - bit); }

/// Leaves angles too large for `quadrant` to the C library's function `name`.
Val unless_huge(Val usual, Val x, const std::string& name, Precision precision) {
  if (!x.builder().target().has_c_library) return usual;
  return unless_rare(usual, abs(x) > kTrigLimit[precision],
                     [&] { return call(x.dtype() == DType::F32 ? name + "f" : name, x); });
}

/// asin(|x|) up to 1/2, and beyond that, where the slope grows without bound, acos(|x|) / 2.
struct Arc {
  Val is_steep;
  Val angle;
};

Arc arc(Val x, Precision precision) {
  const Val size = abs(x);
  const Val is_steep = size > 0.5;
  const Val square = select(is_steep, multiply_add(size, -0.5, 0.5), size * size);
  const Val sine = select(is_steep, sqrt(square), size);
  return {.is_steep = is_steep, .angle = odd_series(sine, square, kAsin[precision])};
}

/// The angle of the point (run, rise), neither of them negative.
Val first_quadrant_angle(Val rise, Val run, Precision precision) {
  const Val is_steep = rise > run;
  const Val slope = select(is_steep, run, rise) / select(is_steep, rise, run);
  const Val angle = odd_series(slope, slope * slope, kAtan[precision]);
  // Equal sides give pi / 4 directly, since for two infinities the slope is NaN.
  return select(eq(rise, run), pi / 4, select(is_steep, pi / 2 - angle, angle));
}

}  // namespace

Val sin(Val x, Precision precision) {
  const Quadrant q = quadrant(x, precision);
  const Val sine = flip_sign(select(q.is_odd, q.cos_r, q.sin_r), as_sign(q.n, 1) ^ as_bits(x));
  return unless_huge(sine, x, "sin", precision);
}

Val cos(Val x, Precision precision) {
  const Quadrant q = quadrant(x, precision);
  const Val cosine = flip_sign(select(q.is_odd, q.sin_r, q.cos_r), as_sign(q.n + 1, 1));
  return unless_huge(cosine, x, "cos", precision);
}

Val tan(Val x, Precision precision) {
  const Quadrant q = quadrant(x, precision);
  const Val ratio = select(q.is_odd, q.cos_r, q.sin_r) / select(q.is_odd, q.sin_r, q.cos_r);
  return unless_huge(flip_sign(ratio, as_sign(q.n, 0) ^ as_bits(x)), x, "tan", precision);
}

Val asin(Val x, Precision precision) {
  const auto [is_steep, angle] = arc(x, precision);
  return with_sign(select(is_steep, multiply_add(angle, -2, pi / 2), angle), x);
}

Val acos(Val x, Precision precision) {
  const auto [is_steep, angle] = arc(x, precision);
  const Val steep = select(x < 0, multiply_add(angle, -2, pi), angle + angle);
  return select(is_steep, steep, pi / 2 - with_sign(angle, x));
}

Val atan(Val x, Precision precision) {
  return with_sign(first_quadrant_angle(abs(x), number(x, 1), precision), x);
}

Val atan2(Val y, Val x, Precision precision) {
  const Val run = select(eq(x, 0) & eq(y, 0), 1, abs(x));  // The origin counts as on the x axis.
  const Val angle = first_quadrant_angle(abs(y), run, precision);
  return with_sign(select(has_sign_bit(x), pi - angle, angle), y);
}

}  // namespace frit::loop::math
