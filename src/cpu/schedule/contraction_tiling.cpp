// How the result of a contraction is shared among tasks and blocked for the caches.

#include <algorithm>
#include <numeric>

#include "cpu/schedule/contraction.h"
#include "kernel/causal.h"
#include "kernel/contraction.h"
#include "support/arith.h"

namespace frit::schedule::cpu {
namespace {

/// Products in a task that is worth starting.
constexpr std::int64_t kTaskProducts = std::int64_t{1} << 15;

/// A tile of stitched rows has a multiple of this many, which register tiles of 4, 6, 8 and 12 rows divide.
constexpr std::int64_t kRowUnit = 24;

/// The bytes of results that may wait for their epilogue in the first-level cache, beside the operands.
std::int64_t tile_bytes(const Target& target) { return target.caches.first * 3 / 4; }

/// Cycles for one element of an operand to come from memory, to come from the last cache, and to be packed.
constexpr double kFetchCycles = 0.5;
constexpr double kReadCycles = 0.1;
constexpr double kPackCycles = 0.8;
/// Cycles lost at the start of each stretch of memory, before the hardware prefetches it.
constexpr double kRunCycles = 48;

/// Evenly sized pieces of at most `most`, in multiples of `unit`.
Length even_piece(Length extent, Length most, Length unit) {
  const Length units = ceil_div(extent, unit);
  return smaller(extent, ceil_div(units, ceil_div(units, larger(1, most / unit))) * unit);
}

Extents capacities(Extents lengths) {
  for (Length& length : lengths) length = capacity(length);
  return lengths;
}

/// It plans for the capacity of each length, and `fitted` then adapts the plan to the lengths themselves.
class TileChooser {
 public:
  TileChooser(const Problem& problem, const Blocking& blocking)
      : problem_(problem),
        section_(problem.section),
        blocking_(blocking),
        expr_(section_[blocking.id]),
        planned_(capacities(unit_tile(section_, {}))),
        block_(capacities(blocking.block)),
        base_(capacities(blocking.piece)) {
    for (const AxisId axis : expr_.axes) base_[axis] = 1;
  }

  [[nodiscard]] Tiling for_dots() const {
    Extents tile = base_;
    for (const AxisId axis : blocking_.rows.own) tile[axis] = extent(axis);
    if (const AxisId axis = blocking_.columns.axis; axis != kNoAxis) {
      // A packed operand is packed by every task, so fewer and longer ones pay.
      const std::int64_t least = blocking_.rows.is_packed ? extent(axis) / (4 * problem_.target.threads) : 0;
      const std::int64_t wanted = std::clamp<std::int64_t>(
          std::max<std::int64_t>(least, kTaskProducts / volume(tile, expr_.domain())), 8, 4096);
      tile[axis] = even_piece(extent(axis), wanted, blocking_.columns.length);
    }
    fill(tile, expr_.axes - AxisSet::of(blocking_.rows.axis) - AxisSet::of(blocking_.columns.axis));
    return {tile, tile};
  }

  [[nodiscard]] Tiling for_lanes() const {
    Extents tile = base_;
    cover(tile, blocking_.rows, blocking_.rows.length);
    const AxisId axis = blocking_.columns.axis;
    const bool is_long = volume(base_, expr_.over) > volume(block_, expr_.over);
    tile[axis] =
        even_piece(extent(axis), is_long ? 0 : tile_bytes(problem_.target) / 8 / blocking_.rows.length,
                   blocking_.columns.length);
    Extents task = tile;
    if (is_long) {
      // The taps of a filter's gradient all read the same data, block by block.
      for (const AxisId own : blocking_.rows.own) task[own] = extent(own);
      return {task, task};
    }
    for (const AxisId along : problem_.fastest_first(expr_.axes)) {
      const std::int64_t more = std::max<std::int64_t>(1, 4 * kTaskProducts / volume(task, expr_.domain()));
      task[along] = even_piece(extent(along), task[along] * more, task[along]);
    }
    return {tile, task};
  }

  /// Tries the ways to cut rows and columns, and takes the one that finishes first on the target's threads.
  [[nodiscard]] Tiling for_tiles() const {
    const std::int64_t rows = volume(planned_, blocking_.rows.own);
    const std::int64_t columns = volume(planned_, blocking_.columns.own);
    const std::int64_t terms = volume(base_, expr_.over);
    const std::int64_t block = volume(block_, expr_.over);
    const std::int64_t room = cache_budget(problem_.target) / size_of(expr_.dtype);
    const std::int64_t strip = blocking_.rows.is_packed ? strip_height(problem_, blocking_) : 0;

    Tiling best;
    double least = 0;
    for (std::int64_t panels = 1;; panels += 1 + panels / 8) {
      Extents task = base_;
      const std::int64_t width = cover(task, blocking_.columns, panels * blocking_.columns.length);
      // If the columns fit the cache whole, rows go past them a few at a time. Otherwise the sum is blocked
      // outermost, and all of a task's accumulators have to fit beside one block of the columns.
      const bool keeps_columns = terms * (width + strip) <= room || rows <= blocking_.rows.length;
      const std::int64_t tallest =
          keeps_columns ? rows + blocking_.rows.length - 1 : (room - block * width) / width;
      if (panels > 1 &&
          (tallest < std::min(rows, 4 * blocking_.rows.length) || width * blocking_.rows.length > room / 32))
        break;
      for (std::int64_t pieces = 1; pieces <= 4 * problem_.target.threads; ++pieces) {
        cover(task, blocking_.rows, std::min(tallest, ceil_div(rows, pieces) + blocking_.rows.length - 1));
        const double time = finish_time(task);
        if (least != 0 && time >= least) continue;
        least = time;
        best = make_tiling(task, keeps_columns);
      }
      if (width == columns) break;
    }
    return best;
  }

  /// Cuts each axis that varies into as many tasks as were planned.
  [[nodiscard]] Tiling fitted(Tiling tiling) const {
    for (AxisId axis = 0; axis < section_.num_axes(); ++axis) {
      const Length length = section_.extent(axis);
      if (!length.varies()) continue;
      const std::int64_t tile = tiling.tile[axis];
      const std::int64_t task = tiling.task[axis];
      std::int64_t unit = tile < task ? tile : 1;
      for (const Side* side : {&blocking_.rows, &blocking_.columns})
        unit = side->axis == axis ? std::lcm(unit, side->length) : unit;
      if (!expr_.axes.has(axis)) {
        tiling.task[axis] = blocking_.piece[axis];
      } else if (task == extent(axis)) {
        tiling.task[axis] = length;
      } else if (task > unit) {
        tiling.task[axis] = round_up(ceil_div(length, ceil_div(extent(axis), task)), unit);
      }
      if (tile == task) tiling.tile[axis] = tiling.task[axis];
    }
    return tiling;
  }

 private:
  [[nodiscard]] std::int64_t extent(AxisId axis) const { return planned_[axis]; }

  /// Gives `box` about `most` rows or columns, in even pieces, and returns how many. It takes the whole axis
  /// of the register tile before more of the others.
  std::int64_t cover(Extents& box, const Side& side, std::int64_t most) const {
    if (side.axis == kNoAxis) return 1;
    box[side.axis] = even_piece(extent(side.axis), most, side.length);
    most /= extent(side.axis);
    for (const AxisId axis : problem_.fastest_first(side.own - AxisSet::of(side.axis))) {
      box[axis] = even_piece(extent(axis), most, 1);
      most /= extent(axis);
    }
    return volume(box, side.own);
  }

  /// How long the threads take over tasks of this size, in cycles for each summed term.
  [[nodiscard]] double finish_time(const Extents& size) const {
    const auto h = static_cast<double>(volume(size, blocking_.rows.own));
    const auto w = static_cast<double>(volume(size, blocking_.columns.own));
    const AxisId axis = blocking_.columns.axis;
    const bool cuts_runs =
        size[axis] < extent(axis) && source_axis(problem_, blocking_.columns.operand) == axis;
    const bool rows_stay = volume(size, section_[blocking_.rows.operand].axes) * size_of(expr_.dtype) <=
                           cache_budget(problem_.target);
    const double of_rows = h * (blocking_.rows.is_packed ? kPackCycles
                                : rows_stay              ? kReadCycles / 4
                                                         : kReadCycles);
    const double of_columns =
        w * (blocking_.columns.is_packed ? kPackCycles : kReadCycles) + (cuts_runs ? kRunCycles : 0);
    // Columns are fetched from memory while the task before multiplies, so only a thread's first waits for
    // all.
    const double fetch = w * kFetchCycles;
    const double task = std::max(h * w / (2.0 * blocking_.lanes), fetch) + of_rows + of_columns;
    // Threads never finish quite together, and the last one runs on for a part of a task.
    constexpr double kStraggler = 0.25;
    std::int64_t tasks = 1;
    for (const AxisId each : expr_.domain()) tasks *= ceil_div(extent(each), size[each]);
    return fetch + task * (static_cast<double>(ceil_div(tasks, problem_.target.threads)) + kStraggler);
  }

  [[nodiscard]] Tiling make_tiling(const Extents& size, bool keeps_columns) const {
    Tiling tiling{size, size};
    fill(tiling.task, blocking_.batch);
    const bool has_few_rows = volume(size, blocking_.rows.own) <= blocking_.rows.length;
    if (tiling.tile != tiling.task || !keeps_columns || has_few_rows) return {tiling.task, tiling.task};
    const auto narrow = [&](const Side& side, std::int64_t length) {
      for (const AxisId axis : side.own)
        tiling.tile[axis] = axis == side.axis ? std::min<Length>(size[axis], length) : Length(1);
    };
    if (has_plain_epilogue()) {
      // Each register tile is finished at once, so that its stores drain while the next is multiplied.
      narrow(blocking_.rows, blocking_.rows.length);
      narrow(blocking_.columns, blocking_.columns.length);
    } else {
      // The epilogue transposes square blocks in registers, so the tile takes 8 register tiles of rows.
      narrow(blocking_.rows, 8 * blocking_.rows.length);
      narrow(blocking_.columns, size[blocking_.columns.axis]);
    }
    return tiling;
  }

  /// Whether all that is read or written with the result lies along its columns.
  [[nodiscard]] bool has_plain_epilogue() const {
    for (ExprId id = 0; id < section_.size(); ++id) {
      const Expr& access = section_[id];
      if (access.is_access() && access.axes.covers(expr_.axes) && !access.axes.meets(expr_.over) &&
          contiguous_axis(section_, access) != blocking_.columns.axis) {
        return false;
      }
    }
    return true;
  }

  /// Gives a small task more of the axes outside its matrices.
  void fill(Extents& tile, AxisSet outer) const {
    for (const AxisId axis : problem_.fastest_first(outer)) {
      const std::int64_t more =
          std::min<std::int64_t>(kTaskProducts / volume(tile, expr_.domain()),
                                 tile_bytes(problem_.target) / 8 / volume(tile, expr_.axes));
      tile[axis] = std::clamp<Length>(tile[axis] * more, tile[axis], extent(axis));
    }
  }

  const Problem& problem_;
  const Section& section_;
  const Blocking& blocking_;
  const Expr& expr_;
  Extents planned_;
  Extents block_;
  Extents base_;  ///< One piece of the sum, for one element of the result.
};

}  // namespace

Tiling tile_contraction(const Problem& problem, const Blocking& blocking) {
  const TileChooser chooser(problem, blocking);
  if (blocking.method == Method::Lanes) return chooser.fitted(chooser.for_lanes());
  return chooser.fitted(blocking.method == Method::Dots ? chooser.for_dots() : chooser.for_tiles());
}

bool skips_queries(const Problem& problem) {
  if (!problem.stitches_contractions) return false;
  const std::optional<kernel::Triangle> triangle = kernel::find_triangle(problem.section);
  return triangle && kernel::row_axes(problem.section).has(triangle->keys);
}

std::pair<AxisId, Length> choose_stitched_rows(const Problem& problem) {
  const Section& section = problem.section;
  const auto [sharing, row_length] = kernel::describe_stitched_rows(section);
  const AxisId axis = problem.fastest(sharing);
  if (axis == kNoAxis) return {axis, 1};

  // Long rows overflow L1 at any height, so their tiles are taller, and the packed operands are read again
  // less often. So are those whose rows are the lanes of vectors.
  const Length extent = section.extent(axis);
  const bool decides_order = skips_queries(problem);
  const Length length = decides_order ? row_length : Length(capacity(row_length));
  const Length fitting = tile_bytes(problem.target) / (2 * length * 4);
  const bool is_tall = length * 4 >= problem.target.caches.first / 4 || axis == problem.order.back();
  const std::int64_t wanted =
      is_tall ? Length(2 * kRowUnit) : larger(kRowUnit, fitting / kRowUnit * kRowUnit);
  // A similar height is better if it leaves no short tile, and good register tiles divide it too.
  for (std::int64_t height = wanted * 4 / 3;
       height > wanted / 2 && !problem.varying.has(axis) && !decides_order; --height) {
    if (height == extent || (extent % height == 0 && (height % 8 == 0 || height % 7 == 0)))
      return {axis, height};
  }
  return {axis, std::min<Length>(extent, wanted)};
}

Tiling tile_stitched_rows(const Problem& problem) {
  const Section& section = problem.section;
  const AxisSet rows = kernel::row_axes(section);
  Extents tile = unit_tile(section, rows);
  const auto [axis, height] = choose_stitched_rows(problem);
  if (axis == kNoAxis) return {tile, tile};
  const Length extent = section.extent(axis);
  tile[axis] = height;
  Extents task = tile;
  const Length pieces = ceil_div(std::int64_t{4} * problem.target.threads, section.volume(rows) / extent);
  // Tiles that suit the top of a range are tall for its bottom, where pairs of them would load threads
  // unevenly.
  const bool is_planned_tall = extent.varies() && !skips_queries(problem) && height >= 2 * kRowUnit;
  const Length least = is_planned_tall ? height : 2 * height;
  task[axis] = even_piece(extent, larger(least, ceil_div(extent, pieces) + height - 1), height);
  // The rows of an image, say, share the packed operands too.
  for (const AxisId outer :
       problem.fastest_first(kernel::describe_stitched_rows(section).sharing - AxisSet::of(axis))) {
    const Length spare = count_pieces(section, task, rows) / (4 * problem.target.threads);
    task[outer] = even_piece(section.extent(outer), spare, 1);
  }
  return {tile, task};
}

}  // namespace frit::schedule::cpu
