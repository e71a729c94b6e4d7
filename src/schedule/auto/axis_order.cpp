#include <algorithm>
#include <cstdlib>

#include "schedule/auto/problem.h"

namespace frit::schedule {

std::vector<AxisId> order_axes(const Section& section) {
  // Each index votes, by the bytes that it moves, on which of two of its axes is the slower.
  const int count = section.num_axes();
  std::vector<Lengths> slower(count, Lengths(count));
  for (ExprId id = 0; id < section.size(); ++id) {
    const Expr& expr = section[id];
    // A small vote makes reduced axes the faster ones where no access decides, as for attention's scores.
    for (const AxisId kept : expr.axes) {
      for (const AxisId reduced : expr.over) slower[kept][reduced] += 1;
    }
    if (!expr.is_access() && expr.kind != ExprKind::Random) continue;
    const kernel::Index& index = section.index(expr.index);
    const Length weight =
        section.volume(index.axes) * size_of(expr.dtype) * (expr.kind == ExprKind::Store ? 5 : 2);
    const auto reach = [&](AxisId axis) {
      return index.irregular.has(axis) ? Length(INT64_MAX) : abs(index.stride(axis));
    };
    for (const AxisId a : index.axes) {
      for (const AxisId b : index.axes) slower[a][b] += reach(a) > reach(b) ? weight : Length(0);
    }
  }

  std::vector<AxisId> left;
  for (AxisId axis = count - 1; axis >= 0; --axis) left.push_back(axis);
  std::vector<AxisId> order(count);
  while (!left.empty()) {
    const auto votes_against = [&](AxisId axis) {
      Length votes = 0;
      for (const AxisId other : left) votes += larger(0, slower[axis][other] - slower[other][axis]);
      return votes;
    };
    const auto fastest = first_least(left, votes_against);
    order[left.size() - 1] = *fastest;
    left.erase(fastest);
  }
  return order;
}

ExprId largest_load(const Problem& problem, ExprId operand) {
  const Section& section = problem.section;
  ExprId largest = kernel::kNoExpr;
  if (problem.is_stage[operand]) return largest;
  for (const ExprId id : body_of(section, Step{operand}, problem.is_stage)) {
    const Expr& expr = section[id];
    if (expr.kind != ExprKind::Load) continue;
    if (largest == kernel::kNoExpr || section.volume(expr.axes) > section.volume(section[largest].axes))
      largest = id;
  }
  return largest;
}

AxisId source_axis(const Problem& problem, ExprId operand) {
  const Section& section = problem.section;
  if (problem.is_stage[operand]) return problem.fastest(section[operand].axes);
  const ExprId load = largest_load(problem, operand);
  return load == kernel::kNoExpr ? kNoAxis : contiguous_axis(section, section[load]);
}

}  // namespace frit::schedule
