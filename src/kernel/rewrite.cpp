#include "kernel/rewrite.h"

namespace frit::kernel {
namespace {

/// Leaves room for the axes that joining two sections adds.
constexpr int kMaxAxesAfterSplits = 24;

/// Adds to a copy what stands for an axis of the original.
using AxisPlacer = std::function<IndexId(Section&, AxisId)>;

AxisPlacer same_axis(const Section& section) {
  return [&](Section& to, AxisId axis) { return to.position(to.add_axis(section.extent(axis))); };
}

std::vector<IndexId> place_axes(const Section& section, Section& copy, const AxisPlacer& place) {
  std::vector<IndexId> positions;
  positions.reserve(section.num_axes());
  for (AxisId axis = 0; axis < section.num_axes(); ++axis) positions.push_back(place(copy, axis));
  return positions;
}

Section remap(const Section& section, const AxisPlacer& place,
              const std::function<bool(BufferId)>& wanted = {}) {
  Section result;
  Copier copier(section, result, place_axes(section, result, place));
  for (const ExprId store : section.stores()) {
    if (!wanted || wanted(section[store].buffer())) copier.copy(store);
  }
  return result;
}

/// The indices that the expressions use, with the dividends inside them. The pool also holds leftovers.
std::vector<IndexId> used_indices(const Section& section) {
  std::vector<bool> used(section.indices().size());
  for (ExprId id = 0; id < section.size(); ++id) {
    if (section[id].index != kNoIndex) used[section[id].index] = true;
  }
  std::vector<IndexId> result;
  for (IndexId id = section.indices().size() - 1; id >= 0; --id) {
    if (!used[id]) continue;
    result.push_back(id);
    for (const Term& term : section.index(id).terms) {
      if (term.atom.divides()) used[term.atom.operand] = true;
    }
  }
  return result;
}

struct Split {
  AxisId axis;
  Length inner;
};

std::optional<Split> find_split(const Section& section) {
  for (const IndexId id : used_indices(section)) {
    for (const Term& division : section.index(id).terms) {
      if (!division.atom.divides()) continue;
      const Index& dividend = section.index(division.atom.operand);
      for (const auto& [atom, coefficient] : dividend.terms) {
        const Length inner = division.atom.number / gcd(coefficient, division.atom.number);
        if (atom.kind == Atom::Kind::Axis && inner > 1 && inner < atom.number && atom.number % inner == 0) {
          return Split{atom.operand, inner};
        }
      }
    }
  }
  return std::nullopt;
}

/// Whether every use of the two axes is a use of `outer * extent(inner) + inner`.
bool move_as_one(const Section& section, const std::vector<IndexId>& indices, AxisId outer, AxisId inner) {
  for (const IndexId id : indices) {
    if (section.index(id).stride(outer) != section.index(id).stride(inner) * section.extent(inner))
      return false;
  }
  for (ExprId id = 0; id < section.size(); ++id) {
    if (section[id].over.has(outer) != section[id].over.has(inner)) return false;
  }
  return true;
}

}  // namespace

Copier::Copier(const Section& from, Section& to, std::vector<IndexId> positions)
    : from_(from),
      to_(to),
      positions_(std::move(positions)),
      exprs_(from.size(), kNoExpr),
      indices_(from.indices().size(), kNoIndex) {}

ExprId Copier::copy(ExprId id) {
  if (exprs_[id] != kNoExpr) return exprs_[id];
  Expr expr = from_[id];
  if (expr.kind == ExprKind::Load) {
    if (const auto value = forwarded_.find(expr.buffer()); value != forwarded_.end()) return value->second;
  }
  if (const auto argument = redirected_.find(expr.buffer());
      expr.kind == ExprKind::Store && argument != redirected_.end()) {
    expr.number = argument->second;
    expr.overwrites = true;
  }
  for (ExprId& arg : expr.args) {
    if (arg != kNoExpr) arg = copy(arg);
  }
  if (expr.index != kNoIndex) expr.index = copy_index(expr.index);
  expr.over = {};
  for (const AxisId axis : from_[id].over) expr.over |= to_.index(positions_[axis]).axes;
  return exprs_[id] = to_.add(expr);
}

IndexId Copier::copy_index(IndexId id) {
  if (indices_[id] != kNoIndex) return indices_[id];
  IndexPool& pool = to_.indices();
  IndexId sum = pool.constant(from_.index(id).constant);
  for (const Term& term : from_.index(id).terms) sum = pool.add(sum, copy_atom(term.atom), term.coefficient);
  return indices_[id] = pool.recombine(sum);
}

IndexId Copier::copy_atom(const Atom& atom) {
  if (atom.kind == Atom::Kind::Axis) return positions_[atom.operand];
  if (atom.kind == Atom::Kind::Quotient) return to_.indices().quotient(copy_index(atom.operand), atom.number);
  if (atom.kind == Atom::Kind::Remainder)
    return to_.indices().remainder(copy_index(atom.operand), atom.number);
  const ExprId value = copy(atom.operand);
  return to_.indices().atom({Atom::Kind::Value, value, atom.number, to_[value].axes});
}

Section redirect_stores(const Section& section,
                        const std::function<std::optional<BufferId>(BufferId)>& target) {
  Section result;
  Copier copier(section, result, place_axes(section, result, same_axis(section)));
  for (const ExprId store : section.stores()) {
    const BufferId buffer = section[store].buffer();
    if (const std::optional<BufferId> argument = target(buffer)) copier.redirect(buffer, *argument);
    copier.copy(store);
  }
  return result;
}

Section split_divided_axes(Section section) {
  while (section.num_axes() < kMaxAxesAfterSplits) {
    const std::optional<Split> split = find_split(section);
    if (!split) break;
    section = remap(section, [&](Section& to, AxisId axis) {
      if (axis != split->axis) return to.position(to.add_axis(section.extent(axis)));
      const IndexId outer = to.position(to.add_axis(section.extent(axis) / split->inner));
      return to.indices().add(to.position(to.add_axis(split->inner)), outer, split->inner);
    });
  }
  return section;
}

Section compact(const Section& section, const std::function<bool(BufferId)>& wanted) {
  const Section live = remap(section, same_axis(section), wanted);
  AxisSet used;
  for (ExprId id = 0; id < live.size(); ++id) used |= live[id].domain();

  // In each run of axes to merge, the innermost takes the whole run's extent, and the others become zero.
  const std::vector<IndexId> indices = used_indices(live);
  std::vector<AxisId> outside(live.num_axes(), kNoAxis);
  AxisSet absorbed;
  for (const AxisId inner : used) {
    for (const AxisId outer : used - absorbed - AxisSet::of(inner)) {
      AxisId last = outer;
      while (outside[last] != kNoAxis) last = outside[last];
      if (last == inner || !move_as_one(live, indices, outer, inner)) continue;
      outside[inner] = outer;
      absorbed |= AxisSet::of(outer);
      break;
    }
  }
  return remap(live, [&](Section& to, AxisId axis) {
    if (!(used - absorbed).has(axis)) return to.indices().constant(0);
    Length extent = 1;
    for (AxisId part = axis; part != kNoAxis; part = outside[part]) extent *= live.extent(part);
    return to.position(to.add_axis(extent));
  });
}

}  // namespace frit::kernel
