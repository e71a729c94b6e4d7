// The gradients of the ops that work along axes. Statistics are written just as `expand` writes them, so that
// `simplify` merges them with those of the forward computation.

#include <algorithm>

#include "graph/shapes.h"
#include "graph/vjp/vjp.h"

namespace frit::graph {
namespace {

Value row_mean(const Backward& step, const Value& x) { return mean(x, step.node.ints, true); }
Length count(const Backward& step) { return reduced_count(step.operand(0).lengths(), step.node.ints); }

/// For each element of a matrix, the product of the others in its row. A tree of pairs needs no division, so
/// zeros and infinities are right at every order of differentiation.
Value products_of_others(const Value& matrix) {
  const Length height = matrix.lengths()[0];
  const Length width = matrix.lengths()[1];
  if (width <= 1) return full_like(matrix, 1);
  const Length half = (width + 1) / 2;
  const Value pairs = reshape(pad(matrix, {0, 0}, {0, width % 2}, 1), {height, 2, half});
  const Value partners = slice(pairs, {{0, height}, {1, 2, -1}, {0, half}});
  const Value others = partners * expand_dims(products_of_others(prod(pairs, Axes{1})), 1);
  return slice(reshape(others, {height, 2 * half}), {{0, height}, {0, width}});
}

/// The gradient of the variance, given half of its cotangent.
Value variance_gradient(const Backward& step, const Value& scale) {
  const Value rough = step.x() - row_mean(step, step.x());
  return (rough - row_mean(step, rough)) *
         step.kept(per_degree_of_freedom(scale, count(step), step.node.scalar.to_double()));
}

/// The gradient of `normalised * weight + bias`, where `normalised` is x, centred or not, times `scale`.
Value affine_norm_gradient(const Backward& step, const Value& normalised, const Value& scale, bool centred) {
  if (step.index == 2) return step.cotangent;
  if (step.index == 1) return step.g() * normalised;
  const Value g = step.reach.only(step.g() * astype(step.operand(1), normalised.dtype()));
  return norm_gradient(g, normalised, scale, step.node.ints, centred);
}

}  // namespace

Value softmax_gradient(const Value& g, const Value& probabilities, const Axes& axes) {
  return probabilities * (g - sum(g * probabilities, axes, true));
}

Value log_softmax_gradient(const Value& g, const Value& probabilities, const Axes& axes) {
  return multiply_add(probabilities, -sum(g, axes, true), g);
}

Value norm_gradient(const Value& g, const Value& normalised, const Value& scale, const Axes& axes,
                    bool centred) {
  const Value along = mean(g * normalised, axes, true);
  return multiply_add(normalised, -along, centred ? g - mean(g, axes, true) : g) * scale;
}

Value vjp::sum(const Backward& step) {
  return broadcast_to(step.kept(step.cotangent), step.operand(0).lengths());
}

Value vjp::prod(const Backward& step) {
  const Value x = step.x();
  const Axes rows = other_axes(step.node.ints, x.rank());
  const Value others = products_of_others(as_matrices(x, {}, rows, step.node.ints));
  const Axes order = concatenated(rows, step.node.ints);
  const Value permuted = frit::reshape(others, entries_at(x.lengths(), order));
  return permute_dims(permuted, inverse_permutation(order)) * step.kept(step.cotangent);
}

// The elements that tie for the extreme share equally, and so do NaNs, which beat every number.
Value vjp::extreme(const Backward& step) {
  const Value x = step.operand(0);
  const Value wins = Backward::attains(x, step.kept(step.result));
  const Value g = step.kept(step.g());
  return Backward::only(wins, g / frit::sum(astype(wins, g.dtype()), step.node.ints, true));
}

Value vjp::mean(const Backward& step) {
  return broadcast_to(step.kept(step.g() / count(step)), step.operand(0).lengths());
}

Value vjp::var(const Backward& step) { return variance_gradient(step, step.g() * 2); }

Value vjp::stddev(const Backward& step) {
  const Value y = step.y();
  return variance_gradient(step,
                           Backward::only(not_equal(y, full_like(y, 0)), step.g() / Backward::nonzero(y)));
}

// This is softmax, except that elements which equal an infinite maximum share equally, as in `logaddexp`.
Value vjp::logsumexp(const Backward& step) {
  const Value x = step.x();
  const Value most = reduce(Op::Max, x, step.node.ints, true);
  const Value top = emit(Op::StopGradient, most.dtype(), most.lengths(), {most});
  const Value weights = frit::exp(where(bitwise_and(isinf(top), equal(x, top)), full_like(x, 0), x - top));
  return weights * reciprocal(frit::sum(weights, step.node.ints, true)) * step.kept(step.g());
}

Value vjp::softmax(const Backward& step) { return softmax_gradient(step.g(), step.y(), step.node.ints); }

Value vjp::log_softmax(const Backward& step) {
  return log_softmax_gradient(step.g(), frit::softmax(step.x(), step.node.ints), step.node.ints);
}

Value vjp::layer_norm(const Backward& step) {
  const Value x = widen(step.operand(0));
  const double eps = step.node.scalar.to_double();
  const Value normalised = frit::layer_norm(x, std::nullopt, std::nullopt, step.node.ints, eps);
  return affine_norm_gradient(step, normalised, frit::rsqrt(frit::var(x, step.node.ints, true) + eps),
                              /*centred=*/true);
}

Value vjp::rms_norm(const Backward& step) {
  const Value x = widen(step.operand(0));
  const Value scale = frit::rsqrt(row_mean(step, square(x)) + step.node.scalar);
  return affine_norm_gradient(step, x * scale, scale, /*centred=*/false);
}

}  // namespace frit::graph
