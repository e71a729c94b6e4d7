#include <algorithm>
#include <cmath>
#include <utility>

#include "frit/error.h"
#include "graph/build/build.h"
#include "graph/validate.h"
#include "support/check.h"
#include "support/format.h"

namespace frit {
namespace {

using graph::Op;

Value emit_elementwise(Op op, DType dtype, const std::vector<Value>& operands) {
  return emit(op, dtype, operands[0].lengths(), operands);
}

/// Checks that the operands have one dtype, and broadcasts them.
std::vector<Value> unify(std::string_view name, std::vector<Value> operands) {
  for (const Value& operand : operands) graph::check_alike(name, operands[0], operand);
  return graph::broadcast_together(name, std::move(operands));
}

/// `op` on operands of one dtype, which is the result's too.
Value apply(Op op, std::initializer_list<Value> operands) {
  const std::vector<Value> unified = unify(info(op).name, operands);
  graph::check_dtype(info(op).name, unified[0].dtype(), info(op).accepts);
  return emit_elementwise(op, unified[0].dtype(), unified);
}

/// `op`, which on bools is the same as `logical`.
Value apply_or_logical(Op op, Op logical, const Value& a, const Value& b) {
  return emit_elementwise(a.dtype() == DType::Bool ? logical : op, a.dtype(), unify(info(op).name, {a, b}));
}

Value compare(std::string_view name, Op op, const Value& a, const Value& b, bool swapped = false) {
  std::vector<Value> x = unify(name, {a, b});
  if (swapped) std::swap(x[0], x[1]);
  if (accepts(op, a.dtype())) return emit_elementwise(op, DType::Bool, x);
  return apply(op == Op::Lt ? Op::And : Op::Or, {bitwise_invert(x[0]), x[1]});  // The order of bools.
}

Value round_floats(Op op, const Value& x) { return is_float(x.dtype()) ? apply(op, {x}) : x; }

Value answer_like(const Value& x, bool answer) { return full(x.graph(), x.lengths(), answer, DType::Bool); }

/// A float is rounded to the dtype of `like`, but an integer dtype has to hold the number exactly.
Value number_like(Op op, const Value& like, Scalar number) {
  if (!is_float(like.dtype()) && number.cast(like.dtype()).to_double() != number.to_double()) {
    throw ValueError(text("{}: the number {} does not fit {}; use astype on the other operand", info(op).name,
                          to_string(number), name_of(like.dtype())));
  }
  return full_like(like, number);
}

Value cube(const Value& x) {
  const Value base = graph::widen(x);
  Value squared = square(base);
  if (x.dtype() == DType::F32) {
    // The square of the largest float32 with a finite cube rounds up, far enough for the product to overflow.
    constexpr float kRoundedUp = 0x1.428a30p85F;
    const Value lower =
        squared - (kRoundedUp - std::nextafter(kRoundedUp, 0.0F));  // A constant has no slope.
    squared = where(equal(squared, full_like(x, kRoundedUp)), lower, squared);
  }
  return astype(squared * base, x.dtype());
}

/// `x` to a power that a few exactly rounded ops reach within 3 ulp, overflowing only where the result does.
std::optional<Value> cheap_power(const Value& x, double exponent) {
  if (exponent == 0) return full_like(x, 1);
  if (exponent == 1) return x;
  if (exponent == 2) return square(x);
  if (exponent == -1) return reciprocal(x);
  if (exponent == 3) return cube(x);
  if (exponent == 4) return astype(square(square(graph::widen(x))), x.dtype());
  if (exponent == -2) return astype(square(reciprocal(graph::widen(x))), x.dtype());
  if (std::fabs(exponent) == 0.5) {
    // Unlike a square root, pow ignores the signs of -0 and -inf.
    const Value base = where(equal(x, full_like(x, -INFINITY)), full_like(x, INFINITY), x + 0);
    return exponent > 0 ? sqrt(base) : rsqrt(base);
  }
  return std::nullopt;
}

}  // namespace

Value graph::apply_named(std::string_view name, std::initializer_list<Value> operands) {
  const auto row = std::ranges::find(op_table(), name, &OpInfo::name);
  check(row != op_table().end() && row->arity == std::ssize(operands), "no op has that name and arity");
  return apply(row->op, operands);
}

Value astype(const Value& x, DType dtype) {
  return x.dtype() == dtype ? x : emit_elementwise(Op::Cast, dtype, {x});
}

Value bitcast(const Value& x, DType dtype) {
  if (size_of(x.dtype()) != size_of(dtype)) {
    throw TypeError(text("bitcast: {} and {} differ in size; use astype to convert the values",
                         name_of(x.dtype()), name_of(dtype)));
  }
  // A bool is always 0 or 1, so any other byte has to become true.
  if (x.dtype() == dtype || x.dtype() == DType::Bool || dtype == DType::Bool) return astype(x, dtype);
  return emit_elementwise(Op::Bitcast, dtype, {x});
}

Value abs(const Value& x) {
  return x.dtype() == DType::Bool || is_unsigned_int(x.dtype()) ? x : apply(Op::Abs, {x});
}
Value negative(const Value& x) { return apply(Op::Neg, {x}); }
Value sign(const Value& x) { return apply(Op::Sign, {x}); }
Value square(const Value& x) { return multiply(x, x); }

Value reciprocal(const Value& x) {
  graph::check_dtype("reciprocal", x.dtype(), info(Op::Pow).accepts);
  const Value one = full_like(x, 1);
  if (is_float(x.dtype())) return divide(one, x);
  return where(equal(abs(x), one), x, full_like(x, 0));
}

Value sqrt(const Value& x) { return apply(Op::Sqrt, {x}); }
Value rsqrt(const Value& x) { return apply(Op::Rsqrt, {x}); }
Value floor(const Value& x) { return round_floats(Op::Floor, x); }
Value ceil(const Value& x) { return round_floats(Op::Ceil, x); }
Value trunc(const Value& x) { return round_floats(Op::Trunc, x); }
Value round(const Value& x) { return round_floats(Op::Round, x); }

Value add(const Value& a, const Value& b) { return apply_or_logical(Op::Add, Op::Or, a, b); }
Value subtract(const Value& a, const Value& b) { return apply(Op::Sub, {a, b}); }
Value multiply(const Value& a, const Value& b) { return apply_or_logical(Op::Mul, Op::And, a, b); }
Value divide(const Value& a, const Value& b) { return apply(Op::Div, {a, b}); }
Value floor_divide(const Value& a, const Value& b) { return apply(Op::FloorDiv, {a, b}); }
Value remainder(const Value& a, const Value& b) { return apply(Op::Remainder, {a, b}); }
Value fmod(const Value& a, const Value& b) { return apply(Op::Fmod, {a, b}); }

Value pow(const Value& a, const Value& b) {
  const std::vector<Value> x = unify("pow", {a, b});
  graph::check_dtype("pow", a.dtype(), info(Op::Pow).accepts);
  const std::optional<Scalar> exponent = graph::constant_value(b);
  if (exponent && num_elements(x[0].lengths()) > 0) {
    if (is_integer(a.dtype()) && exponent->to_double() < 0) {
      throw ValueError(
          text("pow: integers to negative integer powers are not allowed, and the exponent is {}; use astype "
               "to get floats",
               to_string(*exponent)));
    }
    if (const std::optional<Value> power = cheap_power(x[0], exponent->to_double())) return *power;
  }
  return emit_elementwise(Op::Pow, a.dtype(), x);
}

Value minimum(const Value& a, const Value& b) { return apply_or_logical(Op::Minimum, Op::And, a, b); }
Value maximum(const Value& a, const Value& b) { return apply_or_logical(Op::Maximum, Op::Or, a, b); }

Value clip(const Value& x, const Value& low, const Value& high) {
  const std::vector<Value> unified = unify("clip", {x, low, high});
  return minimum(maximum(unified[0], unified[1]), unified[2]);
}

Value copysign(const Value& a, const Value& b) { return apply(Op::CopySign, {a, b}); }
Value nextafter(const Value& a, const Value& b) { return apply(Op::NextAfter, {a, b}); }
Value fma(const Value& a, const Value& b, const Value& c) { return apply(Op::Fma, {a, b, c}); }
Value graph::multiply_add(const Value& a, const Value& b, const Value& c) {
  const std::vector<Value> operands = unify(info(Op::Fma).name, {a, b, c});
  return emit(Op::Fma, a.dtype(), operands[0].lengths(), operands, {}, true);
}

Value exp(const Value& x) { return apply(Op::Exp, {x}); }
Value exp2(const Value& x) { return apply(Op::Exp2, {x}); }
Value expm1(const Value& x) { return apply(Op::Expm1, {x}); }
Value log(const Value& x) { return apply(Op::Log, {x}); }
Value log1p(const Value& x) { return apply(Op::Log1p, {x}); }
Value log2(const Value& x) { return apply(Op::Log2, {x}); }
Value log10(const Value& x) { return apply(Op::Log10, {x}); }
Value logaddexp(const Value& a, const Value& b) { return apply(Op::LogAddExp, {a, b}); }
Value sin(const Value& x) { return apply(Op::Sin, {x}); }
Value cos(const Value& x) { return apply(Op::Cos, {x}); }
Value tan(const Value& x) { return apply(Op::Tan, {x}); }
Value asin(const Value& x) { return apply(Op::Asin, {x}); }
Value acos(const Value& x) { return apply(Op::Acos, {x}); }
Value atan(const Value& x) { return apply(Op::Atan, {x}); }
Value atan2(const Value& y, const Value& x) { return apply(Op::Atan2, {y, x}); }
Value sinh(const Value& x) { return apply(Op::Sinh, {x}); }
Value cosh(const Value& x) { return apply(Op::Cosh, {x}); }
Value tanh(const Value& x) { return apply(Op::Tanh, {x}); }
Value asinh(const Value& x) { return apply(Op::Asinh, {x}); }
Value acosh(const Value& x) { return apply(Op::Acosh, {x}); }
Value atanh(const Value& x) { return apply(Op::Atanh, {x}); }
Value hypot(const Value& a, const Value& b) { return apply(Op::Hypot, {a, b}); }
Value erf(const Value& x) { return apply(Op::Erf, {x}); }
Value erfc(const Value& x) { return apply(Op::Erfc, {x}); }

Value bitwise_and(const Value& a, const Value& b) { return apply(Op::And, {a, b}); }
Value bitwise_or(const Value& a, const Value& b) { return apply(Op::Or, {a, b}); }
Value bitwise_xor(const Value& a, const Value& b) { return apply(Op::Xor, {a, b}); }
Value bitwise_invert(const Value& x) { return apply(Op::Not, {x}); }
Value bitwise_left_shift(const Value& a, const Value& b) { return apply(Op::Shl, {a, b}); }
Value bitwise_right_shift(const Value& a, const Value& b) { return apply(Op::Shr, {a, b}); }

Value equal(const Value& a, const Value& b) { return compare("equal", Op::Eq, a, b); }
Value not_equal(const Value& a, const Value& b) { return compare("not_equal", Op::Ne, a, b); }
Value less(const Value& a, const Value& b) { return compare("less", Op::Lt, a, b); }
Value less_equal(const Value& a, const Value& b) { return compare("less_equal", Op::Le, a, b); }
Value greater(const Value& a, const Value& b) { return compare("greater", Op::Lt, a, b, /*swapped=*/true); }
Value greater_equal(const Value& a, const Value& b) {
  return compare("greater_equal", Op::Le, a, b, /*swapped=*/true);
}

Value isnan(const Value& x) { return is_float(x.dtype()) ? not_equal(x, x) : answer_like(x, false); }
Value isinf(const Value& x) {
  return is_float(x.dtype()) ? equal(abs(x), full_like(x, INFINITY)) : answer_like(x, false);
}
Value isfinite(const Value& x) {
  return is_float(x.dtype()) ? less(abs(x), full_like(x, INFINITY)) : answer_like(x, true);
}
Value signbit(const Value& x) {
  return is_float(x.dtype()) ? emit_elementwise(Op::SignBit, DType::Bool, {x}) : less(x, full_like(x, 0));
}

Value where(const Value& condition, const Value& a, const Value& b) {
  if (condition.dtype() != DType::Bool) {
    throw TypeError(text("where: the condition is {}; use a comparison or astype to get bool",
                         name_of(condition.dtype())));
  }
  graph::check_alike("where", a, b);
  return emit_elementwise(Op::Select, a.dtype(), graph::broadcast_together("where", {condition, a, b}));
}

Value operator-(const Value& x) { return negative(x); }
Value operator+(const Value& a, const Value& b) { return add(a, b); }
Value operator-(const Value& a, const Value& b) { return subtract(a, b); }
Value operator*(const Value& a, const Value& b) { return multiply(a, b); }
Value operator/(const Value& a, const Value& b) { return divide(a, b); }
Value operator+(const Value& a, Scalar b) { return a + number_like(Op::Add, a, b); }
Value operator-(const Value& a, Scalar b) { return a - number_like(Op::Sub, a, b); }
Value operator*(const Value& a, Scalar b) { return a * number_like(Op::Mul, a, b); }
Value operator/(const Value& a, Scalar b) { return a / number_like(Op::Div, a, b); }
Value operator+(Scalar a, const Value& b) { return number_like(Op::Add, b, a) + b; }
Value operator-(Scalar a, const Value& b) { return number_like(Op::Sub, b, a) - b; }
Value operator*(Scalar a, const Value& b) { return number_like(Op::Mul, b, a) * b; }
Value operator/(Scalar a, const Value& b) { return number_like(Op::Div, b, a) / b; }

}  // namespace frit
