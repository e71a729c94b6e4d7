#include "kernel/contraction.h"

#include <algorithm>

#include "kernel/dependence.h"

namespace frit::kernel {

std::vector<ExprId> contractions(const Section& section) {
  std::vector<ExprId> found;
  for (ExprId id = 0; id < section.size(); ++id) {
    if (is_contraction(section[id])) found.push_back(id);
  }
  return found;
}

ContractionAxes classify_axes(const Section& section, ExprId contraction) {
  const Expr& expr = section[contraction];
  const AxisSet left = section[expr.args[0]].axes - expr.over;
  const AxisSet right = section[expr.args[1]].axes - expr.over;
  return {left & right, {left - right, right - left}};
}

DType factor_dtype(const Section& section, ExprId contraction) {
  const Expr& expr = section[contraction];
  const auto source = [&](int side) { return section[section[expr.args[side]].args[0]].dtype; };
  return is_narrow_float(source(0)) && source(0) == source(1) ? source(0) : expr.dtype;
}

bool reads_windows(const Section& section, ExprId operand) {
  bool found = false;
  walk_operands(section, operand, [&](ExprId id) {
    const Expr& expr = section[id];
    if (expr.kind == ExprKind::Load && section.index(expr.index).is_affine()) {
      const Range range = section.index(expr.index).range;
      found = found || range.high - range.low + 1 < section.volume(expr.axes);
    }
    return expr.kind != ExprKind::Reduce;
  });
  return found;
}

bool follows_reduction(const Section& section, ExprId id) {
  bool found = false;
  walk_operands(section, id, [&](ExprId operand) {
    found = found || section[operand].kind == ExprKind::Reduce;
    return !found;
  });
  return found;
}

bool is_contraction_with_epilogue(const Section& section) {
  const Expr* only = nullptr;
  for (ExprId id = 0; id < section.size(); ++id) {
    if (section[id].kind != ExprKind::Reduce) continue;
    if (only != nullptr || !is_contraction(section[id])) return false;
    only = &section[id];
  }
  return only != nullptr && std::all_of(section.stores().begin(), section.stores().end(), [&](ExprId store) {
           return section[store].axes.covers(only->axes) && !section[store].axes.meets(only->over);
         });
}

AxisSet row_axes(const Section& section) {
  AxisSet rows = section[section.stores()[0]].axes;
  for (ExprId id = 0; id < section.size(); ++id) {
    if (section[id].is_stage()) rows = rows & section[id].axes;
  }
  return rows;
}

StitchedRows describe_stitched_rows(const Section& section) {
  const AxisSet rows = row_axes(section);
  StitchedRows stitched;
  for (const ExprId id : contractions(section)) {
    stitched.sharing |= rows & (section[id].axes - classify_axes(section, id).batch);
    stitched.length = larger(stitched.length, section.volume(section[id].axes - rows));
    for (const ExprId operand : section.operands(id)) {
      if (follows_reduction(section, operand))
        stitched.length = larger(stitched.length, section.volume(section[operand].axes - rows));
    }
  }
  return stitched;
}

}  // namespace frit::kernel
