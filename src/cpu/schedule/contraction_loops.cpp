// The loops of a contraction, and of the copies that pack its operands.

#include <algorithm>

#include "cpu/schedule/contraction.h"
#include "cpu/schedule/prefetch.h"
#include "cpu/schedule/vectorise.h"

namespace frit::schedule::cpu {
namespace {

/// How many terms ahead an operand is prefetched.
constexpr std::int64_t kLookahead = 8;

/// What stays in the first-level cache.
constexpr std::int64_t kNearBytes = std::int64_t{32} << 10;

class Writer {
 public:
  Writer(const Problem& problem, const ContractionPlan& plan, const Tiling& tiling)
      : problem_(problem),
        section_(problem.section),
        plan_(plan),
        tiling_(tiling),
        expr_(section_[plan.id]) {}

  [[nodiscard]] ContractionBlocks dots() const {
    const AxisId along = plan_.inner.back();
    Block leaf{.steps = {{plan_.id}}};
    append_outer(leaf.loops, expr_.axes);
    append_tile_loop(leaf.loops, plan_.columns);
    append_tile_loop(leaf.loops, plan_.rows);
    for (const AxisId axis : plan_.inner)
      append_serial(leaf.loops, axis, tiling_.tile[axis], plan_.block[axis], is_float(expr_.dtype));
    for (const Side* side : {&plan_.columns, &plan_.rows}) {
      if (side->axis != kNoAxis) leaf.loops.push_back({side->axis, 1, Role::Unrolled});
    }
    leaf.loops.push_back({along, plan_.lanes, Role::Vector});
    if (plan_.columns.axis != kNoAxis)
      leaf.prefetches = prefetch_source(plan_.columns, along, plan_.columns.axis, plan_.columns.step);
    if (!plan_.rows.is_packed) return {.for_tile = std::move(leaf)};
    return {.for_tile = {.children = {pack(plan_.rows, along, tiling_.tile), std::move(leaf)}}};
  }

  [[nodiscard]] ContractionBlocks tiles() const {
    // Tiles share the packed columns of their task if each uses all of them, or whole panels of them.
    AxisSet whole = section_[plan_.columns.operand].axes;
    if (tiling_.tile[plan_.columns.axis] % plan_.columns.step == 0 && !problem_.stitches_contractions)
      whole = whole - AxisSet::of(plan_.columns.axis);
    if (tiling_.tile == tiling_.task || volume(tiling_.tile, whole) != volume(tiling_.task, whole))
      return {.for_tile = by_blocks(false)};

    ContractionBlocks blocks;
    if (plan_.columns.is_packed)
      blocks.for_task.push_back(pack(plan_.columns, plan_.columns.axis, tiling_.task));
    if (problem_.stitches_contractions) {
      blocks.for_tile = by_blocks(true);
      return blocks;
    }
    if (plan_.rows.is_packed) {
      Extents strip = tiling_.task;
      if (const AxisId axis = plan_.rows.axis; axis != kNoAxis) {
        strip[axis] = std::min(strip[axis], std::max(tiling_.tile[axis], strip_height(problem_, plan_)));
        blocks.for_strip.loops.push_back({axis, strip[axis], Role::Serial});
      }
      blocks.for_strip.children.push_back(pack_rows(strip));
    }
    std::vector<Loop> sums;
    append_blocks(sums);
    blocks.for_tile = multiply(tiling_.task, sums);
    return blocks;
  }

 private:
  /// A loop for each of `axes` that is longer than 1 in the tile and that the register tile does not extend
  /// along.
  void append_outer(std::vector<Loop>& loops, AxisSet axes) const {
    for (const AxisId axis :
         problem_.ordered(axes - AxisSet::of(plan_.rows.axis) - AxisSet::of(plan_.columns.axis))) {
      loops.push_back({axis, 1, Role::Serial});
    }
  }

  static void append_tile_loop(std::vector<Loop>& loops, const Side& side) {
    if (side.axis != kNoAxis) loops.push_back({side.axis, side.step, Role::Serial});
  }

  /// The loops that cut the tile's sum into blocks.
  void append_blocks(std::vector<Loop>& loops) const {
    for (const AxisId axis : plan_.inner) {
      if (plan_.block[axis] < tiling_.tile[axis])
        append_serial(loops, axis, tiling_.tile[axis], plan_.block[axis], is_float(expr_.dtype));
    }
  }

  /// Adds one block of the sum after another to the whole tile, whose accumulators are in memory.
  [[nodiscard]] Block by_blocks(bool has_columns) const {
    Block outer;
    append_outer(outer.loops, plan_.batch | plan_.columns.own);
    append_blocks(outer.loops);
    Extents stretch = tiling_.tile;
    for (const AxisId axis : plan_.inner) stretch[axis] = std::min(stretch[axis], plan_.block[axis]);
    for (const AxisId axis : (plan_.batch | plan_.columns.own) - AxisSet::of(plan_.columns.axis))
      stretch[axis] = 1;
    if (plan_.columns.is_packed && !has_columns)
      outer.children.push_back(pack(plan_.columns, plan_.columns.axis, stretch));

    Block strip;
    append_outer(strip.loops, plan_.rows.own);
    if (plan_.rows.is_packed) {
      for (const AxisId axis : plan_.rows.own) stretch[axis] = 1;
      if (const AxisId axis = plan_.rows.axis; axis != kNoAxis) {
        stretch[axis] = std::min(tiling_.tile[axis], strip_height(problem_, plan_));
        strip.loops.push_back({axis, stretch[axis], Role::Serial});
      }
      strip.children.push_back(pack_rows(stretch));
    }
    strip.children.push_back(multiply(has_columns ? tiling_.task : stretch, {}));
    outer.children.push_back(std::move(strip));
    return outer;
  }

  /// `held` is how much of the columns is at hand. `blocks` are loops over the sum that each register tile
  /// runs for itself.
  [[nodiscard]] Block multiply(const Extents& held, const std::vector<Loop>& blocks) const {
    const std::int64_t held_bytes = volume(held, section_[plan_.columns.operand].axes) * size_of(expr_.dtype);
    Block leaf{.steps = {{plan_.id}}, .prefetches = prefetch_rows()};
    if (plan_.columns.is_packed && held_bytes > kNearBytes)
      leaf.prefetches.push_back({plan_.columns.operand, kLookahead * plan_.columns.step});
    // Columns that overflow the cache go past all the rows one panel at a time, rather than all past each
    // row.
    const bool columns_first = held_bytes > cache_budget(problem_.target);
    append_tile_loop(leaf.loops, columns_first ? plan_.columns : plan_.rows);
    append_tile_loop(leaf.loops, columns_first ? plan_.rows : plan_.columns);
    leaf.loops.insert(leaf.loops.end(), blocks.begin(), blocks.end());
    // The tile's accumulators take most of the registers, so a block has just one set.
    bool has_begun = false;
    for (const AxisId axis : plan_.inner) {
      leaf.loops.push_back({axis, 1, Role::Serial, has_begun});
      has_begun = has_begun || std::min(plan_.block[axis], tiling_.tile[axis]) > 1;
    }
    if (plan_.rows.axis != kNoAxis) leaf.loops.push_back({plan_.rows.axis, 1, Role::Unrolled});
    leaf.loops.push_back({plan_.columns.axis, plan_.lanes, Role::Vector});
    return leaf;
  }

  /// What an operand loads `along` an axis, `count` steps further `across` another.
  [[nodiscard]] std::vector<Prefetch> prefetch_source(const Side& side, AxisId along, AxisId across,
                                                      std::int64_t count) const {
    if (problem_.is_stage[side.operand]) return {};
    return prefetch_across(problem_, body_of(section_, Step{side.operand}, problem_.is_stage), along, across,
                           count);
  }

  /// For the multiplication, where the hardware cannot follow its rows.
  [[nodiscard]] std::vector<Prefetch> prefetch_rows() const {
    constexpr std::int64_t kShortRunBytes = 256;
    const AxisId along = plan_.inner.back();
    if (plan_.rows.axis == kNoAxis) return {};
    if (plan_.rows.is_packed) {
      if (!has_adjacent_rows()) return {};
      return {{plan_.rows.operand, kLookahead * strip_height(problem_, plan_)}};
    }
    const bool has_short_runs =
        plan_.inner.size() > 1 && plan_.block[along] * size_of(expr_.dtype) <= kShortRunBytes;
    if (!has_short_runs) return {};
    return prefetch_source(plan_.rows, along, plan_.rows.axis, plan_.rows.step);
  }

  [[nodiscard]] bool has_adjacent_rows() const {
    return plan_.rows.axis != kNoAxis && source_axis(problem_, plan_.rows.operand) == plan_.rows.axis;
  }

  /// A broadcast takes any layout, so rows that lie side by side stay so.
  [[nodiscard]] Block pack_rows(const Extents& stretch) const {
    if (has_adjacent_rows() && stretch[plan_.rows.axis] > 1) {
      Block copy = pack(plan_.rows, plan_.rows.axis, stretch);
      copy.prefetches = prefetch_source(plan_.rows, plan_.rows.axis, plan_.inner.back(), kLookahead);
      return copy;
    }
    Block copy = pack(plan_.rows, plan_.inner.back(), stretch);
    // Rows a power of two apart would compete for a few sets of the cache.
    constexpr std::int64_t kCriticalBytes = 1024;
    const std::int64_t size = size_of(expr_.dtype);
    if (stretch[plan_.inner.back()] * size % kCriticalBytes == 0) copy.steps[0].padding = kLineBytes / size;
    return copy;
  }

  /// Copies `stretch` of an operand so that it is contiguous `along` an axis.
  [[nodiscard]] Block pack(const Side& side, AxisId along, const Extents& stretch) const {
    const AxisSet axes = section_[side.operand].axes;
    const bool is_columns = &side == &plan_.columns;
    Block copy{
        .steps = {{.expr = side.operand, .panel = is_columns && stretch[along] > side.step ? side.step : 0}}};
    for (const AxisId axis : problem_.ordered(axes - expr_.over)) {
      if (axis != along) copy.steps[0].layout.push_back(axis);
    }
    for (const AxisId axis : plan_.inner) {
      if (axis != along && axes.has(axis)) copy.steps[0].layout.push_back(axis);
    }
    if (!axes.has(along)) {
      for (const AxisId axis : copy.steps[0].layout) copy.loops.push_back({axis, 1, Role::Serial});
      return copy;
    }

    const int lanes = is_columns ? plan_.lanes : choose_lanes(problem_, {side.operand}, stretch[along]);
    AxisId source = source_axis(problem_, side.operand);
    if (source == along || (source != kNoAxis && stretch[source] < 2)) source = kNoAxis;
    for (const AxisId axis : copy.steps[0].layout) {
      if (axis != source) copy.loops.push_back({axis, 1, Role::Serial});
    }
    copy.steps[0].layout.push_back(along);
    if (source == kNoAxis) {
      copy.loops.insert(copy.loops.end(), {{along, is_columns ? side.step : lanes, Role::Serial},
                                           {along, lanes, Role::Vector}});
      if (is_columns) copy.prefetches = prefetch_source(side, along, plan_.inner.back(), kLookahead);
    } else {
      append_transposing(copy.loops, source, along, lanes);
      if (is_columns) copy.prefetches = prefetch_source(side, source, along, copy.loops.back().step);
    }
    return copy;
  }

  const Problem& problem_;
  const Section& section_;
  const ContractionPlan& plan_;
  const Tiling& tiling_;
  const Expr& expr_;
};

}  // namespace

std::int64_t strip_height(const Problem& problem, const ContractionPlan& plan) {
  // Rows that lie along the sum are converted one register tile at a time. Others need whole vectors or
  // squares.
  constexpr std::int64_t kTiles = 8;
  return plan.rows.step * (source_axis(problem, plan.rows.operand) == plan.inner.back() ? 1 : kTiles);
}

ContractionBlocks write_contraction(const Problem& problem, const ContractionPlan& plan,
                                    const Tiling& tiling) {
  const Writer writer(problem, plan, tiling);
  return plan.method == Method::Dots ? writer.dots() : writer.tiles();
}

}  // namespace frit::schedule::cpu
