#include "cuda/schedule/long_rows.h"

#include <algorithm>
#include <utility>

#include "kernel/contraction.h"
#include "kernel/dependence.h"
#include "kernel/sweep.h"
#include "schedule/tree.h"

namespace frit::schedule::cuda {

bool needs_one_sweep(const Problem& problem, AxisSet domain) {
  const Section& section = problem.section;
  for (ExprId id = 0; id < section.size(); ++id) {
    if (!problem.is_stage[id] || section[id].domain() != domain) continue;
    if (kernel::follows_reduction(section, id) && kernel::rescaling_maximum(section, id) == kernel::kNoExpr)
      return false;
  }
  return true;
}

void run_maxima(const Problem& problem, std::vector<Block>& leaves) {
  const Section& section = problem.section;
  for (auto sums = leaves.begin(); sums != leaves.end(); ++sums) {
    if (sums->steps.empty() || section[sums->steps[0].expr].op != graph::Op::Sum) continue;
    const ExprId maximum = kernel::rescaling_maximum(section, sums->steps[0].expr);
    const auto first =
        std::find_if(leaves.begin(), sums, [&](const Block& leaf) { return holds(leaf, maximum); });
    const auto is_rescaled = [&](const Step& step) {
      return kernel::rescaling_maximum(section, step.expr) == maximum;
    };
    const auto reduces = [&](const Step& step) { return accumulates(section, step); };
    if (first == sums || !std::ranges::all_of(sums->steps, is_rescaled) ||
        !std::ranges::all_of(first->steps, reduces))
      continue;
    Block sweep{.loops = {sums->loops.begin(), first_in_registers(*sums)}};
    const auto is_along = [&](const Loop& loop) { return section[maximum].over.has(loop.axis); };
    if (sweep.loops.empty() || !std::ranges::all_of(sweep.loops, is_along)) continue;

    sums->loops.erase(sums->loops.begin(), first_in_registers(*sums));
    first->loops = sums->loops;
    std::ranges::find(first->steps, maximum, &Step::expr)->runs = true;
    const ExprId term = section[maximum].args[0];
    if (!problem.is_stage[term] && section[term].axes == section[maximum].domain())
      first->steps.insert(first->steps.begin(), {.expr = term, .is_local = true});
    sweep.children = {std::move(*first), std::move(*sums)};
    *first = std::move(sweep);
    sums = leaves.erase(sums) - 1;
  }
}

ExprId find_unaligned_rows(const Problem& problem, const std::vector<ExprId>& body, AxisSet domain,
                           AxisId axis) {
  const Section& section = problem.section;
  const Fit fit = fit_for(problem);
  const int lanes = widest_lanes(section, body, axis, fit);
  // Each task then has one row, which must give every thread some vectors.
  if (domain == AxisSet::of(axis) || !kernel::contractions(section).empty() || lanes == 1 ||
      stays_aligned(section, body, axis, lanes, fit) ||
      section.extent(axis) < std::int64_t{2} * kBlockThreads * lanes)
    return kernel::kNoExpr;
  for (ExprId id = 0; id < section.size(); ++id) {
    // What another nest reads has one place for each element, wherever its row starts.
    if (problem.is_stage[id] && section[id].kind != ExprKind::Store && section[id].axes.has(axis))
      return kernel::kNoExpr;
  }
  const auto leads = [&](ExprId id) {
    const Expr& expr = section[id];
    return expr.kind == ExprKind::Load && expr.axes == domain && section.index(expr.index).is_affine() &&
           contiguous_axis(section, expr) == axis && lanes * size_of(expr.dtype) <= frit::cuda::kWidestAccess;
  };
  const auto found = std::ranges::find_if(body, leads);
  return found == body.end() ? kernel::kNoExpr : *found;
}

}  // namespace frit::schedule::cuda
