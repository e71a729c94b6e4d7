// The gradients of scans and scatters.

#include "graph/vjp/vjp.h"

namespace frit::graph {
namespace {

/// Element i of the result is element i + `by` of `x`, or `fill` where there is none.
Value shifted(const Value& x, std::int64_t axis, std::int64_t by, Scalar fill) {
  const Length before = std::max<std::int64_t>(-by, 0);
  const Length after = std::max<std::int64_t>(by, 0);
  return slice_along(pad_along(x, axis, before, after, fill), axis, {after, x.lengths()[axis]});
}

/// Solves r[i] = g[i] + x[i + 1] * r[i + 1] by doubling. It needs no division, so zeros are right at every
/// order.
Value product_gradient(const Backward& step, std::int64_t axis) {
  Value total = step.g();
  Value factor = shifted(operand_reach(step).only(step.x()), axis, 1, 0);
  for (std::int64_t reach = 1; reach < total.lengths()[axis]; reach *= 2) {
    total = total + factor * shifted(total, axis, reach, 0);
    factor = factor * shifted(factor, axis, reach, 0);
  }
  return total * shifted(step.result, axis, -1, 1);
}

}  // namespace

Value vjp::scan(const Backward& step) {
  const std::int64_t axis = step.node.ints[0];
  const Value g = step.g();
  if (num_elements(g.lengths()) == 0) return step.cotangent;
  if (combining_op(step.node) == Op::Add) return flip_along(frit::scan(flip_along(g, axis), axis), axis);
  if (combining_op(step.node) == Op::Mul) return product_gradient(step, axis);
  // Each result passes its cotangent to the latest element that attains it.
  const Value places =
      Backward::only(Backward::attains(step.x(), step.result), iota(g.graph(), g.lengths(), axis));
  return frit::scatter(full_like(g, 0), frit::scan(places, axis, Combine::Maximum), g, axis, Combine::Add);
}

Value vjp::scatter(const Backward& step) {
  const std::int64_t axis = step.node.ints[0];
  const bool is_of_updates = step.index == 2;
  const Value g = step.g();
  const Value x = widen(step.operand(0));
  const Value updates = widen(step.operand(2));
  const auto picked = [&](const Value& from) { return take_along_axis(from, step.operand(1), axis); };
  const auto put = [&](const Value& into, const Value& values, Combine combine) {
    return frit::scatter(into, step.operand(1), values, axis, combine);
  };
  switch (combining_op(step.node)) {
    case Op::Add: return is_of_updates ? picked(g) : g;
    case Op::Copy: {  // Of several updates to one place, only the last counts.
      if (!is_of_updates) return put(g, full_like(updates, 0), Combine::Replace);
      const Value turn = iota(g.graph(), updates.lengths(), axis);
      const Value last = put(full(g.graph(), g.lengths(), 0, DType::I64), turn, Combine::Replace);
      return Backward::only(equal(picked(last), turn), picked(g));
    }
    case Op::Mul: {
      if (!is_of_updates) return put(g, updates, Combine::Multiply);
      const Value zeros = astype(equal(updates, full_like(updates, 0)), DType::I64);
      const Value all_zeros = put(full(g.graph(), g.lengths(), 0, DType::I64), zeros, Combine::Add);
      const Value factors = Backward::nonzero(updates);
      const Value others = picked(put(x, factors, Combine::Multiply)) / factors;
      return Backward::only(equal(picked(all_zeros), zeros), picked(g) * others);
    }
    default: {  // A minimum or a maximum, whose ties share equally.
      const Value y = widen(step.result);
      const Value stays = Backward::attains(x, y);
      const Value wins = Backward::attains(updates, picked(y));
      const Value share = g / put(astype(stays, g.dtype()), astype(wins, g.dtype()), Combine::Add);
      return is_of_updates ? Backward::only(wins, picked(share)) : Backward::only(stays, share);
    }
  }
}

}  // namespace frit::graph
