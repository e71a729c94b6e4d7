// The loops of a contraction, and of the copies that pack its operands.

#include <algorithm>
#include <optional>
#include <utility>

#include "cpu/schedule/contraction.h"
#include "cpu/schedule/heuristics.h"
#include "cpu/schedule/prefetch.h"
#include "cpu/schedule/vectorise.h"
#include "support/arith.h"

namespace frit::schedule::cpu {
namespace {

/// How many terms ahead an operand is prefetched.
constexpr std::int64_t kLookahead = 8;

class Writer {
 public:
  Writer(const Problem& problem, const Blocking& blocking, const Tiling& tiling)
      : problem_(problem),
        section_(problem.section),
        blocking_(blocking),
        tiling_(tiling),
        expr_(section_[blocking.id]) {}

  [[nodiscard]] ContractionBlocks dots() const {
    const AxisId along = blocking_.inner.back();
    Block leaf{.steps = {{blocking_.id}}};
    append_outer(leaf.loops, expr_.axes);
    append_tile_loop(leaf.loops, blocking_.columns);
    append_tile_loop(leaf.loops, blocking_.rows);
    for (const AxisId axis : blocking_.inner)
      append_serial(leaf.loops, axis, tiling_.tile[axis], blocking_.block[axis], is_float(expr_.dtype));
    // Code that knows the extent has no loop over one vector, and so no sum of its own there.
    leaf.loops.back().continues_sum = blocking_.inner.size() > 1 && tiling_.tile[along] <= blocking_.lanes;
    for (const Side* side : {&blocking_.columns, &blocking_.rows}) {
      if (side->axis != kNoAxis) leaf.loops.push_back({side->axis, 1, Role::Unrolled});
    }
    leaf.loops.push_back({along, blocking_.lanes, Role::Vector});
    if (blocking_.columns.axis != kNoAxis)
      leaf.prefetches =
          prefetch_source(blocking_.columns, along, blocking_.columns.axis, blocking_.columns.length);
    if (!blocking_.rows.is_packed) return {.for_tile = std::move(leaf)};
    return {.for_tile = {.children = {pack(blocking_.rows, along, tiling_.tile), std::move(leaf)}}};
  }

  [[nodiscard]] ContractionBlocks lanes() const {
    const auto& [rows, columns] = std::tie(blocking_.rows, blocking_.columns);
    Block leaf{.steps = {{blocking_.id}}};
    append_blocks(leaf.loops);
    append_outer(leaf.loops, expr_.axes);
    append_tile_loop(leaf.loops, rows);
    append_tile_loop(leaf.loops, columns);
    append_terms(leaf.loops);
    // With the taps of a row unrolled, an element that several windows share is loaded once.
    constexpr std::int64_t kMaxUnrolledTaps = 9;
    const AxisId taps = blocking_.inner.back();
    if (!problem_.varying.has(taps) && section_.extent(taps) <= kMaxUnrolledTaps) {
      leaf.loops.back().by = section_.extent(taps);
      leaf.loops.push_back({taps, 1, Role::Unrolled});
    }
    append_registers(leaf.loops);
    return {.for_tile = std::move(leaf)};
  }

  [[nodiscard]] ContractionBlocks tiles() const {
    // Tiles share the packed columns of their task if each uses all of them, or whole panels of them.
    AxisSet whole = section_[blocking_.columns.operand].axes;
    const AxisId across = blocking_.columns.axis;
    if (!problem_.stitches_contractions)
      whole = whole - (known_factor(tiling_.tile[across]) % blocking_.columns.length == 0
                           ? blocking_.columns.own
                           : blocking_.columns.own - AxisSet::of(across));
    if (tiling_.tile == tiling_.task || volume(tiling_.tile, whole) != volume(tiling_.task, whole))
      return {.for_tile = by_blocks(false)};

    ContractionBlocks blocks;
    if (blocking_.columns.is_packed)
      blocks.for_task.push_back(pack(blocking_.columns, blocking_.columns.axis, tiling_.task));
    if (problem_.stitches_contractions) {
      blocks.for_tile = by_blocks(true);
      return blocks;
    }
    if (blocking_.rows.is_packed) {
      Extents strip = tiling_.task;
      for (const AxisId axis : problem_.ordered(blocking_.rows.own - AxisSet::of(blocking_.rows.axis))) {
        if (std::exchange(strip[axis], 1) > 1) blocks.for_strip.loops.push_back({axis, 1, Role::Serial});
      }
      if (const AxisId axis = blocking_.rows.axis; axis != kNoAxis) {
        strip[axis] = std::min(capacity(strip[axis]),
                               std::max(capacity(tiling_.tile[axis]), strip_height(problem_, blocking_)));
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
  /// A loop for each of `axes` that is longer than 1 in the tile and is not an axis of the register tile.
  void append_outer(std::vector<Loop>& loops, AxisSet axes) const {
    for (const AxisId axis :
         problem_.ordered(axes - AxisSet::of(blocking_.rows.axis) - AxisSet::of(blocking_.columns.axis))) {
      loops.push_back({axis, 1, Role::Serial});
    }
  }

  static void append_tile_loop(std::vector<Loop>& loops, const Side& side) {
    if (side.axis != kNoAxis) loops.push_back({side.axis, side.length, Role::Serial});
  }

  /// The loops that cut the tile's sum into blocks.
  void append_blocks(std::vector<Loop>& loops) const {
    for (const AxisId axis : blocking_.inner) {
      if (blocking_.block[axis] < tiling_.tile[axis])
        append_serial(loops, axis, tiling_.tile[axis], blocking_.block[axis], is_float(expr_.dtype));
    }
  }

  /// Adds one block of the sum after another to the whole tile, whose accumulators are in memory.
  [[nodiscard]] Block by_blocks(bool has_columns) const {
    Block outer;
    append_outer(outer.loops, blocking_.batch | blocking_.columns.own);
    append_blocks(outer.loops);
    Extents stretch = tiling_.tile;
    for (const AxisId axis : blocking_.inner) stretch[axis] = smaller(stretch[axis], blocking_.block[axis]);
    for (const AxisId axis : (blocking_.batch | blocking_.columns.own) - AxisSet::of(blocking_.columns.axis))
      stretch[axis] = 1;
    if (blocking_.columns.is_packed && !has_columns)
      outer.children.push_back(pack(blocking_.columns, blocking_.columns.axis, stretch));

    Block strip;
    append_outer(strip.loops, blocking_.rows.own);
    if (blocking_.rows.is_packed) {
      for (const AxisId axis : blocking_.rows.own) stretch[axis] = 1;
      if (const AxisId axis = blocking_.rows.axis; axis != kNoAxis) {
        stretch[axis] = std::min(capacity(tiling_.tile[axis]), strip_height(problem_, blocking_));
        strip.loops.push_back({axis, stretch[axis], Role::Serial});
      }
      strip.children.push_back(pack_rows(stretch));
    }
    strip.children.push_back(multiply(has_columns ? tiling_.task : stretch, {}));
    outer.children.push_back(std::move(strip));
    return outer;
  }

  /// The leaf that multiplies. `held` is the extents of the columns that it reads, and `blocks` are loops
  /// over the sum that go inside the loops over register tiles.
  [[nodiscard]] Block multiply(const Extents& held, const std::vector<Loop>& blocks) const {
    const std::int64_t held_bytes =
        capacity(volume(held, section_[blocking_.columns.operand].axes)) * size_of(expr_.dtype);
    Block leaf{.steps = {{blocking_.id}}, .prefetches = prefetch_rows()};
    if (blocking_.columns.is_packed && held_bytes > problem_.target.caches.first)
      leaf.prefetches.push_back({blocking_.columns.operand, kLookahead * blocking_.columns.length});
    if (const std::optional<Prefetch> next = prefetch_next_columns()) leaf.prefetches.push_back(*next);
    // If the columns overflow the cache, the loop over their panels goes outside the loop over rows. The few
    // rows of stitched stages stay in the first-level cache, and so can a panel.
    const bool columns_first = held_bytes > (problem_.stitches_contractions ? problem_.target.caches.first
                                                                            : cache_budget(problem_.target));
    append_tile_loop(leaf.loops, columns_first ? blocking_.columns : blocking_.rows);
    append_tile_loop(leaf.loops, columns_first ? blocking_.rows : blocking_.columns);
    leaf.loops.insert(leaf.loops.end(), blocks.begin(), blocks.end());
    append_terms(leaf.loops);
    append_registers(leaf.loops);
    return leaf;
  }

  /// The loops over one block of the sum. As a rule the tile's accumulators take most of the registers, so
  /// they share one set.
  void append_terms(std::vector<Loop>& loops) const {
    bool has_begun = false;
    for (const AxisId axis : blocking_.inner) {
      loops.push_back({axis, 1, Role::Serial, has_begun && !blocking_.nests_sums});
      has_begun = has_begun || (blocking_.block[axis] > 1 && tiling_.tile[axis] > 1);
    }
  }

  void append_registers(std::vector<Loop>& loops) const {
    if (blocking_.rows.axis != kNoAxis) loops.push_back({blocking_.rows.axis, 1, Role::Unrolled});
    loops.push_back({blocking_.columns.axis, blocking_.lanes, Role::Vector});
  }

  /// Prefetches for an operand's loads that are contiguous `along` an axis, `count` steps ahead `across` one.
  [[nodiscard]] std::vector<Prefetch> prefetch_source(const Side& side, AxisId along, AxisId across,
                                                      std::int64_t count) const {
    if (problem_.is_stage[side.operand]) return {};
    return prefetch_across(problem_, body_of(section_, Step{side.operand}, problem_.is_stage), along, across,
                           count);
  }

  /// Weights come from memory. If those of the next task follow this one's, it fetches them as it multiplies.
  [[nodiscard]] std::optional<Prefetch> prefetch_next_columns() const {
    const ExprId load = largest_load(problem_, blocking_.columns.operand);
    if (load == kernel::kNoExpr || !section_.index(section_[load].index).is_affine()) return std::nullopt;
    const Extents& task = tiling_.task;
    const AxisId next = problem_.fastest(cut_axes(section_, task));
    const Length elements = volume(task, section_[load].axes);
    if (!blocking_.columns.own.has(next) ||
        !is_same(section_.index(section_[load].index).stride(next) * task[next], elements))
      return std::nullopt;
    Length trips = volume(task, expr_.domain());
    for (const Side* side : {&blocking_.rows, &blocking_.columns}) {
      if (side->axis != kNoAxis) trips = trips / task[side->axis] * ceil_div(task[side->axis], side->length);
    }
    // At a slower pace, waiting for them is a small part of the task.
    constexpr std::int64_t kLeastPace = 3;
    const Length pace = ceil_div(elements * size_of(section_[load].dtype), trips);
    const std::int64_t fastest = capacity(pace);
    if (fastest < kLeastPace || fastest > kMaxPace) return std::nullopt;
    return Prefetch{load, elements, !problem_.varying.empty(), pace};
  }

  /// Prefetches the broadcast operand if its reads are too short or far apart for the hardware to predict.
  [[nodiscard]] std::vector<Prefetch> prefetch_rows() const {
    constexpr std::int64_t kShortRunBytes = 256;
    const AxisId along = blocking_.inner.back();
    if (blocking_.rows.axis == kNoAxis) return {};
    if (blocking_.rows.is_packed) {
      if (!has_adjacent_rows()) return {};
      return {{blocking_.rows.operand, kLookahead * strip_height(problem_, blocking_)}};
    }
    const bool has_short_runs =
        blocking_.inner.size() > 1 && blocking_.block[along] * size_of(expr_.dtype) <= kShortRunBytes;
    if (!has_short_runs) return {};
    return prefetch_source(blocking_.rows, along, blocking_.rows.axis, blocking_.rows.length);
  }

  [[nodiscard]] bool has_adjacent_rows() const {
    return blocking_.rows.axis != kNoAxis &&
           source_axis(problem_, blocking_.rows.operand) == blocking_.rows.axis;
  }

  /// Packs the broadcast operand. Any layout will do, so adjacent rows stay so and need no transpose.
  [[nodiscard]] Block pack_rows(const Extents& stretch) const {
    if (has_adjacent_rows() && stretch[blocking_.rows.axis] > 1) {
      Block copy = pack(blocking_.rows, blocking_.rows.axis, stretch);
      copy.prefetches =
          prefetch_source(blocking_.rows, blocking_.rows.axis, blocking_.inner.back(), kLookahead);
      return copy;
    }
    Block copy = pack(blocking_.rows, blocking_.inner.back(), stretch);
    // Rows a power of two apart would compete for a few sets of the cache.
    constexpr std::int64_t kCriticalBytes = 1024;
    const std::int64_t size = size_of(expr_.dtype);
    if (stretch[blocking_.inner.back()].varies() ||
        stretch[blocking_.inner.back()] * size % kCriticalBytes == 0)
      copy.steps[0].padding = kLineBytes / size;
    return copy;
  }

  /// Copies `stretch` of an operand so that it is contiguous `along` an axis.
  [[nodiscard]] Block pack(const Side& side, AxisId along, const Extents& stretch) const {
    const AxisSet axes = section_[side.operand].axes;
    const bool is_columns = &side == &blocking_.columns;
    Block copy{.steps = {{.expr = side.operand,
                          .panel = is_columns && capacity(stretch[along]) > side.length ? side.length : 0}}};
    for (const AxisId axis : problem_.ordered(axes - expr_.over)) {
      if (axis != along) copy.steps[0].layout.push_back(axis);
    }
    for (const AxisId axis : blocking_.inner) {
      if (axis != along && axes.has(axis)) copy.steps[0].layout.push_back(axis);
    }
    if (!axes.has(along)) {
      for (const AxisId axis : copy.steps[0].layout) copy.loops.push_back({axis, 1, Role::Serial});
      return copy;
    }

    const int lanes =
        is_columns ? blocking_.lanes : choose_lanes(problem_, {side.operand}, capacity(stretch[along]));
    AxisId source = source_axis(problem_, side.operand);
    if (source == along || (source != kNoAxis && stretch[source] < 2)) source = kNoAxis;
    for (const AxisId axis : copy.steps[0].layout) {
      if (axis != source) copy.loops.push_back({axis, 1, Role::Serial});
    }
    copy.steps[0].layout.push_back(along);
    if (source == kNoAxis) {
      copy.loops.insert(copy.loops.end(), {{along, is_columns ? side.length : lanes, Role::Serial},
                                           {along, lanes, Role::Vector}});
      if (is_columns) copy.prefetches = prefetch_source(side, along, blocking_.inner.back(), kLookahead);
    } else {
      append_transposing(copy.loops, source, along, lanes);
      if (is_columns) copy.prefetches = prefetch_source(side, source, along, copy.loops.back().by);
    }
    return copy;
  }

  const Problem& problem_;
  const Section& section_;
  const Blocking& blocking_;
  const Tiling& tiling_;
  const Expr& expr_;
};

}  // namespace

std::int64_t strip_height(const Problem& problem, const Blocking& blocking) {
  // Rows contiguous along the sum are packed one register tile at a time. Others are copied as vectors across
  // the rows, or transposed in squares, and so need several tiles of rows.
  constexpr std::int64_t kTiles = 8;
  return blocking.rows.length *
         (source_axis(problem, blocking.rows.operand) == blocking.inner.back() ? 1 : kTiles);
}

ContractionBlocks write_contraction(const Problem& problem, const Blocking& blocking, const Tiling& tiling) {
  const Writer writer(problem, blocking, tiling);
  if (blocking.method == Method::Lanes) return writer.lanes();
  return blocking.method == Method::Dots ? writer.dots() : writer.tiles();
}

}  // namespace frit::schedule::cpu
