#include "lower/lower.h"

#include "kernel/twins.h"
#include "lower/atomics.h"
#include "lower/nest.h"
#include "lower/runs.h"
#include "schedule/sequence.h"
#include "support/arith.h"

namespace frit::loop {

Lowered lower(const kernel::Section& section, const schedule::Schedule& schedule, const Target& target,
              const kernel::Varying& varying) {
  constexpr std::int64_t kScratchUnit = std::int64_t{8} << 10;
  std::vector<kernel::BufferId> buffers = kernel::buffers_of(section);
  std::unordered_map<kernel::BufferId, int> places;
  int next_place = kFirstBuffer;
  for (const kernel::BufferId buffer : buffers) places[buffer] = next_place++;
  Context context{
      section, target, find_homes(section, schedule), std::move(places), {section, varying, next_place}};
  for (const schedule::Block& nest : schedule.nests) {
    const schedule::Block* leaf = &nest;
    while (leaf->steps.empty()) leaf = &leaf->children.back();
    if (leaf->steps.back().sorts) {
      lower_sorted_scatter(context, nest);
    } else if (uses_atomics(section, *leaf)) {
      lower_atomic_scatter(context, nest);
    } else {
      lower_nest(context, nest);
    }
  }
  Lowered& lowered = context.lowered;
  if (target.launches_each_task) {
    for (Grid& grid : lowered.grids) {
      if (grid.tasks > Grid::kMostVaryingTasks) grid.tasks = std::int64_t{grid.tasks};
      grid.parameter = context.numbers.make(grid.tasks, false).parameter;
    }
  }
  if (target.scratch_limit) lowered.scratch_bytes = std::int64_t{lowered.scratch_bytes};
  lowered.buffers = std::move(buffers);
  lowered.parameters = context.numbers.parameters();
  // The amount may be part of the code, so rounding lets nearby extents share that code.
  if (!varying.extents.empty() && !lowered.scratch_bytes.varies())
    lowered.scratch_bytes = round_up(lowered.scratch_bytes, kScratchUnit);
  return std::move(lowered);
}

}  // namespace frit::loop
