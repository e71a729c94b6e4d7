#include "schedule/auto/transfer.h"

#include <map>
#include <tuple>

#include "frit/error.h"
#include "schedule/legality/legality.h"
#include "schedule/tree.h"

namespace frit::schedule {
namespace {

/// A loop over a reduced axis, and whether its accumulators are in memory, where that shows in the result.
using Level = std::tuple<AxisId, std::int64_t, Role, bool, bool>;

std::vector<Level> levels_of(const Expr& reduction, const std::vector<Trip>& trips) {
  const bool rounds = is_float(reduction.dtype) && !graph::info(reduction.op).exact;
  const bool reduces_lanes = !trips.empty() && trips.back().loop->role == Role::Vector &&
                             reduction.over.has(trips.back().loop->axis);
  std::vector<Level> levels;
  AxisSet has_inner;
  bool walks_result = false;
  bool feeds_registers = true;
  for (auto trip = trips.rbegin(); trip != trips.rend(); ++trip) {
    const Loop& loop = *trip->loop;
    walks_result = walks_result || (loop.role == Role::Serial && reduction.axes.has(loop.axis));
    if (!reduction.over.has(loop.axis) || (!rounds && loop.role != Role::Grid)) continue;
    // A single block of a sum adds it to zero.
    if (loop.role == Role::Serial && !trip->repeats() && has_inner.has(loop.axis)) continue;
    if (loop.role == Role::Serial) has_inner |= AxisSet::of(loop.axis);
    const bool is_in_memory = loop.role == Role::Serial && walks_result && (reduces_lanes || feeds_registers);
    levels.emplace_back(loop.axis, loop.step, loop.role, loop.continues_sum, is_in_memory);
    feeds_registers = loop.continues_sum || loop.is_in_registers();
  }
  return levels;
}

/// What decides how each reduction rounds, and into how many pieces it is cut.
std::map<ExprId, std::vector<Level>> order_of_sums(const Section& section, const Schedule& schedule) {
  std::map<ExprId, std::vector<Level>> order;
  for (const Path& path : leaves_of(schedule)) {
    for (const Step& step : path.back()->steps) {
      if (accumulates(section, step))
        order[step.expr] = levels_of(section[step.expr], trips_of(section, path));
    }
  }
  return order;
}

}  // namespace

std::optional<Schedule> transfer(Schedule earlier, const Extents& extents, const Section& section,
                                 const Schedule& own, const Target& target) {
  for (Block& nest : earlier.nests) {
    for (Loop& loop : nest.loops) {
      if (loop.role == Role::Grid && loop.step >= extents[loop.axis])
        loop.step = std::max(loop.step, section.extent(loop.axis));
    }
  }
  if (order_of_sums(section, earlier) != order_of_sums(section, own)) return std::nullopt;
  try {
    check_form(section, earlier, target);
    check_storage(section, earlier, find_homes(section, earlier), target);
  } catch (const ScheduleError&) {
    return std::nullopt;
  }
  return earlier;
}

}  // namespace frit::schedule
