#include "schedule/auto/transfer.h"

#include <map>
#include <tuple>

#include "frit/error.h"
#include "schedule/legality/legality.h"
#include "schedule/tree.h"

namespace frit::schedule {
namespace {

/// A loop over a reduced axis, and whether its accumulators are in memory, where that shows in the result.
using SumLoop = std::tuple<AxisId, std::int64_t, Role, bool, bool>;

std::vector<SumLoop> sum_loops_of(const Expr& reduction, const std::vector<SpannedLoop>& loops) {
  const bool rounds = depends_on_order(reduction);
  const bool reduces_lanes = !loops.empty() && loops.back().loop->role == Role::Vector &&
                             reduction.over.has(loops.back().loop->axis);
  std::vector<SumLoop> sum_loops;
  AxisSet has_inner;
  bool walks_result = false;
  bool feeds_registers = true;
  for (auto spanned = loops.rbegin(); spanned != loops.rend(); ++spanned) {
    const Loop& loop = *spanned->loop;
    walks_result = walks_result || (loop.role == Role::Serial && reduction.axes.has(loop.axis));
    if (!reduction.over.has(loop.axis) || (!rounds && loop.role != Role::Grid)) continue;
    // A single block of a sum adds it to zero.
    if (loop.role == Role::Serial && !spanned->repeats() && has_inner.has(loop.axis)) continue;
    if (loop.role == Role::Serial) has_inner |= AxisSet::of(loop.axis);
    const bool is_in_memory = loop.role == Role::Serial && walks_result && (reduces_lanes || feeds_registers);
    sum_loops.emplace_back(loop.axis, loop.by, loop.role, loop.continues_sum, is_in_memory);
    feeds_registers = loop.continues_sum || loop.is_in_registers();
  }
  return sum_loops;
}

/// What decides how each reduction rounds, and into how many pieces it is cut.
std::map<ExprId, std::vector<SumLoop>> order_of_sums(const Section& section, const Schedule& schedule) {
  std::map<ExprId, std::vector<SumLoop>> order;
  for (const Path& path : leaves_of(schedule)) {
    for (const Step& step : path.back()->steps) {
      if (accumulates(section, step))
        order[step.expr] = sum_loops_of(section[step.expr], loops_of(section, path));
    }
  }
  return order;
}

}  // namespace

std::optional<Schedule> transfer(Schedule earlier, const Extents& extents, const Section& section,
                                 const Schedule& own, const Target& target) {
  for (Block& nest : earlier.nests) {
    for (Loop& loop : nest.loops) {
      if (loop.role == Role::Grid && loop.by >= extents[loop.axis])
        loop.by = std::max(loop.by, section.extent(loop.axis));
    }
  }
  if (order_of_sums(section, earlier) != order_of_sums(section, own)) return std::nullopt;
  try {
    check_structure(section, earlier, target);
    check_storage(section, earlier, find_homes(section, earlier), target);
  } catch (const ScheduleError&) {
    return std::nullopt;
  }
  return earlier;
}

}  // namespace frit::schedule
