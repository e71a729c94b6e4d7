#pragma once

// The gradient rule of each op, which the op table names.
//
// Given the cotangent of a node, a rule returns the term that it adds to the cotangent of one operand. The
// term has the operand's shape and any float dtype, so that a sum of 16-bit terms is rounded only once.
// `split_vjp` and higher derivatives need every op that a rule applies to the cotangent to be linear in it. A
// rule returns the constant zero if the operand gets no gradient. reach.h deals with the elements that do not
// reach the result.

#include "graph/build/build.h"
#include "graph/shapes.h"
#include "graph/vjp/reach.h"

namespace frit::graph {

[[nodiscard]] inline const Node& node_of(const Value& x) { return x.graph().body()[x.id()]; }
/// The axes along which `x` repeats its operand, if it is a Broadcast.
[[nodiscard]] Axes stretched_axes(const Value& x);

/// The cotangent of a product of operands of `dtype`, as it was before it was widened from that, if it was.
[[nodiscard]] Value narrowed_to(const Value& cotangent, DType dtype);

/// What a rule is given: a node, its cotangent, and which operand's gradient is wanted.
struct Backward {
  const Node& node;
  Value result;
  Value cotangent;    ///< In the node's dtype. That of a view may be wider, as it is not rounded yet.
  std::size_t index;  ///< Of the operand.
  Reach reach;        ///< Of the node. The cotangent is zero outside it.

  [[nodiscard]] Value operand(std::size_t i) const { return {result.graph(), node.operands[i]}; }

  // The cotangent g, the operand x and the result y, all in float32 or wider.

  [[nodiscard]] Value g() const { return widen(cotangent); }
  [[nodiscard]] Value x() const { return widen(operand(index)); }
  /// The operand of a binary op that is not `x`.
  [[nodiscard]] Value other() const { return widen(operand(1 - index)); }
  /// The result before it is rounded to 16 bits.
  [[nodiscard]] Value y() const {
    if (!is_narrow_float(node.dtype)) return result;
    Node wide = node;
    wide.dtype = DType::F32;
    for (NodeId& id : wide.operands) id = widen({result.graph(), id}).id();
    return emit(result.graph(), wide);
  }

  /// A value with the shape of a reduction's result, reshaped to broadcast against its operand.
  [[nodiscard]] Value kept(const Value& reduced) const {
    return reshape(reduced, reduced_shape(operand(0).lengths(), node.ints, true));
  }
  /// Where a minimum or a maximum takes the other operand.
  [[nodiscard]] Value loses() const {
    return node.op == Op::Minimum ? greater(x(), other()) : less(x(), other());
  }
  /// The elements that attain an extreme. NaNs beat every number.
  [[nodiscard]] static Value attains(const Value& x, const Value& extreme) {
    return bitwise_or(equal(x, extreme), isnan(x));
  }

  /// `value` where `condition` holds, and otherwise zero even if `value` is NaN.
  [[nodiscard]] static Value only(const Value& condition, const Value& value) {
    return where(condition, value, full_like(value, 0));
  }
  /// `value` with its zeros replaced, so that a quotient that is then discarded has finite derivatives.
  [[nodiscard]] static Value nonzero(const Value& value) {
    return where(equal(value, full_like(value, 0)), full_like(value, 1), value);
  }
};

// Formulas over the values that a forward computation saved, for the rules and for PyTorch's backward ops.
// `g` is the cotangent, and the operands are all float32 or all float64.

[[nodiscard]] Value softmax_gradient(const Value& g, const Value& probabilities, const Axes& axes);
[[nodiscard]] Value log_softmax_gradient(const Value& g, const Value& probabilities, const Axes& axes);
/// For `normalised = (x - mean(x)) * scale`, or `x * scale` unless `centred`, where `scale` is the rsqrt of
/// the mean square. A weight that is constant along `axes` may be multiplied into `scale` instead of `g`.
[[nodiscard]] Value norm_gradient(const Value& g, const Value& normalised, const Value& scale,
                                  const Axes& axes, bool centred);

namespace vjp {

using Rule = Value(const Backward& step);

Rule identity, negative, abs, sqrt, subtract, multiply, divide, remainder, fmod, minimum, maximum;
Rule copysign, nextafter, fma, select;
Rule rsqrt, exp, exp2, expm1, log, log1p, log2, log10, logaddexp, pow, hypot, erf, erfc;
Rule sin, cos, tan, asin, acos, atan, atan2, sinh, cosh, tanh, asinh, acosh, atanh;
Rule sigmoid, silu, gelu, relu, dropout;
Rule broadcast, reshape, permute, slice, pad, concat, gather, matmul, scan, scatter, stand_in;
Rule window, convolution, pool;
Rule sum, prod, extreme, mean, var, stddev, logsumexp, softmax, log_softmax, layer_norm, rms_norm;

}  // namespace vjp
}  // namespace frit::graph
