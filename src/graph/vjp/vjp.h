#pragma once

// The gradient of each op. The op table names these.
//
// A rule returns what the cotangent of a node adds to that of one operand. The result has the operand's shape
// and any float dtype, so that sums of 16-bit gradients are rounded only once. It must be linear in the
// cotangent at every step, and the constant zero means that nothing passes.

#include "graph/build/build.h"

namespace frit::graph {

/// One edge of the graph, as a rule sees it.
struct Backward {
  const Node& node;
  Value result;
  Value cotangent;    ///< In the node's dtype, but for a view in whichever it arrived in.
  std::size_t index;  ///< Of the operand.

  [[nodiscard]] Value operand(std::size_t i) const { return {result.graph(), node.operands[i]}; }

  // These are in float32 or wider.

  [[nodiscard]] Value g() const { return widen(cotangent); }
  [[nodiscard]] Value x() const { return widen(operand(index)); }
  /// Of a pair of operands.
  [[nodiscard]] Value other() const { return widen(operand(1 - index)); }
  /// The result before it is rounded to 16 bits.
  [[nodiscard]] Value y() const {
    if (!is_narrow_float(node.dtype)) return result;
    Node wide = node;
    wide.dtype = DType::F32;
    for (NodeId& id : wide.operands) id = widen({result.graph(), id}).id();
    return emit(result.graph(), wide);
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

namespace vjp {

using Rule = Value(const Backward& step);

Rule identity, negative, abs, sqrt, subtract, multiply, divide, remainder, fmod, minimum, maximum;
Rule copysign, nextafter, fma, select;
Rule rsqrt, exp, exp2, expm1, log, log1p, log2, log10, logaddexp, pow, hypot, erf, erfc;
Rule sin, cos, tan, asin, acos, atan, atan2, sinh, cosh, tanh, asinh, acosh, atanh;
Rule sigmoid, silu, gelu, relu, dropout;
Rule broadcast, reshape, permute, slice, pad, concat, gather, matmul, scan, scatter;
Rule sum, prod, extreme, mean, var, stddev, logsumexp, softmax, log_softmax, layer_norm, rms_norm;

}  // namespace vjp
}  // namespace frit::graph
