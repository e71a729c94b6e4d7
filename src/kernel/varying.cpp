#include "kernel/varying.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "kernel/contraction.h"

namespace frit::kernel {
namespace {

using graph::Op;

/// Code for a short axis or stride gains much from knowing it, which matters above this many points.
constexpr std::int64_t kShort = 16;
/// A matmul runs its vectors along a long axis, or is bound by its other operand.
constexpr std::int64_t kShortInMatmul = 8;
constexpr std::int64_t kLargeVolume = std::int64_t{1} << 15;

/// Where in a section a number stands.
struct Place {
  enum class Kind : std::uint8_t { Extent, Term, Bound, Constant };

  Kind kind;
  std::int32_t owner;  ///< An axis, an index or an expression.
  int term = kConstantTerm;
};

template <typename Visit>
void for_each_number(const Section& section, Visit visit) {
  for (AxisId axis = 0; axis < section.num_axes(); ++axis)
    visit(Place{Place::Kind::Extent, axis}, section.extent(axis));
  for (ExprId id = 0; id < section.size(); ++id) {
    const Expr& expr = section[id];
    if (expr.kind == ExprKind::Constant)
      visit(Place{Place::Kind::Constant, id}, static_cast<std::int64_t>(expr.scalar.bits()));
    if (expr.kind == ExprKind::InRange || expr.kind == ExprKind::Checked)
      visit(Place{Place::Kind::Bound, id}, expr.number);
    if (expr.index == kNoIndex) continue;
    const Index& index = section.index(expr.index);
    visit(Place{Place::Kind::Term, expr.index}, index.constant);
    for (int term = 0; term < std::ssize(index.terms); ++term)
      visit(Place{Place::Kind::Term, expr.index, term}, index.terms[term].coefficient);
  }
}

std::int64_t fixed_part(Length number) { return number.varies() ? INT64_MIN : number.sample(); }

/// Whether the expression is about as fast, and gives the same bits, if a constant operand becomes variable.
bool takes_any_operand(const Expr& expr) {
  if (expr.kind != ExprKind::Apply) return true;
  const bool divides_slowly = expr.op == Op::FloorDiv || expr.op == Op::Remainder || expr.op == Op::Fmod;
  return graph::info(expr.op).exact && !divides_slowly && expr.op != Op::Shl && expr.op != Op::Shr;
}

/// The axes along which one of the largest accesses is contiguous.
AxisSet contiguous_axes(const Section& section) {
  AxisSet axes;
  for (ExprId id = 0; id < section.size(); ++id) {
    const Expr& expr = section[id];
    if (!expr.is_access() || section.volume(expr.axes) < peak_volume(section)) continue;
    for (const AxisId axis : expr.axes) {
      if (section.index(expr.index).stride(axis) == 1) axes |= AxisSet::of(axis);
    }
  }
  return axes;
}

}  // namespace

Outline outline(const Section& section) {
  Outline result;
  const auto put = [&](auto... items) {
    ((result.form += std::to_string(static_cast<std::int64_t>(items)) + ' '), ...);
  };
  std::map<BufferId, std::size_t> buffers;
  put(section.num_axes());
  for (ExprId id = 0; id < section.size(); ++id) {
    const Expr& expr = section[id];
    result.form += ';';
    put(expr.kind, expr.dtype, expr.op, expr.args[0], expr.args[1], expr.args[2], expr.index == kNoIndex,
        expr.overwrites);
    for (const AxisId axis : expr.over) put(axis);
    if (expr.is_access()) put(buffers.try_emplace(expr.buffer(), buffers.size()).first->second);
    if (expr.index == kNoIndex) continue;
    for (const auto& [atom, coefficient] : section.index(expr.index).terms) {
      result.form += ',';
      put(atom.kind, atom.divides() ? fixed_part(atom.number) : atom.operand, is_same(coefficient, 1));
    }
  }
  for_each_number(section,
                  [&](Place /*place*/, Length number) { result.numbers.push_back(fixed_part(number)); });
  return result;
}

AxisSet axes_that_vary(const Section& section) {
  AxisSet axes;
  for (AxisId axis = 0; axis < section.num_axes(); ++axis) {
    if (section.extent(axis).varies()) axes |= AxisSet::of(axis);
  }
  return axes;
}

Varying choose_varying(const Section& section, const std::vector<bool>& changed) {
  if (changed.empty() && axes_that_vary(section).empty()) return {};
  std::vector<bool> must_be_known(section.size());
  for (ExprId id = 0; id < section.size(); ++id) {
    if (takes_any_operand(section[id])) continue;
    for (const ExprId operand : section.operands(id)) must_be_known[operand] = true;
  }
  const auto is_large = [&] { return peak_volume(section) >= kLargeVolume; };
  const std::int64_t longest_literal = contractions(section).empty() ? kShort : kShortInMatmul;
  const AxisSet contiguous = contiguous_axes(section);
  // The rows that a task takes depend on their length, so they vary with it even where their number does not.
  const AxisSet rows = contractions(section).empty() ? row_axes(section) - contiguous : AxisSet();
  Varying varying;
  auto has_changed = changed.begin();
  for_each_number(section, [&](Place place, Length length) {
    const bool is_new = !changed.empty() && *has_changed++;
    if (length.varies() && place.kind == Place::Kind::Extent) {
      if (!(contiguous.has(place.owner) && length <= longest_literal && is_large())) {
        if (settled(length).varies()) varying.extents |= AxisSet::of(place.owner);
        return;
      }
      static_cast<void>(std::int64_t{length});
    }
    if (!is_new || length.varies()) return;
    const std::int64_t number = length;
    switch (place.kind) {
      case Place::Kind::Extent:
        if (number > longest_literal || rows.has(place.owner) || !is_large())
          varying.extents |= AxisSet::of(place.owner);
        break;
      case Place::Kind::Term:
        if (place.term == kConstantTerm || std::abs(number) > longest_literal ||
            (std::abs(number) > 1 && !is_large()))
          varying.terms.emplace(place.owner, place.term);
        break;
      case Place::Kind::Bound:
      case Place::Kind::Constant:
        if (place.kind == Place::Kind::Bound || !must_be_known[place.owner])
          varying.exprs.insert(place.owner);
        break;
    }
  });
  if (!varying.extents.empty()) varying.extents |= rows;
  return varying;
}

}  // namespace frit::kernel
