#include "loop/ops/elementwise.h"

#include <algorithm>
#include <cmath>

#include "loop/bits.h"
#include "loop/math/math.h"
#include "loop/ops/cast.h"
#include "loop/ops/division.h"
#include "support/check.h"

namespace frit::loop {
namespace {

using graph::Op;

bool is_known_number(Val value) {
  const auto known = value.constant();
  return known && !std::isnan(known->to_double());
}

/// The Min and Max instructions give their second operand for a NaN and for two zeros.
Val extremum_with_constant(bool greatest, Val x, Val bound) {
  const Val result = greatest ? max(bound, x) : min(bound, x);
  const Scalar known = bound.constant().value_or(Scalar{});
  if (known.to_double() != 0 || std::signbit(known.to_double()) == greatest) return result;
  return greatest ? abs(result) : -abs(result);
}

/// Propagates NaN and puts -0 before +0.
Val float_extremum(bool greatest, Val a, Val b) {
  if (a.builder().target().has_extremum && a.dtype() == DType::F32)
    return call(greatest ? "maximum" : "minimum", a, b);
  if (is_known_number(b)) return extremum_with_constant(greatest, a, b);
  if (is_known_number(a)) return extremum_with_constant(greatest, b, a);
  // The two orders agree, unless they give zeros of both signs or one gives a NaN. Joining their bits by OR
  // then gives -0, or a NaN.
  const DType dtype = a.dtype();
  const Val one = as_bits(greatest ? max(a, b) : min(a, b));
  const Val other = as_bits(greatest ? max(b, a) : min(b, a));
  const Val either = one | other;
  if (!greatest) return bitcast(either, dtype);
  // It remains to clear the sign of such a zero. With ternary logic that takes one instruction.
  if (a.builder().target().has_ternary_logic && either.lanes() > 1) {
    return bitcast((either & ~top_bit(dtype)) | (one & other), dtype);
  }
  return bitcast(either, dtype) - bitcast(one ^ other, dtype);
}

Val extremum(bool greatest, Val a, Val b) {
  if (a.dtype() == DType::Bool) return greatest ? a | b : a & b;
  if (is_float(a.dtype())) return float_extremum(greatest, a, b);
  return greatest ? max(a, b) : min(a, b);
}

Val sign(Val x) {
  if (is_integer(x.dtype())) return min(is_signed_int(x.dtype()) ? max(x, -1) : x, 1);
  return select(abs(x) > 0, with_sign_of(x.builder().constant(x.dtype(), 1), x), abs(x));
}

Val reinterpret(Val value, DType from, DType to) {
  return from_memory(bitcast(to_memory(value, from), memory_dtype(to)), to);
}

Val next_after(Val from, Val toward, DType dtype) {
  const DType pattern = unsigned_dtype(dtype);
  const Val bits = reinterpret(from, dtype, pattern);
  const Val rises = from < toward;
  const Val stepped = select(rises ^ (from < 0), bits + 1, bits - 1);
  const Val least = select(rises, from.builder().constant(pattern, 1), top_bit(dtype) + 1);
  const Val moved = reinterpret(select(eq(from, 0), least, stepped), pattern, dtype);
  return select(rises | (from > toward), moved, select(eq(from, from), toward, from));
}

/// A count out of range shifts every bit out. Negative counts are large when seen as unsigned.
Val shift(bool left, Val x, Val count) {
  const int last = width_of(x.dtype()) - 1;
  if (!left && is_signed_int(x.dtype())) return x >> bitcast(min(as_bits(count), last), x.dtype());
  return select(as_bits(count) <= last, left ? x << (count & last) : x >> (count & last), 0);
}

Val constant_power(Val base, std::uint64_t exponent) {
  Val power = base.builder().constant(base.dtype(), 1);
  for (; exponent != 0; exponent >>= 1U, base = base * base) {
    if ((exponent & 1U) != 0) power = power * base;
  }
  return power;
}

/// Squares and multiplies, a few bits at a time while any lane has bits left.
Val variable_power(Val base, Val exponent) {
  constexpr int kBitsATrip = 4;
  Builder& builder = base.builder();
  const int lanes = std::max(base.lanes(), exponent.lanes());
  const Val power = builder.variable(builder.constant(base.dtype(), 1, lanes));
  const Val square = builder.variable(base);
  const Val rest = builder.variable(as_bits(exponent));
  builder.loop(builder.index(0), builder.index(width_of(base.dtype())), kBitsATrip, [&](Val /*bit*/) {
    const Val bits = builder.read(rest);
    builder.when(any(ne(bits, 0)), [&] {
      Val product = builder.read(power);
      Val factor = builder.read(square);
      for (int i = 0; i < kBitsATrip; ++i, factor = factor * factor) {
        product = select(eq(bits & (1 << i), 0), product, product * factor);
      }
      builder.assign(power, product);
      builder.assign(square, factor);
      builder.assign(rest, bits >> kBitsATrip);
    });
  });
  return builder.read(power);
}

Val integer_power(Val base, Val exponent) {
  if (is_signed_int(base.dtype())) {
    // Only 1 and -1 have integer reciprocals, and their powers follow the exponent's parity.
    const Val negative = exponent < 0;
    const Val is_unit = eq(abs(base), 1);
    const Val natural = as_bits(select(negative, exponent & 1, exponent));
    return select(negative & ~is_unit, 0, bitcast(integer_power(as_bits(base), natural), base.dtype()));
  }
  const auto known = exponent.constant();
  return known ? constant_power(base, known->bits()) : variable_power(base, exponent);
}

}  // namespace

Val literal(Builder& builder, Scalar value) { return builder.constant(register_dtype(value.dtype()), value); }

Val apply(Op op, DType result, DType operand, std::span<const Val> operands) {
  const graph::OpInfo& info = graph::info(op);
  check(info.kind == graph::OpKind::Elementwise && std::ssize(operands) == info.arity,
        "apply needs an elementwise op and its operands");
  check(operands.back().dtype() == register_dtype(operand), "an operand is not in its register form");
  const Val a = operands.front();
  const Val b = operands.back();
  const bool logical = operand == DType::Bool;
  const auto rounded = [&](Val value) { return round_arithmetic(value, result); };

  switch (op) {
    case Op::Copy: return a;
    case Op::Cast: return cast(a, operand, result);
    case Op::Bitcast: return reinterpret(a, operand, result);
    case Op::Neg: return -a;
    case Op::Abs: return abs(a);
    case Op::Sign: return sign(a);
    case Op::Sqrt: return rounded(sqrt(a));
    case Op::Floor: return floor(a);
    case Op::Ceil: return ceil(a);
    case Op::Trunc: return trunc(a);
    case Op::Round: return round_even(a);
    case Op::Add: return logical ? a | b : rounded(a + b);
    case Op::Sub: return rounded(a - b);
    case Op::Mul: return logical ? a & b : rounded(a * b);
    case Op::Div: return rounded(a / b);
    case Op::FloorDiv: return rounded(floor_division(a, b).quotient);
    case Op::Remainder: return rounded(floor_division(a, b).remainder);
    case Op::Fmod: return truncated_remainder(a, b);
    case Op::Minimum:
    case Op::Maximum: return extremum(op == Op::Maximum, a, b);
    case Op::CopySign: return with_sign_of(abs(a), b);
    case Op::NextAfter: return next_after(a, b, result);
    case Op::Fma: return fma(a, operands[1], b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Not: return ~a;
    case Op::Shl:
    case Op::Shr: return shift(op == Op::Shl, a, b);
    case Op::SignBit: return has_sign_bit(a);
    case Op::Eq: return logical ? ~(a ^ b) : eq(a, b);
    case Op::Ne: return logical ? a ^ b : ne(a, b);
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    case Op::Select: return select(a, operands[1], b);
    default: break;
  }
  if (is_integer(result)) return integer_power(a, b);
  return cast(math_function(op, result, operands), register_dtype(result), result);
}

}  // namespace frit::loop
