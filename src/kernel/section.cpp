#include "kernel/section.h"

#include <algorithm>

#include "support/arith.h"
#include "support/check.h"

namespace frit::kernel {
namespace {

void collect_values(const IndexPool& indices, IndexId id, std::vector<ExprId>& values) {
  for (const Term& term : indices[id].terms) {
    if (term.atom.kind == Atom::Kind::Value) values.push_back(term.atom.operand);
    if (term.atom.divides()) collect_values(indices, term.atom.operand, values);
  }
}

std::size_t hash_of(const Expr& expr) {
  std::size_t hash = hash_mix(static_cast<std::size_t>(expr.kind), static_cast<std::uint64_t>(expr.op));
  for (const ExprId arg : expr.args) hash = hash_mix(hash, arg);
  return hash_mix(hash_mix(hash_mix(hash, expr.index), expr.number.sample()), expr.scalar.bits());
}

}  // namespace

AxisId Section::add_axis(Length extent) {
  check(extent > 1 && num_axes() < kMaxAxes, "a section has too many axes, or one without length");
  extents_.push_back(extent);
  return num_axes() - 1;
}

Length Section::volume(AxisSet axes) const {
  Length product = 1;
  for (const AxisId axis : axes) product *= extents_[axis];
  return product;
}

IndexId Section::position(AxisId axis) {
  return indices_.atom({Atom::Kind::Axis, axis, extents_[axis], AxisSet::of(axis)});
}

ExprId Section::add(Expr expr) {
  std::vector<ExprId> operands;
  AxisSet axes;
  for (const ExprId arg : expr.args) {
    if (arg == kNoExpr) continue;
    operands.push_back(arg);
    axes |= exprs_[arg].axes;
  }
  if (expr.index != kNoIndex) {
    collect_values(indices_, expr.index, operands);
    axes |= indices_[expr.index].axes;
  }
  expr.axes = axes - expr.over;

  const std::size_t hash = hash_of(expr);
  for (auto [it, end] = by_hash_.equal_range(hash); it != end; ++it) {
    if (exprs_[it->second] == expr) return it->second;
  }
  const ExprId id = size();
  exprs_.push_back(expr);
  operands_.push_back(std::move(operands));
  by_hash_.emplace(hash, id);
  if (expr.kind == ExprKind::Store) stores_.push_back(id);
  return id;
}

int cost(const Section& section, ExprId id) {
  const Expr& expr = section[id];
  const int narrow = is_narrow_float(expr.dtype) ? 1 : 0;
  switch (expr.kind) {
    case ExprKind::Constant: return 0;
    case ExprKind::Position: return 1;
    case ExprKind::InRange: return 2;
    case ExprKind::Checked: return 4;
    case ExprKind::Random: return graph::info(graph::Op::RandomBits).cost;
    case ExprKind::Load:
    case ExprKind::Store: return 1 + narrow;
    case ExprKind::Scan: return 2;
    case ExprKind::Reduce: return expr.index == kNoIndex ? 2 : 6;
    case ExprKind::Apply: {
      // A constant power of two would have made it a product. No choice may depend on whether it is a
      // constant.
      const bool scales = expr.op == graph::Op::Div && section[expr.args[1]].axes.empty();
      return graph::info(scales ? graph::Op::Mul : expr.op).cost + 2 * narrow;
    }
  }
  internal_error("unknown kind of expression");
}

int total_cost(const Section& section) {
  int total = 0;
  for (ExprId id = 0; id < section.size(); ++id) total += cost(section, id);
  return total;
}

Length peak_volume(const Section& section) {
  Length peak = 1;
  for (ExprId id = 0; id < section.size(); ++id) {
    if (section[id].is_stage()) peak = larger(peak, section.volume(section[id].domain()));
  }
  return peak;
}

}  // namespace frit::kernel
