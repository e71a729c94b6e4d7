#include "schedule/auto/in_order.h"

#include <algorithm>

#include "cpu/schedule/prefetch.h"
#include "cpu/schedule/vectorise.h"
#include "cuda/schedule/spread.h"
#include "support/arith.h"

namespace frit::schedule {
namespace {

class Walker {
 public:
  Walker(const Problem& problem, const kernel::Index& sequence)
      : problem_(problem),
        section_(problem.section),
        store_(section_[section_.stores()[0]]),
        free_(store_.axes - sequence.axes),
        ordered_(problem.ordered(sequence.axes)),
        task_(unit_tile(section_, free_)) {
    std::sort(ordered_.begin(), ordered_.end(),
              [&](AxisId a, AxisId b) { return sequence.stride(a) > sequence.stride(b); });
    for (const ExprId store : section_.stores()) leaf_.steps.push_back({store});
  }

  Schedule run() && {
    // If results lie side by side along an axis that is free, so should lanes or threads.
    const AxisId contiguous = contiguous_axis(section_, store_);
    const AxisId side = free_.has(contiguous) ? contiguous : problem_.fastest(free_);
    std::vector<Loop> registers;
    if (side != kNoAxis)
      registers = problem_.target.is_gpu() ? deal_to_threads(side) : fill_core(side, side == contiguous);
    for (const AxisId axis : ordered_) leaf_.loops.push_back({axis, 1, Role::Serial});
    leaf_.loops.insert(leaf_.loops.end(), registers.begin(), registers.end());
    Nest nest{{task_, task_}, {{store_.axes, store_.axes - free_, {}}}};
    if (!problem_.grouping.orders.empty()) nest.order = problem_.grouping.orders[0];
    return {{{.loops = grid_loops(problem_, nest), .children = {std::move(leaf_)}}}};
  }

 private:
  std::vector<Loop> deal_to_threads(AxisId side) {
    std::vector<AxisId> order = gpu::fastest_first(problem_, free_ - AxisSet::of(side));
    order.insert(order.begin(), side);
    gpu::Spread spread(unit_tile(section_, {}), order, 1);
    spread.add_threads(free_, kGpuTeamSize);
    Layout layout = spread.finish();
    task_ = layout.held;
    return std::move(layout.loops);
  }

  /// Several chains side by side hide the latency of each, and wide strips use whole runs of cache lines.
  std::vector<Loop> fill_core(AxisId side, bool has_vectors) {
    constexpr std::int64_t kMaxCost = 96;
    constexpr std::int64_t kTaskPoints = 8192;
    constexpr std::int64_t kLookahead = 8;
    const std::vector<ExprId> body = body_of(section_, leaf_.steps, std::vector<bool>(section_.size()));
    const int lanes = has_vectors
                          ? cpu::choose_lanes(problem_, body,
                                              problem_.varying.has(side) ? INT32_MAX : section_.extent(side))
                          : 1;
    const std::int64_t chains = floor_power_of_two(
        std::clamp<std::int64_t>(kMaxCost / kernel::total_cost(section_), 1, has_vectors ? 8 : 4));
    task_[side] = std::min(section_.extent(side), lanes * chains);

    std::vector<AxisId> order = problem_.ordered(free_ - AxisSet::of(side));
    for (const AxisId axis : order) leaf_.loops.push_back({axis, 1, Role::Serial});
    leaf_.loops.push_back({side, lanes * chains, Role::Serial});
    order.push_back(side);
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      const std::int64_t more = std::max<std::int64_t>(1, kTaskPoints / volume(task_, store_.axes));
      task_[*axis] = std::min(section_.extent(*axis), task_[*axis] * more);
    }
    if (has_vectors && !ordered_.empty())
      leaf_.prefetches = cpu::prefetch_across(problem_, body, side, ordered_.back(), kLookahead);
    return {{side, lanes, has_vectors ? Role::Vector : Role::Unrolled}};
  }

  const Problem& problem_;
  const Section& section_;
  const Expr& store_;
  AxisSet free_;
  std::vector<AxisId> ordered_;
  Extents task_;
  Block leaf_;
};

}  // namespace

Schedule schedule_in_order(const Problem& problem, const kernel::Index& sequence) {
  return Walker(problem, sequence).run();
}

}  // namespace frit::schedule
