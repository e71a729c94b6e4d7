#include "cuda/schedule/heuristics.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "cuda/schedule/atoms.h"
#include "cuda/schedule/contraction.h"
#include "cuda/schedule/layout.h"
#include "cuda/schedule/long_rows.h"
#include "cuda/schedule/sweeps.h"
#include "cuda/schedule/walk.h"
#include "kernel/contraction.h"
#include "length/estimate.h"

namespace frit::schedule::cuda {
namespace {

/// The cost of writing a float and reading it back: a GPU runs about ten instructions while it moves a byte.
constexpr int kFarCost = 80;
/// A launch takes as long as this many instructions.
constexpr double kLaunchCost = 1e8;

/// The most loads that one pass transposes through shared memory.
constexpr int kMaxTransposed = 4;

bool holds_tile(const RegisterLayout& layout, const Extents& tile, AxisSet axes) {
  return std::all_of(axes.begin(), axes.end(), [&](AxisId axis) { return layout.held[axis] >= tile[axis]; });
}

class GpuHeuristics final : public Heuristics {
 public:
  using Heuristics::Heuristics;

  [[nodiscard]] bool hoists(ExprId id, int cost, AxisSet domain) const override {
    // A thread already shares the value among a few points, and cheap work hides behind the loads.
    constexpr double kShared = 4;
    const Estimate saved = section_.volume(domain) - section_.volume(section_[id].axes);
    const bool has_own_nest =
        !problem_.stitches_contractions || !section_[id].axes.covers(kernel::row_axes(section_));
    return has_own_nest && cost >= kFarCost / 2 && section_.volume(domain - section_[id].axes) >= 4 &&
           cost * saved / kShared >= kLaunchCost && !kernel::follows_reduction(section_, id);
  }

  [[nodiscard]] Tiling tile(const std::vector<Step>& core) const override {
    if (problem_.stitches_contractions) {
      if (domain(section_, core[0]).covers(kernel::row_axes(section_))) return tile_stitched_rows(problem_);
    } else if (!core[0].combines && kernel::is_contraction(section_[core[0].expr])) {
      return tile_contraction(problem_, core[0].expr);
    }
    return choose_tiling(problem_, core);
  }

  [[nodiscard]] Extents task(const Nest& nest, AxisSet reduced) const override {
    // A task can span several tiles only if each pass holds its tile, and so its running sums, in registers.
    const Extents& tile = nest.tiling.tile;
    const auto fits = [&](const Pass& pass) {
      return holds_tile(layout_of(nest, pass.domain), tile, pass.domain);
    };
    if (!std::all_of(nest.passes.begin(), nest.passes.end(), fits) ||
        aligned_load(problem_, nest) != kernel::kNoExpr)
      return tile;
    const Length others = count_pieces(section_, tile, cut_axes(section_, tile) - reduced);
    return limit_pieces(problem_, tile, reduced, kFullTasks / 2 / others);
  }

  [[nodiscard]] int keeping_threshold(const Nest& writer, const Nest& reader, AxisSet domain) const override {
    constexpr int kNever = std::numeric_limits<int>::max();
    if (&writer != &reader) return aligned_load(problem_, writer) == kernel::kNoExpr ? kFarCost : kNever;
    const Extents& tile = reader.tiling.tile;
    if (tile.empty()) return 1;  // The passes of a sweep hold all that they work on.
    if (holds_tile(layout_of(reader, domain), tile, domain)) return 1;
    int bytes = 4;
    for (const Step& step : reader.steps_over(domain)) {
      if (!section_[step.expr].is_stage()) bytes += shared_size(section_[step.expr].dtype);
    }
    // Stitched contractions need the room for their own tiles.
    if (problem_.stitches_contractions || bytes * volume(tile, domain) > kKeptBytes) return kNever;
    return 1;
  }

  [[nodiscard]] Block write_nest(const Nest& nest, const std::vector<bool>& ready) const override {
    // Writing a block assumes much about the lengths, so one that is not needed is not written.
    const auto unswept = [&] { return write_passes(nest, ready); };
    std::optional<Block> swept =
        holds_every_stage(nest) ? write_sweeps(problem_, *this, unswept) : std::nullopt;
    Block block = swept ? std::move(*swept) : unswept();
    if (std::ranges::any_of(nest.passes, &Pass::is_contraction)) gather_results(problem_, block);
    return block;
  }

  [[nodiscard]] std::vector<Loop> spread(Walk& walk) const override { return spread_walk(problem_, walk); }

 private:
  [[nodiscard]] Block write_passes(const Nest& nest, const std::vector<bool>& ready) const {
    Block block{.loops = grid_loops(problem_, nest)};
    if (!block.loops.empty()) block.loops[0].aligned_to = aligned_load(problem_, nest);
    for (const Loop& loop : tile_loops(problem_, nest)) block.loops.push_back(loop);
    for (const Pass& pass : nest.passes) {
      if (pass.is_contraction) {
        block.children.push_back(write_contraction(problem_, pass, nest.tiling));
        continue;
      }
      if (nest.passes.size() == 1 && pass.over.empty())
        transpose_loads(pass, nest.tiling.tile, ready, block.children);
      block.children.push_back(write_pass(problem_, pass, layout_of(nest, pass.domain), nest.tiling.tile));
    }
    run_maxima(problem_, block.children);
    return block;
  }

  /// Whether the nest has stitched contractions, and all the other stages but those hoisted ahead of it.
  [[nodiscard]] bool holds_every_stage(const Nest& nest) const {
    if (!problem_.stitches_contractions) return false;
    std::vector<bool> is_held(section_.size());
    for (const Pass& pass : nest.passes) {
      for (const Step& step : pass.steps) is_held[step.expr] = true;
    }
    for (ExprId id = 0; id < section_.size(); ++id) {
      if (section_[id].is_stage() && !is_held[id]) return false;
    }
    return true;
  }

  /// Passes share a layout wherever they can, so that values stay in registers from one to the next.
  [[nodiscard]] RegisterLayout layout_of(const Nest& nest, AxisSet domain) const {
    const RegisterLayout& shared = nest.tiling.layout;
    if (!shared.held.empty() && shared.domain.covers(domain)) return shared;
    std::vector<Step> stages = nest.steps_over(domain);
    std::erase_if(stages, [&](const Step& step) {
      return !problem_.is_stage[step.expr] || (!step.combines && kernel::is_contraction(section_[step.expr]));
    });
    return choose_layout(assess(problem_, stages), nest.tiling.tile, 1);
  }

  /// Adds a copy to shared memory for each load that runs across the pass's fastest axis.
  void transpose_loads(const Pass& pass, const Extents& tile, const std::vector<bool>& ready,
                       std::vector<Block>& blocks) const {
    for (const ExprId id : body_of(section_, pass.steps, ready)) {
      const AxisId source = transposed_from(section_, section_[id], problem_.fastest(pass.domain), tile);
      if (source == kNoAxis || std::ssize(blocks) == kMaxTransposed ||
          std::ranges::count(pass.steps, id, &Step::expr) > 0)
        continue;
      Step step{.expr = id,
                .layout = problem_.ordered(section_[id].axes - AxisSet::of(source)),
                .is_transposed = true};
      step.layout.push_back(source);
      blocks.push_back(write_copy(problem_, step, source, tile, transposed_size(section_[id].dtype)));
    }
  }
};

}  // namespace

std::unique_ptr<Heuristics> make_heuristics(const Problem& problem) {
  return std::make_unique<GpuHeuristics>(problem);
}

}  // namespace frit::schedule::cuda
