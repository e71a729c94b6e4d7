#include "schedule/auto/auto_schedule.h"

#include <algorithm>

#include "kernel/contraction.h"
#include "kernel/dependence.h"
#include "cpu/schedule/heuristics.h"
#include "cuda/schedule/heuristics.h"
#include "schedule/auto/in_order.h"

namespace frit::schedule {
namespace {

/// A tile of stitched contractions has too few rows for vectors, unless they lie side by side in memory.
void put_rows_outside(Problem& problem) {
  const Section& section = problem.section;
  AxisSet rows = kernel::row_axes(section);
  for (ExprId id = 0; id < section.size(); ++id) {
    if (!section[id].is_access()) continue;
    const AxisSet contiguous = AxisSet::of(contiguous_axis(section, section[id]));
    if (section[id].axes != contiguous) rows = rows - contiguous;
  }
  std::stable_partition(problem.order.begin(), problem.order.end(),
                        [&](AxisId axis) { return rows.has(axis); });
}

}  // namespace

Problem pose_problem(const Section& section, const Target& target, AxisSet varying) {
  Problem problem{section, target, order_axes(section), std::vector<bool>(section.size()), varying};
  for (ExprId id = 0; id < section.size(); ++id) problem.is_stage[id] = section[id].is_stage();
  problem.stitches_contractions =
      !kernel::contractions(section).empty() && !kernel::is_contraction_with_epilogue(section);
  if (problem.stitches_contractions) put_rows_outside(problem);
  return problem;
}

std::unique_ptr<Heuristics> make_heuristics(const Problem& problem) {
  return problem.target.is_gpu() ? gpu::make_heuristics(problem) : cpu::make_heuristics(problem);
}

Schedule write_schedule(const Problem& problem, const Heuristics& heuristics) {
  if (const kernel::IndexId sequence = kernel::sequence_of(problem.section); sequence != kernel::kNoIndex)
    return schedule_in_order(problem, problem.section.index(sequence));
  std::vector<Nest> nests = form_nests(problem, heuristics);
  keep_shared(problem, heuristics, nests);

  Schedule schedule;
  std::vector<bool> ready = problem.is_stage;
  for (const Nest& nest : nests) {
    schedule.nests.push_back(heuristics.write_nest(nest, ready));
    for (const Pass& pass : nest.passes) {
      for (const Step& step : pass.steps) ready[step.expr] = ready[step.expr] || step.outlives_nest;
    }
  }
  return schedule;
}

Schedule auto_schedule(const Section& section, const Target& target, AxisSet varying) {
  Problem problem = pose_problem(section, target, varying);
  const std::unique_ptr<Heuristics> heuristics = make_heuristics(problem);
  choose_hoisted(problem, *heuristics);
  return write_schedule(problem, *heuristics);
}

}  // namespace frit::schedule
