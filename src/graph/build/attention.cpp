// Attention is written out in plain ops. Fusion keeps its scores on chip, and transform/recompute.cpp does
// that for its gradient, just as they do for the same formula from a user.

#include "graph/build/attention.h"

#include <cmath>

#include "frit/contraction.h"
#include "frit/error.h"
#include "graph/build/build.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "support/format.h"

namespace frit {
namespace graph {
namespace {

constexpr std::string_view kAttention = "attention";

/// One call, in which the heads of the queries are cut into (head of the keys, head that shares it).
class Attention {
 public:
  Attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options)
      : options_(options), dtype_(working_dtype(q.dtype())) {
    check_alike(kAttention, q, k);
    check_alike(kAttention, q, v);
    check_dtype(kAttention, q.dtype(), info(Op::Softmax).accepts);
    const auto refuse = [&](std::string_view why) {
      throw ShapeError(text("{}: queries of shape {}, keys of shape {} and values of shape {} do not fit: {}",
                            kAttention, to_string(q.shape()), to_string(k.shape()), to_string(v.shape()),
                            why));
    };
    if (std::min({q.rank(), k.rank(), v.rank()}) < 2) refuse("each needs the axes (length, depth)");
    if (q.lengths().back() != k.lengths().back()) refuse("queries and keys differ in depth");
    if (k.lengths().end()[-2] != v.lengths().end()[-2]) refuse("keys and values differ in length");
    const auto leading = [](const Value& x) { return Lengths(x.lengths().begin(), x.lengths().end() - 2); };
    Lengths of_keys = broadcast_shapes(kAttention, leading(k), leading(v));
    if (q.rank() > 2 && !of_keys.empty() && of_keys.back() > 1 && leading(q).back() > 1) {
      if (leading(q).back() % of_keys.back() != 0) refuse("the keys' heads do not divide the queries'");
      sharing_ = leading(q).back() / of_keys.back();
      of_keys.back() *= sharing_;
    }
    batch_ = broadcast_shapes(kAttention, leading(q), of_keys);
    scale_ = options.scale.value_or(1 / std::sqrt(std::max(1.0, static_cast<double>(q.lengths().back()))));
  }

  /// Something with a matrix for each head of the queries, and back.
  [[nodiscard]] Value split(const Value& x) const {
    const Value whole = stretch(kAttention, x, with_matrix(batch_, x));
    return reshape(whole, with_matrix(split_batch(), x));
  }
  [[nodiscard]] Value merged(const Value& x) const { return reshape(x, with_matrix(batch_, x)); }

  /// Keys or values, for each head of the queries.
  [[nodiscard]] Value shared(const Value& x) const {
    return stretch(kAttention, sharing_ == 1 ? x : expand_dims(x, -3), with_matrix(split_batch(), x));
  }

  /// `a.mT @ b`, summed over the heads that share a key.
  [[nodiscard]] Value over_queries(const Value& a, const Value& b) const {
    const std::int64_t last = a.rank() - 1;
    const Axes summed = sharing_ == 1 ? Axes{last - 1} : Axes{last - 2, last - 1};
    const Axes kept = other_axes(summed, last);
    return contract(as_matrices(a, kept, {last}, summed), as_matrices(b, kept, summed, {last}));
  }

  /// `weights @ v`. As in the formula written out, the weights may be rounded to the dtype of the values.
  [[nodiscard]] Value mix(const Value& weights, const Value& v) const {
    return contract(weights, shared(v), v.dtype());
  }

  [[nodiscard]] Value scaled(const Value& x) const { return x * scale_; }

  [[nodiscard]] Value scores(const Value& q, const Value& k) const {
    // With the broadcast last, the keys' gradient sums over the heads that share them inside its matmul.
    Value scores = scaled(contract(split(q), shared(matrix_transpose(k)), k.dtype()));
    if (const std::optional<Value>& given = options_.mask) {
      check_same_graph(kAttention, q.graph(), *given);
      if (given->dtype() != DType::Bool && !is_float(given->dtype()))
        throw TypeError(
            text("{}: the mask is {}; give bools or floats", kAttention, name_of(given->dtype())));
      const Value mask = reshape(stretch(kAttention, *given, with_matrix(batch_, scores)), scores.lengths());
      scores = mask.dtype() == DType::Bool ? where(mask, scores, full_like(scores, -INFINITY))
                                           : scores + astype(mask, dtype_);
    }
    return causal(scores, -INFINITY);
  }

  /// `x`, which has the shape of the scores, with `fill` wherever a causal mask hides the key.
  [[nodiscard]] Value causal(const Value& x, Scalar fill) const {
    if (!options_.causal) return x;
    const Value seen = emit(x.graph(), {Op::Causal, DType::Bool, {x.lengths().end() - 2, x.lengths().end()}});
    return where(seen, x, full_like(x, fill));
  }

 private:
  static Lengths with_matrix(const Lengths& batch, const Value& x) {
    return concatenated(batch, {x.lengths().end()[-2], x.lengths().back()});
  }

  [[nodiscard]] Lengths split_batch() const {
    Lengths shape = batch_;
    if (sharing_ == 1) return shape;
    shape.back() /= sharing_;
    return concatenated(shape, {sharing_});
  }

  const AttentionOptions& options_;
  DType dtype_;
  Lengths batch_;
  std::int64_t sharing_ = 1;
  double scale_;
};

Value fixed(const Value& x) { return emit(Op::StopGradient, x.dtype(), x.lengths(), {x}); }

Value stand_in(const Value& x, const Value& twin) {
  return emit(Op::StandIn, x.dtype(), x.lengths(), {x, twin});
}

}  // namespace

std::array<Value, 2> attend(const Value& q, const Value& k, const Value& v, const AttentionOptions& options) {
  const Attention call(q, k, v, options);
  const Value scores = call.scores(q, k);
  const Value top = fixed(reduce(Op::Max, scores, Axes{-1}, true));
  const Value is_blind = equal(top, full_like(top, -INFINITY));
  const Value shift = where(is_blind, full_like(top, 0), top);
  const Value weights = shifted_exp(scores, shift);
  const Value total = where(is_blind, full_like(top, 1), sum(weights, Axes{-1}, true));
  // Dividing the result takes fewer steps than dividing the weights.
  const Value mixed = call.mix(weights, v);
  const Value share = reciprocal(total);
  Value result = mixed * share;
  if (is_narrow_float(v.dtype())) {
    // The gradient of that would round cotangent / total to 16 bits, where it underflows. With weights that
    // add up to one, the cotangent goes into its matmuls as it is.
    const Value shares = weights * fixed(share);
    result = stand_in(result, call.mix(shares, v)) *
             reciprocal(stand_in(full_like(top, 1), sum(shares, Axes{-1}, true)));
  }
  const Value log_totals = call.merged(log(total) + shift);
  return {call.merged(result),
          reshape(log_totals, {log_totals.lengths().begin(), log_totals.lengths().end() - 1})};
}

std::array<Value, 3> attention_gradients(const Value& g, const Value& q, const Value& k, const Value& v,
                                         const Value& result, const Value& log_totals,
                                         const AttentionOptions& options) {
  const Attention call(q, k, v, options);
  const Value weights = exp(call.scores(q, k) - call.split(widen(expand_dims(log_totals, -1))));
  const Value of_weights = contract(call.split(g), matrix_transpose(call.shared(v)));
  const Value common = call.split(sum(widen(g) * widen(result), Axes{-1}, true));
  const Value of_scores = weights * (of_weights - common);
  return {call.merged(call.scaled(contract(of_scores, call.shared(k)))),
          call.scaled(call.over_queries(of_scores, call.split(q))),
          call.over_queries(weights, call.split(g))};
}

}  // namespace graph

Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options) {
  return astype(graph::attend(q, k, v, options)[0], q.dtype());
}

}  // namespace frit
