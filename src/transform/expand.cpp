#include <algorithm>
#include <cmath>
#include <utility>

#include "frit/error.h"
#include "graph/build/build.h"
#include "graph/build/convolution.h"
#include "graph/build/gates.h"
#include "graph/build/pooling.h"
#include "graph/shapes.h"
#include "graph/vjp/custom.h"
#include "support/check.h"
#include "transform/rewrite.h"
#include "transform/transforms.h"

namespace frit::transform {
namespace {

using graph::Node;
using graph::Op;

/// A composed node as its expansion sees it. The result is rounded to the node's dtype afterwards.
struct Call {
  const Node& node;
  Value x;  ///< The first operand, in float32 or wider.

  [[nodiscard]] Value operand(int index) const { return {x.graph(), node.operands[index]}; }
  /// A weight or a bias, in the dtype of `x`.
  [[nodiscard]] Value parameter(int index) const { return astype(operand(index), x.dtype()); }

  // These keep the reduced axes, so that their results broadcast against `x`.
  [[nodiscard]] Value sum(const Value& value) const { return graph::reduce(Op::Sum, value, node.ints, true); }
  [[nodiscard]] Value max(const Value& value) const { return graph::reduce(Op::Max, value, node.ints, true); }
  [[nodiscard]] Length count() const { return graph::reduced_count(x.lengths(), node.ints); }
};

Value expand_mean(const Call& call) { return call.sum(call.x) / call.count(); }

struct Spread {
  Value deviations;  ///< From the mean.
  Value sum_of_squares;
};

/// The corrected two-pass algorithm: the second pass also measures the rounding error of the first's mean.
Spread spread(const Call& call) {
  const Value rough = call.x - expand_mean(call);
  const Value excess = call.sum(rough);
  const Value squares = call.sum(square(rough));
  const Value error = excess / call.count();
  const Value corrected = fma(-error, excess, squares);
  // When only the rounding of the two sums is left, the row is constant.
  const Value noise = squares * (call.x.dtype() == DType::F64 ? 0x1p-48 : 0x1p-19);
  return {rough - error, where(less(corrected, noise), full_like(corrected, 0), abs(corrected))};
}

Value expand_var(const Call& call) {
  return graph::per_degree_of_freedom(spread(call).sum_of_squares, call.count(),
                                      call.node.scalar.to_double());
}

Value expand_logsumexp(const Call& call) {
  const Value top = call.max(call.x);
  const Value shift = where(isfinite(top), top, full_like(top, 0));  // An infinite one would give inf - inf.
  return log(call.sum(graph::shifted_exp(call.x, shift))) + shift;
}

Value expand_softmax(const Call& call) {
  const Value weights = graph::shifted_exp(call.x, call.max(call.x));
  return weights * reciprocal(call.sum(weights));
}

Value expand_log_softmax(const Call& call) {
  const Value top = call.max(call.x);
  const Value shifted = call.x - top;
  return shifted - log(call.sum(graph::shifted_exp(call.x, top)));
}

Value inverse_root_mean(const Call& call, const Value& sum_of_squares) {
  return rsqrt(sum_of_squares / call.count() + call.node.scalar);
}

Value expand_layer_norm(const Call& call) {
  const auto [deviations, sum_of_squares] = spread(call);
  const Value normalised = deviations * inverse_root_mean(call, sum_of_squares);
  const Value weight = call.parameter(1);
  return graph::multiply_add(normalised, weight, call.parameter(2));
}

Value expand_rms_norm(const Call& call) {
  const Value normalised = call.x * inverse_root_mean(call, call.sum(square(call.x)));
  return normalised * call.parameter(1);
}

/// `value * sigmoid(gate)`. The exponential never overflows, which keeps both tails accurate.
Value gated(const Value& value, const Value& gate) {
  const Value tail = exp(copysign(gate, full_like(gate, -1)));
  const Value closed = less(gate, full_like(gate, 0));
  const Value numerator = where(closed, value * tail, value);
  return numerator / (tail + 1);
}

Value expand_gelu(const Call& call) {
  const Value x = graph::bounded_below(call.x);
  if (call.node.ints[0] != 0) return gated(x, graph::gelu_gate(x));
  const Value twice_cdf = graph::twice_normal_cdf(x);
  return x * 0.5 * twice_cdf;
}

/// Keeps the elements where `random::bernoulli` is true for a float32 chance of 1 - rate.
Value expand_dropout(const Call& call) {
  const double keep = 1 - call.node.scalar.to_double();
  // (word >> 8) * 2^-24 < chance exactly where word < threshold.
  const double threshold = std::ceil(static_cast<float>(keep) * 0x1p24) * 0x1p8;
  if (threshold == 0) return full_like(call.x, 0);
  Value scaled = call.x * (1 / keep);
  if (threshold == 0x1p32) return scaled;
  const Value words = emit(Op::RandomBits, DType::U32, call.x.lengths(), {call.operand(1)}, {0});
  return where(less(words, full_like(words, threshold)), scaled, full_like(scaled, 0));
}

Value expand_node(const Call& call) {
  switch (call.node.op) {
    case Op::Mean: return expand_mean(call);
    case Op::Var: return expand_var(call);
    case Op::Std: return sqrt(expand_var(call));
    case Op::LogSumExp: return expand_logsumexp(call);
    case Op::Softmax: return expand_softmax(call);
    case Op::LogSoftmax: return expand_log_softmax(call);
    case Op::LayerNorm: return expand_layer_norm(call);
    case Op::RmsNorm: return expand_rms_norm(call);
    case Op::Sigmoid: return gated(full_like(call.x, 1), call.x);
    case Op::Silu: return gated(graph::bounded_below(call.x), call.x);
    case Op::Gelu: return expand_gelu(call);
    case Op::Relu: return maximum(call.operand(0), full_like(call.operand(0), 0));
    case Op::Conv:
    case Op::ConvData:
    case Op::ConvFilters: return graph::expand_convolution(call.node, call.operand(0), call.operand(1));
    case Op::MaxPool:
    case Op::SumPool: return graph::expand_pool(call.node, call.operand(0));
    case Op::StandIn:
    case Op::StopGradient: return call.operand(0);
    case Op::Dropout: return expand_dropout(call);
    case Op::Cotangent:
      throw ValueError("custom_vjp: a value that bwd has computed from a cotangent is used outside bwd");
    default: internal_error("a composed op has no expansion");
  }
}

/// Leaves the nodes of custom rules dead.
Graph bypass_rules(const Graph& graph) {
  return rewrite(graph, [](const Graph& result, graph::NodeId /*id*/, Node node) {
    return node.op == Op::Ruled ? node.operands[0] : result.body().add(std::move(node));
  });
}

}  // namespace

Graph expand(const Graph& graph) {
  const Graph plain = graph::has_rule(graph.body()) ? bypass_rules(graph) : graph;
  return rewrite(plain, [](const Graph& result, graph::NodeId /*id*/, Node node) {
    if (info(node.op).kind != graph::OpKind::Composed) return result.body().add(std::move(node));
    const Value wide = expand_node({node, graph::widen({result, node.operands[0]})});
    return astype(reshape(wide, node.shape), node.dtype).id();
  });
}

}  // namespace frit::transform
