#include <numbers>

#include "graph/build/gates.h"
#include "graph/vjp/vjp.h"

namespace frit::graph {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::ln10;
using std::numbers::ln2;

Value nothing(const Backward& step) { return full_like(step.cotangent, 0); }

/// Equal operands get half each.
Value share(const Backward& step) {
  const Value g = step.g();
  return where(step.loses(), full_like(g, 0), where(equal(step.x(), step.other()), g * 0.5, g));
}

/// 1 - x^2, without cancellation near 1.
Value complement(const Value& x) { return (1 - x) * (1 + x); }

Value power_slope(const Value& base, const Value& exponent) {
  if (const std::optional<Scalar> known = constant_value(exponent); known && known->to_double() != 0) {
    // A constant lets `pow` choose a cheaper form.
    return exponent * pow(base, full_like(base, known->to_double() - 1));
  }
  // x^0 is flat even where x^-1 is not finite.
  const Value flat =
      bitwise_and(equal(exponent, full_like(exponent, 0)), bitwise_invert(isfinite(reciprocal(base))));
  return exponent * pow(where(flat, full_like(base, 1), base), exponent - 1);
}

/// Keeps both infinities from giving inf * 0.
Value bounded(const Value& x) { return minimum(bounded_below(x), full_like(x, kSaturated)); }

/// The slope of x * sigmoid(gate), where `rate` is x times the slope of the gate.
Value gated_slope(const Value& gate, const Value& rate) {
  const Value open = sigmoid(gate);
  return open * multiply_add(rate, 1 - open, full_like(open, 1));
}

}  // namespace

Value vjp::identity(const Backward& step) { return step.cotangent; }
Value vjp::negative(const Backward& step) { return -step.cotangent; }
Value vjp::abs(const Backward& step) { return step.g() * sign(step.x()); }
Value vjp::sqrt(const Backward& step) { return step.g() * 0.5 / step.y(); }
Value vjp::subtract(const Backward& step) { return step.index == 0 ? step.cotangent : -step.cotangent; }
Value vjp::multiply(const Backward& step) { return step.g() * step.other(); }

Value vjp::divide(const Backward& step) {
  const Value quotient = step.g() / widen(step.operand(1));
  return step.index == 0 ? quotient : -quotient * step.y();
}

Value vjp::remainder(const Backward& step) {
  return step.index == 0 ? step.cotangent : -step.g() * floor_divide(step.other(), step.x());
}

Value vjp::fmod(const Backward& step) {
  return step.index == 0 ? step.cotangent : step.g() * round((step.y() - step.other()) / step.x());
}

Value vjp::minimum(const Backward& step) { return share(step); }
Value vjp::maximum(const Backward& step) { return share(step); }

Value vjp::copysign(const Backward& step) {
  return step.index == 0 ? step.g() * (sign(step.x()) * sign(step.y())) : nothing(step);
}

Value vjp::nextafter(const Backward& step) { return step.index == 0 ? step.cotangent : nothing(step); }
Value vjp::fma(const Backward& step) { return step.index == 2 ? step.cotangent : vjp::multiply(step); }

Value vjp::select(const Backward& step) {
  return step.index == 1 ? where(step.operand(0), step.cotangent, nothing(step))
                         : where(step.operand(0), nothing(step), step.cotangent);
}

Value vjp::rsqrt(const Backward& step) { return step.g() * (step.y() * -0.5 / step.x()); }
Value vjp::exp(const Backward& step) { return step.g() * step.y(); }
Value vjp::exp2(const Backward& step) { return step.g() * (step.y() * ln2); }
Value vjp::expm1(const Backward& step) { return step.g() * frit::exp(step.x()); }
Value vjp::log(const Backward& step) { return step.g() / step.x(); }
Value vjp::log1p(const Backward& step) { return step.g() / (step.x() + 1); }
Value vjp::log2(const Backward& step) { return step.g() * (1 / ln2) / step.x(); }
Value vjp::log10(const Backward& step) { return step.g() * (1 / ln10) / step.x(); }

Value vjp::logaddexp(const Backward& step) {
  const Value x = step.x();
  const Value equal_infinities = bitwise_and(isinf(x), equal(x, step.other()));
  return step.g() * frit::sigmoid(where(equal_infinities, full_like(x, 0), x - step.other()));
}

Value vjp::pow(const Backward& step) {
  if (step.index == 0) return step.g() * power_slope(step.x(), step.other());
  return step.g() * (step.y() * frit::log(Backward::nonzero(step.other())));
}

Value vjp::hypot(const Backward& step) { return step.g() * (step.x() / Backward::nonzero(step.y())); }
Value vjp::erf(const Backward& step) { return step.g() * (frit::exp(-square(step.x())) * (2 * inv_sqrtpi)); }
Value vjp::erfc(const Backward& step) { return -vjp::erf(step); }

Value vjp::sin(const Backward& step) { return step.g() * frit::cos(step.x()); }
Value vjp::cos(const Backward& step) { return step.g() * -frit::sin(step.x()); }
Value vjp::tan(const Backward& step) { return step.g() * (square(step.y()) + 1); }
Value vjp::asin(const Backward& step) { return step.g() * frit::rsqrt(complement(step.x())); }
Value vjp::acos(const Backward& step) { return -vjp::asin(step); }
Value vjp::atan(const Backward& step) { return step.g() / (square(step.x()) + 1); }

Value vjp::atan2(const Backward& step) {
  const Value radius = Backward::nonzero(frit::hypot(widen(step.operand(0)), widen(step.operand(1))));
  const Value slope = step.other() / radius / radius;
  return step.g() * (step.index == 0 ? slope : -slope);
}

Value vjp::sinh(const Backward& step) { return step.g() * frit::cosh(step.x()); }
Value vjp::cosh(const Backward& step) { return step.g() * frit::sinh(step.x()); }
Value vjp::tanh(const Backward& step) { return step.g() * complement(step.y()); }
Value vjp::asinh(const Backward& step) { return step.g() / frit::hypot(step.x(), full_like(step.x(), 1)); }
Value vjp::acosh(const Backward& step) {
  return step.g() * (frit::rsqrt(step.x() - 1) * frit::rsqrt(step.x() + 1));
}
Value vjp::atanh(const Backward& step) { return step.g() / complement(step.x()); }

Value vjp::sigmoid(const Backward& step) {
  const Value y = step.y();
  return step.g() * (y * (1 - y));
}

Value vjp::silu(const Backward& step) { return step.g() * gated_slope(step.x(), bounded(step.x())); }

Value vjp::gelu(const Backward& step) {
  const Value low = bounded_below(step.x());
  const Value x = bounded(step.x());
  if (step.node.ints[0] != 0) {
    const Value rate = x * frit::fma(square(x), full_like(x, 3 * kGeluCubic), full_like(x, kGeluLinear));
    return step.g() * gated_slope(gelu_gate(low), rate);
  }
  const Value density = frit::exp(square(x) * -0.5) * (inv_sqrtpi / std::numbers::sqrt2);
  return step.g() * frit::fma(x, density, twice_normal_cdf(low) * 0.5);
}

// The result is tested and not the operand, because the next layer's gradient needs the result anyway.
Value vjp::relu(const Backward& step) {
  return Backward::only(not_equal(step.result, full_like(step.result, 0)), step.cotangent);
}

// The same key draws the same mask, so none is kept.
Value vjp::dropout(const Backward& step) {
  const Value g = step.g();
  return emit(Op::Dropout, g.dtype(), g.lengths(), {g, step.operand(1)}, {}, step.node.scalar);
}

}  // namespace frit::graph
