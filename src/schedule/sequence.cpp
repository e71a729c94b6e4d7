#include "schedule/sequence.h"

#include <algorithm>

#include "length/arith.h"

namespace frit::schedule {

bool is_associative(const Expr& expr) {
  return !is_float(expr.dtype) || (expr.op != graph::Op::Add && expr.op != graph::Op::Mul);
}

AxisId scanned_axis(const Section& section, ExprId scan) {
  const kernel::Index& sequence = section.index(section[scan].index);
  for (const AxisId axis : sequence.axes) {
    if (sequence.stride(axis) == 1) return axis;
  }
  return kNoAxis;
}

Scatter::Scatter(const Section& section) : store(section.stores()[0]) {
  const Expr& expr = section[store];
  updates = turns = section[expr.args[2]].axes;
  for (const kernel::Term& term : section.index(expr.index).terms) {
    if (term.atom.kind != kernel::Atom::Kind::Value) continue;
    place = term.atom.operand;
    places = term.atom.number;
    updates |= term.atom.axes;
  }
  row = expr.axes - updates;
}

bool has_atomic(const Expr& store) {
  using graph::Op;
  return store.is_scatter() && is_integer(store.dtype) && size_of(store.dtype) >= 4 &&
         (store.op == Op::Add || store.op == Op::Minimum || store.op == Op::Maximum);
}

bool uses_atomics(const Section& section, const Block& leaf) {
  const Step& step = leaf.steps.back();
  const Expr& store = section[step.expr];
  return has_atomic(store) && !step.sorts && std::ranges::any_of(leaf.loops, [&](const Loop& loop) {
           return loop.threads > 1 && section[store.args[2]].axes.has(loop.axis);
         });
}

bool can_sort(const Section& section, const Scatter& scatter) {
  constexpr std::int64_t kMaxUpdates = (std::int64_t{1} << 31) - (1 << 24);  // Whole stretches must fit too.
  const Length updates = section.volume(scatter.updates);
  return updates <= kMaxUpdates &&
         (scatter.places <= INT32_MAX || scatter.places <= INT64_MAX / ceil_power_of_two(updates));
}

}  // namespace frit::schedule
