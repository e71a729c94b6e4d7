#include <algorithm>
#include <utility>

#include "frit/error.h"
#include "graph/build/build.h"
#include "graph/validate.h"
#include "support/format.h"

namespace frit {
namespace {

using graph::Op;

/// A composed op whose result has the dtype and shape of its first operand.
Value compose(Op op, const std::vector<Value>& operands, Lengths ints = {}, Scalar scalar = {}) {
  const Value& x = operands[0];
  graph::check_dtype(info(op).name, x.dtype(), info(op).accepts);
  return emit(op, x.dtype(), x.lengths(), operands, std::move(ints), scalar);
}

Value along_axes(Op op, const Value& x, const Axes& axes) {
  return compose(op, {x}, graph::sorted_axes(info(op).name, axes, x.rank()));
}

/// `operands` are x and then its parameters.
Value normalise(Op op, const std::vector<Value>& operands, const Axes& axes, double eps) {
  const std::string_view name = info(op).name;
  for (const Value& operand : operands) graph::check_dtype(name, operand.dtype(), info(op).accepts);
  if (!(eps >= 0)) throw ValueError(text("{}: eps must be zero or more, not {}", name, eps));
  Axes sorted = graph::sorted_axes(name, axes, operands[0].rank());
  const std::vector<Value> stretched = graph::broadcast_together(name, operands);
  for (std::int64_t& axis : sorted) axis += stretched[0].rank() - operands[0].rank();
  return compose(op, stretched, sorted, eps);
}

}  // namespace

Value graph::shifted_exp(const Value& x, const Value& shift) {
  const Value shifted = x - shift;
  return emit(Op::Exp, shifted.dtype(), shifted.lengths(), {shifted}, {}, true);
}

Value graph::per_degree_of_freedom(const Value& x, Length count, double correction) {
  if (!count.varies()) return x / std::max(static_cast<double>(count.sample()) - correction, 0.0);
  const Value freedom = length_like(full(x.graph(), {}, 0, DType::F64), count) - correction;
  return x / astype(maximum(freedom, full_like(freedom, 0)), x.dtype());
}

Value mean(const Value& x, const ReduceAxes& axes, bool keepdims) {
  return graph::reduce(Op::Mean, x, axes, keepdims);
}

Value var(const Value& x, const ReduceAxes& axes, bool keepdims, double correction) {
  return graph::reduce(Op::Var, x, axes, keepdims, correction);
}

Value stddev(const Value& x, const ReduceAxes& axes, bool keepdims, double correction) {
  return graph::reduce(Op::Std, x, axes, keepdims, correction);
}

Value logsumexp(const Value& x, const ReduceAxes& axes, bool keepdims) {
  return graph::reduce(Op::LogSumExp, x, axes, keepdims);
}

Value softmax(const Value& x, const Axes& axes) { return along_axes(Op::Softmax, x, axes); }
Value log_softmax(const Value& x, const Axes& axes) { return along_axes(Op::LogSoftmax, x, axes); }

// A missing parameter is the constant that changes no bit, which `simplify` takes out again.
Value layer_norm(const Value& x, const std::optional<Value>& weight, const std::optional<Value>& bias,
                 const Axes& axes, double eps) {
  return normalise(Op::LayerNorm, {x, weight ? *weight : full_like(x, 1), bias ? *bias : full_like(x, -0.0)},
                   axes, eps);
}

Value rms_norm(const Value& x, const std::optional<Value>& weight, const Axes& axes, double eps) {
  return normalise(Op::RmsNorm, {x, weight ? *weight : full_like(x, 1)}, axes, eps);
}

Value sigmoid(const Value& x) { return compose(Op::Sigmoid, {x}); }
Value silu(const Value& x) { return compose(Op::Silu, {x}); }
Value gelu(const Value& x, bool approximate) { return compose(Op::Gelu, {x}, {approximate ? 1 : 0}); }
Value relu(const Value& x) { return compose(Op::Relu, {x}); }

Value dropout(const Value& x, double rate, const Value& key) {
  graph::check_same_graph("dropout", x.graph(), key);
  graph::check_key("dropout", key);
  if (!(rate >= 0 && rate <= 1))
    throw ValueError(text("dropout: the rate must be between 0 and 1, not {}", rate));
  return compose(Op::Dropout, {x, key}, {}, rate);
}

}  // namespace frit
