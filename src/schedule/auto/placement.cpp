// Which values are computed once and kept, and which are recomputed by each user.

#include <algorithm>

#include "kernel/contraction.h"
#include "kernel/dependence.h"
#include "schedule/auto/problem.h"

namespace frit::schedule {
namespace {

/// What evaluating `id` costs at each of its points, leaving out what a loop over them hoists.
int recompute_cost(const Section& section, ExprId id, const std::vector<bool>& ready) {
  int total = 0;
  for (const ExprId part : body_of(section, Step{id}, ready)) {
    if (section[part].axes == section[id].axes) total += kernel::cost(section, part);
  }
  return total;
}

/// Where a value was first computed.
struct FirstUse {
  Nest* nest = nullptr;
  Pass* pass = nullptr;
};

Step& step_for(Pass& pass, ExprId id) {
  const auto at =
      std::find_if(pass.steps.begin(), pass.steps.end(), [&](const Step& step) { return step.expr >= id; });
  return at != pass.steps.end() && at->expr == id ? *at : *pass.steps.insert(at, {id});
}

}  // namespace

void choose_hoisted(Problem& problem, const Heuristics& heuristics) {
  const Section& section = problem.section;
  // A scan or a scatter is one pass.
  if (kernel::sequence_of(section) != kernel::kNoIndex) return;
  std::vector<bool> is_operand(section.size());
  for (ExprId stage = section.size() - 1; stage >= 0; --stage) {
    if (kernel::is_contraction(section[stage])) {
      // An operand that reads an earlier reduction becomes a stage. The contraction packs any other itself.
      for (const ExprId operand : section.operands(stage)) {
        problem.is_stage[operand] = kernel::follows_reduction(section, operand);
        is_operand[operand] = true;
      }
      continue;
    }
    if (!problem.is_stage[stage] && !is_operand[stage]) continue;
    const AxisSet domain = section[stage].domain();
    kernel::walk_operands(section, stage, [&](ExprId id) {
      if (!problem.is_stage[id] && !section[id].axes.empty() && section[id].axes != domain)
        problem.is_stage[id] = heuristics.hoists(id, recompute_cost(section, id, problem.is_stage), domain);
      return !problem.is_stage[id];
    });
  }
}

void keep_shared(const Problem& problem, const Heuristics& heuristics, std::vector<Nest>& nests) {
  const Section& section = problem.section;
  std::vector<FirstUse> first_uses(section.size());
  std::vector<bool> lasting = problem.is_stage;
  for (Nest& nest : nests) {
    std::vector<bool> ready = lasting;
    for (Pass& pass : nest.passes) {
      const auto visit = [&](ExprId id) {
        if (ready[id]) return false;
        if (section[id].axes != pass.domain) return true;
        FirstUse& first = first_uses[id];
        if (first.pass == nullptr || first.pass == &pass ||
            recompute_cost(section, id, ready) <
                heuristics.keeping_threshold(*first.nest, nest, pass.domain)) {
          if (first.nest != &nest) first = {&nest, &pass};
          return true;
        }
        lasting[id] = step_for(*first.pass, id).outlives_nest = first.nest != &nest;
        ready[id] = true;
        return false;
      };
      for (const Step& step : pass.steps) {
        if (!step.combines && !pass.is_contraction) kernel::walk_operands(section, step.expr, visit);
      }
    }
  }
}

}  // namespace frit::schedule
