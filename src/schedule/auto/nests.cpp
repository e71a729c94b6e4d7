// Sorting stages into nests, which barriers separate, and into the passes of each nest.

#include <algorithm>
#include <map>

#include "kernel/contraction.h"
#include "kernel/dependence.h"
#include "schedule/auto/problem.h"
#include "support/check.h"

namespace frit::schedule {
namespace {

/// A stage over this few points may join any nest that it fits.
constexpr std::int64_t kTinyVolume = 4096;

class NestFormer {
 public:
  NestFormer(const Problem& problem, const Heuristics& heuristics)
      : problem_(problem), heuristics_(heuristics), section_(problem.section), done_(section_.size()) {
    for (ExprId stage = 0; stage < section_.size(); ++stage) {
      if (!problem.is_stage[stage]) continue;
      pending_.push_back({.expr = stage, .outlives_nest = !section_[stage].is_stage()});
      std::vector<ExprId>& reads = reads_[stage];
      kernel::walk_operands(section_, stage, [&](ExprId id) {
        if (problem.is_stage[id]) reads.push_back(id);
        return !problem.is_stage[id];
      });
    }
    delay_overwrites();
    sort_pending();
  }

  std::vector<Nest> run() {
    std::vector<Nest> nests;
    while (!pending_.empty()) nests.push_back(next_nest());
    return nests;
  }

 private:
  /// A store into an argument must follow every stage that reads the argument. All such stores wait for the
  /// same stages, so they come last, in one pass.
  void delay_overwrites() {
    const std::set<kernel::BufferId> arguments = kernel::buffers_overwritten(section_);
    if (arguments.empty()) return;
    const auto reads_argument = [&](ExprId id) {
      return section_[id].kind == ExprKind::Load && arguments.contains(section_[id].buffer());
    };
    std::vector<ExprId> awaited;
    for (const auto& [stage, reads] : reads_) {
      const std::vector<ExprId> body = body_of(section_, Step{stage}, problem_.is_stage);
      if (section_[stage].overwrites) {
        awaited.insert(awaited.end(), reads.begin(), reads.end());
      } else if (std::any_of(body.begin(), body.end(), reads_argument)) {
        awaited.push_back(stage);
      }
    }
    for (auto& [stage, reads] : reads_) {
      if (section_[stage].overwrites) reads = awaited;
    }
  }

  void sort_pending() {
    const auto rank = [&](const Step& step) { return std::pair(section_[step.expr].overwrites, step.expr); };
    std::ranges::sort(pending_, {}, rank);
  }

  /// Whether one of the grouping's lists keeps two stages apart. Combining steps are exempt.
  [[nodiscard]] static bool are_apart(const std::vector<int>& numbers, const Step& a, const Step& b) {
    return !numbers.empty() && !a.combines && !b.combines && numbers[a.expr] != numbers[b.expr];
  }

  /// The stages that can start now and have the smallest domain. Small ones go first because large siblings
  /// may be waiting for them.
  [[nodiscard]] std::vector<Step> core() const {
    std::vector<Step> ready;
    for (const Step& step : pending_) {
      const std::vector<ExprId>& reads = reads_.at(step.expr);
      if (std::all_of(reads.begin(), reads.end(), [&](ExprId id) { return done_[id]; }))
        ready.push_back(step);
    }
    check(!ready.empty(), "no stage is ready");
    const auto points = [&](const Step& step) { return section_.volume(domain(section_, step)); };
    const Step chosen = *first_least(ready, points);
    std::erase_if(ready, [&](const Step& step) {
      return domain(section_, step) != domain(section_, chosen) ||
             are_apart(problem_.grouping.nest, step, chosen);
    });
    return ready;
  }

  Nest next_nest() {
    const std::vector<Step> first = core();
    const AxisSet start = domain(section_, first[0]);
    const bool takes_rows = problem_.stitches_contractions && start.covers(kernel::row_axes(section_));
    const Length largest = takes_rows ? Length(INT64_MAX) : larger(kTinyVolume, section_.volume(start));
    Nest nest{heuristics_.tile(first), {}};
    const Grouping& grouping = problem_.grouping;
    if (!grouping.nest.empty()) nest.order = grouping.orders[grouping.nest[first[0].expr]];
    const AxisSet cut = cut_axes(section_, nest.tiling.tile);

    // A stage joins if the tile covers it, and all that it reads is finished within a tile.
    std::map<ExprId, std::size_t> available_from;  // The first pass that can read each member.
    std::vector<Step> later;
    AxisSet reduced;
    for (const Step& step : pending_) {
      const AxisSet axes = domain(section_, step);
      bool joins = axes.covers(cut) && (cut.empty() || !are_apart(grouping.nest, step, first[0]));
      std::size_t earliest = 0;
      for (const ExprId read : reads_[step.expr]) {
        if (done_[read]) continue;
        const auto member = available_from.find(read);
        joins = joins && member != available_from.end() &&
                heuristics_.passes_on(nest.tiling, section_[read].axes);
        if (joins) earliest = std::max(earliest, member->second);
      }
      if (!joins || (!start.covers(axes) && section_.volume(axes) > largest)) {
        later.push_back(step);
        continue;
      }
      const std::size_t pass = add_to_pass(nest.passes, earliest, step);
      if (!accumulates(section_, step)) {
        available_from[step.expr] = pass;
      } else if (section_[step.expr].over.meets(cut)) {
        reduced |= section_[step.expr].over & cut;
      } else {
        available_from[step.expr] = pass + 1;
      }
    }

    if (std::ranges::none_of(nest.passes, &Pass::is_contraction))
      nest.tiling.task = heuristics_.task(nest, reduced);
    pending_ = std::move(later);
    retire(nest);
    return nest;
  }

  std::size_t add_to_pass(std::vector<Pass>& passes, std::size_t earliest, const Step& step) const {
    const AxisSet axes = domain(section_, step);
    const AxisSet over = reduced_axes(section_, step);
    const bool contracts = !step.combines && kernel::is_contraction(section_[step.expr]);
    const auto fits = [&](const Pass& pass) {
      return !contracts && !pass.is_contraction && pass.domain == axes &&
             (over.empty() || pass.over.empty() || pass.over == over) &&
             !are_apart(problem_.grouping.pass, step, pass.steps[0]);
    };
    std::size_t at = earliest;
    while (at < passes.size() && !fits(passes[at])) ++at;
    if (at == passes.size()) passes.push_back({axes, {}, {}, contracts});
    passes[at].over |= over;
    passes[at].steps.push_back(step);
    return at;
  }

  /// Marks the nest's stages as done, but for reductions that it leaves in pieces.
  void retire(const Nest& nest) {
    const AxisSet across_tasks = cut_axes(section_, nest.tiling.task);
    for (const Pass& pass : nest.passes) {
      for (const Step& step : pass.steps) {
        if (reduced_axes(section_, step).meets(across_tasks)) {
          pending_.push_back({.expr = step.expr, .combines = true});
        } else {
          done_[step.expr] = true;
        }
      }
    }
    sort_pending();
  }

  const Problem& problem_;
  const Heuristics& heuristics_;
  const Section& section_;
  std::vector<Step> pending_;  ///< Each after those that it waits for.
  std::vector<bool> done_;
  std::map<ExprId, std::vector<ExprId>> reads_;
};

}  // namespace

std::vector<Nest> form_nests(const Problem& problem, const Heuristics& heuristics) {
  return NestFormer(problem, heuristics).run();
}

}  // namespace frit::schedule
