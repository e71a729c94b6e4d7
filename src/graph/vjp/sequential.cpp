// The gradients of scans and scatters.

#include "graph/vjp/vjp.h"

namespace frit::graph {
namespace {

/// Element i of the result is element i + `by` of `x`, or `fill` where there is none.
Value shifted(const Value& x, std::int64_t axis, std::int64_t by, Scalar fill) {
  const std::int64_t before = std::max<std::int64_t>(-by, 0);
  const std::int64_t after = std::max<std::int64_t>(by, 0);
  return slice_along(pad_along(x, axis, before, after, fill), axis, {after, x.shape()[axis]});
}

/// Solves r[i] = g[i] + x[i + 1] * r[i + 1] by doubling. It needs no division, so zeros are right at every
/// order.
Value product_gradient(const Backward& step, std::int64_t axis) {
  Value total = step.g();
  Value factor = shifted(step.x(), axis, 1, 0);
  for (std::int64_t reach = 1; reach < total.shape()[axis]; reach *= 2) {
    total = total + factor * shifted(total, axis, reach, 0);
    factor = factor * shifted(factor, axis, reach, 0);
  }
  return total * shifted(step.result, axis, -1, 1);
}

/// The elements that attain an extreme. NaNs beat every number.
Value attains(const Value& x, const Value& extreme) { return bitwise_or(equal(x, extreme), isnan(x)); }

class ScatterGradient {
 public:
  explicit ScatterGradient(const Backward& step)
      : step_(step), g_(step.g()), x_(widen(step.operand(0))), updates_(widen(step.operand(2))) {}

  [[nodiscard]] Value of_sum() const { return is_of_updates() ? picked(g_) : g_; }

  /// Of several updates to one place, only the last counts.
  [[nodiscard]] Value of_replacement() const {
    if (!is_of_updates()) return put(g_, full_like(updates_, 0), Combine::Replace);
    const Value turn = iota(g_.graph(), updates_.shape(), axis());
    const Value last = put(full(g_.graph(), g_.shape(), 0, DType::I64), turn, Combine::Replace);
    return Backward::only(equal(picked(last), turn), picked(g_));
  }

  [[nodiscard]] Value of_product() const {
    if (!is_of_updates()) return put(g_, updates_, Combine::Multiply);
    const Value zeros = astype(equal(updates_, full_like(updates_, 0)), DType::I64);
    const Value all_zeros = put(full(g_.graph(), g_.shape(), 0, DType::I64), zeros, Combine::Add);
    const Value factors = Backward::nonzero(updates_);
    const Value others = picked(put(x_, factors, Combine::Multiply)) / factors;
    return Backward::only(equal(picked(all_zeros), zeros), picked(g_) * others);
  }

  /// Ties share equally.
  [[nodiscard]] Value of_extreme() const {
    const Value y = widen(step_.result);
    const Value stays = attains(x_, y);
    const Value wins = attains(updates_, picked(y));
    const Value share = g_ / put(astype(stays, g_.dtype()), astype(wins, g_.dtype()), Combine::Add);
    return is_of_updates() ? Backward::only(wins, picked(share)) : Backward::only(stays, share);
  }

 private:
  [[nodiscard]] bool is_of_updates() const { return step_.index == 2; }
  [[nodiscard]] std::int64_t axis() const { return step_.node.ints[0]; }
  [[nodiscard]] Value picked(const Value& x) const { return take_along_axis(x, step_.operand(1), axis()); }
  [[nodiscard]] Value put(const Value& x, const Value& updates, Combine combine) const {
    return scatter(x, step_.operand(1), updates, axis(), combine);
  }

  const Backward& step_;
  Value g_;
  Value x_;
  Value updates_;
};

}  // namespace

Value vjp::scan(const Backward& step) {
  const std::int64_t axis = step.node.ints[0];
  const Value g = step.g();
  if (num_elements(g.shape()) == 0) return step.cotangent;
  if (combining_op(step.node) == Op::Add) return flip_along(frit::scan(flip_along(g, axis), axis), axis);
  if (combining_op(step.node) == Op::Mul) return product_gradient(step, axis);
  // Each result passes its cotangent to the latest element that attains it.
  const Value places = Backward::only(attains(step.x(), step.result), iota(g.graph(), g.shape(), axis));
  return frit::scatter(full_like(g, 0), frit::scan(places, axis, Combine::Maximum), g, axis, Combine::Add);
}

Value vjp::scatter(const Backward& step) {
  const ScatterGradient gradient(step);
  switch (combining_op(step.node)) {
    case Op::Copy: return gradient.of_replacement();
    case Op::Add: return gradient.of_sum();
    case Op::Mul: return gradient.of_product();
    default: return gradient.of_extreme();
  }
}

}  // namespace frit::graph
