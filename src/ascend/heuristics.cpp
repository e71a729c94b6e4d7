#include "ascend/heuristics.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "ascend/cube_tiling.h"
#include "ascend/lower.h"
#include "ascend/target.h"
#include "frit/error.h"
#include "kernel/contraction.h"
#include "kernel/dependence.h"
#include "schedule/auto/auto_schedule.h"
#include "support/arith.h"
#include "support/check.h"

namespace frit::ascend {
namespace {

using kernel::AxisId;
using kernel::AxisSet;
using kernel::ExprId;
using schedule::contiguous_axis;
using schedule::count_pieces;
using schedule::cut_axes;
using schedule::Extents;
using schedule::Nest;
using schedule::Pass;
using schedule::Step;
using schedule::volume;

/// The most points that a tile is tried with: a double-buffered copy of float16s fills the unified buffer.
constexpr std::int64_t kMostPoints = std::int64_t{1} << 15;
/// Less work than this is not worth starting another core for.
constexpr std::int64_t kLeastPoints = 1024;
/// Each piece of a reduction is loaded this many results at a time, at most, to be combined.
constexpr std::int64_t kCombinedResults = 128;
/// Elements in a row that keep a copy, and an instruction, efficient.
constexpr std::int64_t kUsefulRun = 64;

class TileHeuristics : public schedule::Heuristics {
 public:
  /// A tile has at most `points` points.
  TileHeuristics(const schedule::Problem& problem, std::int64_t points)
      : Heuristics(problem), points_(points), cores_(problem.target.threads) {}

  // A value is computed on a tile of its own axes, and stays there for all its readers. So none is hoisted or
  // kept.
  [[nodiscard]] bool hoists(ExprId /*id*/, int /*cost*/, AxisSet /*domain*/) const override { return false; }
  [[nodiscard]] int keeping_threshold(const Nest& /*writer*/, const Nest& /*reader*/,
                                      AxisSet /*domain*/) const override {
    return INT_MAX;
  }

  [[nodiscard]] bool passes_on(const schedule::Tiling& tiling, AxisSet axes) const override {
    // The cube's results wait in global memory.
    const auto is_product = [&](ExprId id) { return product_of({id}).has_value(); };
    return volume(tiling.tile, axes) <= points_ ||
           std::ranges::any_of(kernel::contractions(section_), is_product);
  }

  [[nodiscard]] schedule::Tiling tile(const std::vector<Step>& core) const override {
    const std::optional<Product> product = product_of(core[0]);
    const Extents tile =
        product ? tile_product(problem_, core[0].expr, *product, points_) : tile_vector_work(core);
    return {tile, tile};
  }

  /// Where a later pass reduces along the rows, each core takes many tiles, and leaves one partial result.
  [[nodiscard]] Extents task(const Nest& nest, AxisSet reduced) const override {
    const Extents& tile = nest.tiling.tile;
    for (const Pass& pass : nest.passes) {
      if (!pass.over.meets(reduced)) continue;
      if (!pass.over.covers(reduced) || volume(tile, pass.domain - pass.over) > points_) return tile;
    }
    const std::int64_t others = count_pieces(section_, tile, cut_axes(section_, tile) - reduced);
    return limit_pieces(problem_, tile, reduced, std::max<std::int64_t>(1, cores_ / others));
  }

  [[nodiscard]] schedule::Block write_nest(const Nest& nest,
                                           const std::vector<bool>& /*ready*/) const override {
    schedule::Block block{.loops = grid_loops(problem_, nest)};
    for (const schedule::Loop& loop : tile_loops(problem_, nest)) block.loops.push_back(loop);
    for (const Pass& pass : nest.passes)
      block.children.push_back({.loops = loops_of(nest, pass), .steps = pass.steps});
    return block;
  }

  [[nodiscard]] std::vector<schedule::Loop> spread(schedule::Walk& /*walk*/) const override {
    internal_error("a scan or a scatter is scheduled for Ascend");
  }

 private:
  [[nodiscard]] std::optional<Product> product_of(const Step& step) const {
    return step.combines ? std::nullopt : find_product(section_, step.expr, problem_.order);
  }

  /// The longest length up to `most` that cuts `extent` evenly, and into whole blocks if the axis `is_row`.
  static std::int64_t even_length(std::int64_t extent, std::int64_t most, bool is_row) {
    if (extent <= most) return extent;
    const std::int64_t unit = is_row ? std::min(kBlockBytes, floor_power_of_two(most)) : 1;
    return round_up(ceil_div(extent, ceil_div(extent, std::max(unit, most / unit * unit))), unit);
  }

  /// The axes along which some access to all of `domain` is contiguous, and the fastest one.
  [[nodiscard]] AxisSet row_axes(AxisSet domain) const {
    AxisSet rows = AxisSet::of(problem_.fastest(domain));
    for (ExprId id = 0; id < section_.size(); ++id) {
      if (section_[id].is_access() && section_[id].axes == domain)
        rows |= AxisSet::of(contiguous_axis(section_, section_[id]));
    }
    return rows;
  }

  /// Cuts `box` along `axes`, until it has at most `points` points of `domain`. It keeps the rows long.
  [[nodiscard]] Extents cut(const Extents& box, AxisSet domain, AxisSet axes, std::int64_t points) const {
    Extents tile = box;
    for (const AxisId axis : axes) tile[axis] = 1;
    const AxisSet rows = row_axes(domain);
    const auto grow = [&](AxisId axis, std::int64_t most) {
      tile[axis] = 1;
      tile[axis] =
          even_length(box[axis], std::min<std::int64_t>(most, points / volume(tile, domain)), rows.has(axis));
    };
    // Where accesses disagree on the fastest axis, the tile starts as a square.
    const int count = std::popcount((rows & axes).bits());
    const std::int64_t room = points / volume(tile, domain);
    for (const AxisId axis : count > 1 ? rows & axes : AxisSet())
      grow(axis, floor_power_of_two(static_cast<std::int64_t>(std::pow(room, 1.0 / count))));
    for (const AxisId axis : problem_.fastest_first(axes & rows)) grow(axis, INT64_MAX);
    for (const AxisId axis : problem_.fastest_first(axes - rows)) grow(axis, INT64_MAX);
    return tile;
  }

  /// Shortens the tile along its slowest cut axis, so that the last round of tasks also has one for each
  /// core.
  void balance(Extents& tile, AxisSet domain, AxisSet axes) const {
    const AxisSet cut = cut_axes(section_, tile) & axes;
    const std::int64_t tasks = count_pieces(section_, tile, cut);
    if (tasks <= cores_) return;
    const AxisId axis = problem_.ordered(cut)[0];
    const std::int64_t trips =
        round_up(tasks, cores_) / count_pieces(section_, tile, cut - AxisSet::of(axis));
    const std::int64_t unit = row_axes(domain).has(axis) ? kBlockBytes : 1;
    tile[axis] = std::min(tile[axis], round_up(ceil_div(section_.extent(axis), trips), unit));
  }

  [[nodiscard]] Extents tile_vector_work(const std::vector<Step>& core) const {
    const AxisSet domain = schedule::domain(section_, core[0]);
    AxisSet over;
    for (const Step& step : core) over |= reduced_axes(section_, step);
    const AxisSet kept = domain - over;
    const std::int64_t terms = section_.volume(over);
    const std::int64_t share =
        std::max<std::int64_t>(kLeastPoints, ceil_div(section_.volume(domain), cores_));
    const Extents whole = schedule::unit_tile(section_, {});
    const AxisId fastest = problem_.fastest(domain);
    const std::int64_t run =
        kept.has(fastest) ? std::min<std::int64_t>(kUsefulRun, section_.extent(fastest)) : 1;

    if (over.empty() || terms * run <= points_) {
      const std::int64_t most =
          std::ranges::any_of(core, &Step::combines) ? std::min(points_, kCombinedResults) : points_;
      // The smallest tile that gives no core two tasks, if one fits.
      std::int64_t points = std::min(most, std::max(share, terms * run));
      Extents tile = cut(whole, domain, kept, points);
      while (points < most && count_pieces(section_, tile, kept) > cores_)
        tile = cut(whole, domain, kept, points = std::min(most, points + points / 16));
      balance(tile, domain, kept);
      return tile;
    }
    // The passes go through the terms a part at a time. If there are too few results for all the cores, the
    // terms are shared out as well.
    const std::int64_t results =
        kept.has(fastest) ? std::max<std::int64_t>(4 * kUsefulRun, section_.volume(kept) / cores_) : 1;
    Extents tile = cut(whole, kept, kept, std::min(results, std::max<std::int64_t>(1, points_ / 8)));
    const std::int64_t pieces = cores_ / count_pieces(section_, tile, kept);
    if (pieces < 2) return tile;
    const Extents least = cut(tile, domain, over, std::min(points_, share));
    return limit_pieces(problem_, least, over, pieces);
  }

  /// The axes of the results that `pass` takes from other passes of the nest, or leaves to them or to a later
  /// tile.
  [[nodiscard]] AxisSet held_axes(const Nest& nest, const Pass& pass) const {
    AxisSet held;
    for (AxisId axis = 0; axis < section_.num_axes(); ++axis) {
      if (pass.over.has(axis) && nest.tiling.task[axis] > nest.tiling.tile[axis])
        held = pass.domain - pass.over;
    }
    for (const Pass& reader : nest.passes) {
      for (const ExprId id : body_of(section_, reader.steps, std::vector<bool>(section_.size()))) {
        const auto has = [&](const Pass& writer) {
          return std::ranges::count(writer.steps, id, &Step::expr) > 0;
        };
        const auto writer = std::ranges::find_if(nest.passes, has);
        if (writer != nest.passes.end() && &*writer != &reader && (&*writer == &pass || &reader == &pass))
          held |= section_[id].axes;
      }
    }
    return held & pass.domain;
  }

  /// The serial loops with which a pass goes through the nest's tile, if that is too large to take at once.
  [[nodiscard]] std::vector<schedule::Loop> loops_of(const Nest& nest, const Pass& pass) const {
    const Extents& tile = nest.tiling.tile;
    const std::optional<Product> product = product_of(nest.passes[0].steps[0]);
    Extents part = product ? step_through_results(section_, *product, tile, points_) : tile;
    if (product && pass.is_contraction) {
      part = step_through_depth(problem_, pass.steps[0].expr, *product, tile);
    } else {
      part = cut(part, pass.domain, pass.domain - held_axes(nest, pass), points_);
    }
    std::vector<schedule::Loop> loops;
    for (const AxisSet axes : {pass.domain - pass.over, pass.over}) {
      for (const AxisId axis : problem_.ordered(axes)) {
        const bool adds =
            sums_floats(section_, pass, axis) || (pass.is_contraction && !product && pass.over.has(axis));
        if (part[axis] < tile[axis]) schedule::append_serial(loops, axis, tile[axis], part[axis], adds);
      }
    }
    return loops;
  }

  std::int64_t points_;
  std::int64_t cores_;
};

}  // namespace

std::unique_ptr<schedule::Heuristics> make_heuristics(const schedule::Problem& problem) {
  for (std::int64_t points = kMostPoints; points > 0;) {
    auto heuristics = std::make_unique<TileHeuristics>(problem, points);
    const SectionCode code = lower(problem.section, write_schedule(problem, *heuristics), problem.target);
    std::int64_t fitting = points;
    for (const NestCode& nest : code.nests) {
      if (nest.fits()) continue;
      std::int64_t used = nest.tile.empty() ? points : 1;
      for (const std::int64_t length : nest.tile)
        used = std::min(points, used * std::max<std::int64_t>(1, length));
      // Some of the memory does not shrink with the tile, so this errs on the large side.
      fitting =
          std::min({fitting, used - 1 - used / 16,
                    std::max(used / 4, used * kUnifiedBytes / std::max(kUnifiedBytes, nest.unified_bytes))});
    }
    if (fitting == points) return heuristics;
    points = fitting;
  }
  throw LimitError(
      "a kernel needs more than an Ascend core's on-chip memory, even for one element at a time; try "
      "fusion=\"basic\"");
}

}  // namespace frit::ascend
