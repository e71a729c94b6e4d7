#include "schedule/auto/problem.h"

#include <algorithm>

#include "kernel/dependence.h"
#include "support/arith.h"

namespace frit::schedule {
namespace {

/// A float sum adds no more than twice this many terms in a row before it starts a fresh accumulator, which
/// keeps its error near that of pairwise summation.
constexpr std::int64_t kChain = 16;

std::vector<AxisId> loop_order(const Problem& problem, const Nest& nest) {
  std::vector<AxisId> order = nest.order;
  for (const AxisId axis : problem.order) {
    if (std::find(order.begin(), order.end(), axis) == order.end()) order.push_back(axis);
  }
  return order;
}

}  // namespace

std::vector<AxisId> Problem::ordered(AxisSet axes) const {
  std::vector<AxisId> result = order;
  std::erase_if(result, [&](AxisId axis) { return !axes.has(axis); });
  return result;
}

std::vector<AxisId> Problem::fastest_first(AxisSet axes) const {
  const std::vector<AxisId> slowest_first = ordered(axes);
  return {slowest_first.rbegin(), slowest_first.rend()};
}

AxisId Problem::fastest(AxisSet axes) const { return axes.empty() ? kNoAxis : ordered(axes).back(); }

std::vector<Step> Nest::steps_over(AxisSet domain) const {
  std::vector<Step> steps;
  for (const Pass& pass : passes) {
    if (pass.domain == domain) steps.insert(steps.end(), pass.steps.begin(), pass.steps.end());
  }
  return steps;
}

std::vector<ExprId> body_of(const Section& section, const Step& step, const std::vector<bool>& ready) {
  std::vector<ExprId> body{step.expr};
  if (step.combines) return body;
  kernel::walk_operands(section, step.expr, [&](ExprId id) {
    if (!ready[id]) body.push_back(id);
    return !ready[id];
  });
  return body;
}

std::vector<ExprId> body_of(const Section& section, const std::vector<Step>& steps, std::vector<bool> ready) {
  std::vector<ExprId> body;
  for (const Step& step : steps) {
    for (const ExprId id : body_of(section, step, ready)) {
      ready[id] = true;
      body.push_back(id);
    }
  }
  return body;
}

bool sums_floats(const Section& section, const Pass& pass, AxisId axis) {
  return std::any_of(pass.steps.begin(), pass.steps.end(), [&](const Step& step) {
    const Expr& expr = section[step.expr];
    return reduced_axes(section, step).has(axis) && expr.op == graph::Op::Sum && is_float(expr.dtype);
  });
}

void append_serial(std::vector<Loop>& loops, AxisId axis, Length length, std::int64_t step,
                   bool is_float_sum) {
  if (is_float_sum && length > 2 * kChain * step) append_serial(loops, axis, length, step * kChain, true);
  loops.push_back({axis, step, Role::Serial});
}

AxisSet task_axes(const Problem& problem, const Nest& nest, const Extents& lengths) {
  AxisSet free = problem.target.fixes_task_size ? AxisSet() : problem.varying;
  for (const Pass& pass : nest.passes) free = free & (pass.domain - pass.over);
  return cut_axes(problem.section, lengths) | free;
}

std::vector<Loop> grid_loops(const Problem& problem, const Nest& nest) {
  const Extents& task = nest.tiling.task;
  std::vector<Loop> loops;
  const AxisSet cut = task_axes(problem, nest, task);
  for (const AxisId axis : loop_order(problem, nest)) {
    if (cut.has(axis)) loops.push_back({axis, task[axis], Role::Grid});
  }
  return loops;
}

std::vector<Loop> tile_loops(const Problem& problem, const Nest& nest) {
  const Tiling& tiling = nest.tiling;
  std::vector<Loop> loops;
  for (const AxisId axis : loop_order(problem, nest)) {
    if (tiling.tile[axis] == tiling.task[axis]) continue;
    const auto sums = [&](const Pass& pass) { return sums_floats(problem.section, pass, axis); };
    append_serial(loops, axis, tiling.task[axis], tiling.tile[axis],
                  std::any_of(nest.passes.begin(), nest.passes.end(), sums));
  }
  return loops;
}

Length planned(const Problem& problem, Length length) {
  if (!length.varies()) return length;
  for (ExprId id = 0; id < problem.section.size(); ++id) {
    if (problem.section[id].kind == ExprKind::Reduce || problem.section[id].kind == ExprKind::Scan)
      return length;
  }
  return capacity(length);
}

Length count_pieces(const Section& section, const Extents& lengths, AxisSet axes) {
  Length count = 1;
  for (const AxisId axis : axes) count *= ceil_div(section.extent(axis), lengths[axis]);
  return count;
}

Extents limit_pieces(const Problem& problem, const Extents& tile, AxisSet reduced, Length allowed) {
  const Section& section = problem.section;
  Extents grown = tile;
  for (const AxisId axis : problem.fastest_first(reduced)) {
    if (count_pieces(section, grown, reduced) <= allowed) break;
    const Length along = larger(1, allowed / count_pieces(section, grown, reduced - AxisSet::of(axis)));
    grown[axis] = std::min(section.extent(axis), round_up(ceil_div(section.extent(axis), along), tile[axis]));
  }
  return grown;
}

AxisSet cut_axes(const Section& section, const Extents& lengths) {
  AxisSet cut;
  for (AxisId axis = 0; axis < section.num_axes(); ++axis) {
    if (lengths[axis] < section.extent(axis)) cut |= AxisSet::of(axis);
  }
  return cut;
}

Length volume(const Extents& lengths, AxisSet axes) {
  Length product = 1;
  for (const AxisId axis : axes) product *= lengths[axis];
  return product;
}

}  // namespace frit::schedule
