// The loops of a nest and of each of its passes.

#include <algorithm>
#include <unordered_map>

#include "cpu/schedule/contraction.h"
#include "cpu/schedule/heuristics.h"
#include "cpu/schedule/prefetch.h"
#include "cpu/schedule/vectorise.h"

namespace frit::schedule::cpu {
namespace {

/// Rows that a column reduction adds in registers between visits to its accumulators in memory.
constexpr std::int64_t kRowsAtOnce = 8;

/// Up to this many points, unrolling saves nanoseconds and costs milliseconds of compile time.
constexpr std::int64_t kRolledVolume = 2048;

class NestWriter {
 public:
  NestWriter(const Problem& problem, const Nest& nest, std::vector<bool> ready)
      : problem_(problem),
        section_(problem.section),
        nest_(nest),
        tile_(nest.tiling.tile),
        ready_(std::move(ready)) {}

  Block run() {
    Block task{.loops = grid_loops(problem_, nest_)};
    Block tile{.loops = tile_loops(problem_, nest_)};
    Block strip;
    for (const Pass& pass : nest_.passes) vector_axes_.push_back(shared_vector_axis(pass));
    for (std::size_t i = 0; i < nest_.passes.size(); ++i) {
      const Pass& pass = nest_.passes[i];
      const Blocking blocking =
          pass.is_contraction ? choose_blocking(problem_, pass.steps[0].expr) : Blocking{};
      if (blocking.method == Method::Small) {
        transpose_loads(pass, vector_axes_[i], tile.children);
        tile.children.push_back(write_pass(pass, vector_axes_[i]));
        if (tile_rows_ != kNoAxis && pass.domain.has(tile_rows_) && pass.over.empty())
          tile.children.back().prefetches =
              prefetch_next_rows(problem_, body(pass), vector_axes_[i], tile_rows_, tile_[tile_rows_]);
      } else {
        ContractionBlocks blocks = write_contraction(problem_, blocking, nest_.tiling);
        std::move(blocks.for_task.begin(), blocks.for_task.end(), std::back_inserter(task.children));
        if (!blocks.for_strip.children.empty()) strip = std::move(blocks.for_strip);
        tile.children.push_back(std::move(blocks.for_tile));
        const AxisId rows = blocking.rows.axis;
        if (rows != kNoAxis && !problem_.stitches_contractions && tile_ != nest_.tiling.task)
          tile_rows_ = rows;
      }
      for (const Step& step : pass.steps) ready_[step.expr] = true;
    }
    return wrap(std::move(task), wrap(std::move(strip), std::move(tile)));
  }

 private:
  /// Makes `inner` the last child of `outer`, or merges the two if it would be the only one.
  static Block wrap(Block outer, Block inner) {
    if (outer.children.empty()) {
      inner.loops.insert(inner.loops.begin(), outer.loops.begin(), outer.loops.end());
      return inner;
    }
    outer.children.push_back(std::move(inner));
    return outer;
  }

  [[nodiscard]] std::vector<ExprId> body(const Pass& pass) const {
    return body_of(section_, pass.steps, ready_);
  }

  /// Passes over one domain agree on their vector axis, since they hand values on in its order.
  [[nodiscard]] AxisId shared_vector_axis(const Pass& of) const {
    const std::vector<ExprId> all = body_of(section_, nest_.steps_over(of.domain), ready_);
    // What stays on chip between two contractions is read along the vectors that the first one wrote.
    const auto is_large_access = [&](ExprId id) {
      return section_[id].is_access() && section_[id].axes == of.domain;
    };
    for (const Pass& pass : nest_.passes) {
      const ExprId id = pass.steps[0].expr;
      if (!pass.is_contraction || section_[id].axes != of.domain || std::ranges::any_of(all, is_large_access))
        continue;
      const Blocking blocking = choose_blocking(problem_, id);
      if (blocking.method == Method::Tiles || blocking.method == Method::Lanes) return blocking.columns.axis;
    }
    // A small contraction is never vectorised along its sum, whose order must not depend on the epilogue.
    return choose_vector_axis(problem_, all, of.is_contraction ? of.domain - of.over : of.domain, tile_);
  }

  /// Adds a block for each load that runs across `axis`, which copies its tile square by square.
  void transpose_loads(const Pass& pass, AxisId axis, std::vector<Block>& blocks) {
    if (axis == kNoAxis) return;
    for (const ExprId id : body(pass)) {
      const Expr& load = section_[id];
      const AxisId source = transposed_from(section_, load, axis, tile_);
      if (source == kNoAxis || !load.axes.covers(cut_axes(section_, tile_))) continue;
      Block copy{.steps = {{id}}};
      for (const AxisId other : problem_.ordered(load.axes - AxisSet::of(axis) - AxisSet::of(source))) {
        copy.loops.push_back({other, 1, Role::Serial});
      }
      append_transposing(copy.loops, source, axis,
                         choose_lanes(problem_, {id}, smaller(tile_[axis], tile_[source])));
      copy.prefetches = prefetch_across(problem_, {id}, source, axis, copy.loops.back().by);
      blocks.push_back(std::move(copy));
      ready_[id] = true;
      transposed_rows_ = source;
    }
  }

  /// Where several passes share a tile that stays in a cache, the second prefetches the next tile.
  [[nodiscard]] std::vector<Prefetch> choose_prefetches(const Pass& pass, AxisId axis) const {
    std::vector<const Pass*> sharing;
    for (const Pass& other : nest_.passes) {
      if (other.domain == pass.domain && !other.is_contraction) sharing.push_back(&other);
    }
    const AxisId next = problem_.fastest(task_axes(problem_, nest_, tile_));
    if (sharing.size() < 2 || next == kNoAxis || volume(tile_, pass.domain) > near_elements(problem_.target))
      return prefetch_along(problem_, body(pass), axis, tile_);
    if (&pass != sharing[1]) return {};
    std::vector<ExprId> exprs = body_of(section_, nest_.steps_over(pass.domain), problem_.is_stage);
    std::erase_if(exprs, [&](ExprId id) { return ready_[id]; });
    return prefetch_across(problem_, exprs, axis, next, tile_[next]);
  }

  /// The lanes of a vector, and of all the vectors that run side by side: enough to hide the latency of a
  /// short body, and few for a long one. They suit any length of the `varying` axes.
  [[nodiscard]] std::pair<int, std::int64_t> choose_widths(const Pass& pass, const std::vector<ExprId>& exprs,
                                                           AxisId axis, AxisSet varying) const {
    const Length length = varying.has(axis) ? Length(INT32_MAX) : tile_[axis];
    // Gathers and scatters take an instruction or more for each lane, so wider ones only add code.
    constexpr std::int64_t kMaxScatteredLanes = 16;
    const bool scatters = std::any_of(exprs.begin(), exprs.end(),
                                      [&](ExprId id) { return is_scattered(section_, section_[id], axis); });
    // The arithmetic of an index that picks a whole row is scalar.
    std::vector<ExprId> in_lanes = exprs;
    std::erase_if(in_lanes, [&](ExprId id) {
      return section_[id].dtype == DType::I64 && !section_[id].domain().has(axis);
    });
    const int lanes =
        choose_lanes(problem_, in_lanes, scatters ? smaller(length, kMaxScatteredLanes) : length);

    // A tiny pass is not unrolled, unless that would change the order of a sum over more than two vectors.
    const bool is_tiny = !pass.domain.meets(varying) && section_.volume(pass.domain) <= kRolledVolume &&
                         !(pass.over.has(axis) && length > 2 * lanes && rounds_in_reduction(pass));
    int cost = 0;
    for (const ExprId id : exprs) cost += section_[id].domain().has(axis) ? kernel::cost(section_, id) : 0;
    // Nor is one that is a small part of the work. A point of a contraction is a single instruction.
    const bool has_contraction = std::ranges::any_of(nest_.passes, &Pass::is_contraction);
    const std::int64_t weight = has_contraction ? std::max(1, cost + 8 * !pass.over.empty()) : 1;
    if (scatters || is_tiny || 16 * weight * section_.volume(pass.domain) <= kernel::peak_volume(section_))
      return {lanes, lanes};
    // A core keeps about eight instructions in flight, and finds them only among the next few dozen. So a
    // long body whose instructions mostly wait for one another, as in an iteration, is worth more code.
    const bool waits = pass.over.empty() && 4 * longest_chain(exprs, axis) >= cost;
    const int most = waits ? 1024 : 256;
    std::int64_t unroll = pass.over.empty() && cost < 12 ? 2 : 4;
    while (unroll > 1 && (unroll * cost > most || unroll * lanes / 2 >= length)) unroll /= 2;
    return {lanes, lanes * unroll};
  }

  /// The most expressions along `axis` of which each needs the one before.
  [[nodiscard]] int longest_chain(std::vector<ExprId> exprs, AxisId axis) const {
    std::ranges::sort(exprs);
    std::unordered_map<ExprId, int> chains;
    int longest = 0;
    for (const ExprId id : exprs) {
      if (!section_[id].domain().has(axis)) continue;
      int before = 0;
      for (const ExprId operand : section_.operands(id)) before = std::max(before, chains[operand]);
      chains[id] = before + 1;
      longest = std::max(longest, before + 1);
    }
    return longest;
  }

  [[nodiscard]] AxisId interleaved_axis(const Pass& pass, AxisId axis) const {
    for (const Step& step : pass.steps) {
      if (!pass.over.empty()) break;
      const AxisId inner = interleaved_with(section_, section_[step.expr], axis, tile_);
      if (inner != kNoAxis && !problem_.varying.has(inner)) return inner;
    }
    return kNoAxis;
  }

  [[nodiscard]] bool rounds_in_reduction(const Pass& pass) const {
    return std::ranges::any_of(pass.steps,
                               [&](const Step& step) { return depends_on_order(section_[step.expr]); });
  }

  [[nodiscard]] Block write_pass(const Pass& pass, AxisId axis) const {
    Block block;
    for (Step step : pass.steps) {
      const Expr& expr = section_[step.expr];
      if (expr.kind == ExprKind::Load && !problem_.is_stage[step.expr] && ready_[step.expr])
        continue;  // `transpose_loads` has given it a block of its own.
      step.streams = problem_.target.has_streaming_stores && expr.kind == ExprKind::Store &&
                     !expr.overwrites &&
                     section_.volume(expr.axes) * size_of(expr.dtype) >= problem_.target.caches.last;
      block.steps.push_back(step);
    }
    if (axis == kNoAxis) {
      for (const AxisId along : pass.over) block.loops.push_back({along, 1, Role::Serial});
      return block;
    }

    const std::vector<ExprId> exprs = body(pass);
    const auto [lanes, width] = choose_widths(pass, exprs, axis, problem_.varying);
    const auto is_narrow = [&] { return tile_[axis] <= choose_widths(pass, exprs, axis, {}).second; };
    const auto append = [&](AxisId along, std::int64_t step) {
      append_serial(block.loops, along, tile_[along], step, sums_floats(section_, pass, along));
    };
    const AxisSet others = pass.domain - AxisSet::of(axis);
    const std::vector<AxisId> reduced = pass.is_contraction
                                            ? choose_blocking(problem_, pass.steps[0].expr).inner
                                            : problem_.ordered(others & pass.over);
    const AxisId inner = interleaved_axis(pass, axis);
    for (const AxisId kept : problem_.ordered(others - pass.over - AxisSet::of(inner))) append(kept, 1);

    if (inner != kNoAxis) {
      append(axis, lanes);
      append(inner, tile_[inner]);
      block.loops.push_back({inner, 1, Role::Unrolled});
    } else if (pass.over.has(axis) || reduced.empty()) {
      for (const AxisId along : reduced) append(along, 1);
      append(axis, width);
      const AxisId rows = transposed_rows_;
      block.prefetches = rows != kNoAxis && pass.domain.has(rows) && tile_[axis] < section_.extent(axis)
                             ? prefetch_short_rows(problem_, block, exprs, axis, rows)
                             : choose_prefetches(pass, axis);
    } else if (is_narrow() || volume(tile_, pass.over) <= 2 * kRowsAtOnce) {
      append(axis, width);
      for (const AxisId along : reduced) append(along, 1);
      if (is_narrow()) block.prefetches = choose_prefetches(pass, axis);
    } else {
      // Whole rows stream past accumulators in memory, a few rows at a time.
      const AxisId rows = reduced.back();
      for (const AxisId along : reduced) append(along, along == rows ? kRowsAtOnce : 1);
      append(axis, width);
      block.loops.push_back({rows, 1, Role::Serial});
      block.prefetches = prefetch_across(problem_, exprs, axis, rows, kRowsAtOnce);
    }
    block.loops.push_back({axis, lanes, Role::Vector});
    return block;
  }

  const Problem& problem_;
  const Section& section_;
  const Nest& nest_;
  const Extents& tile_;
  std::vector<bool> ready_;  ///< Values that the next pass reads rather than computes.
  std::vector<AxisId> vector_axes_;
  AxisId tile_rows_ = kNoAxis;        ///< In an epilogue of one register tile, the axis of its rows.
  AxisId transposed_rows_ = kNoAxis;  ///< The axis along which the latest transposed load was contiguous.
};

}  // namespace

void append_transposing(std::vector<Loop>& loops, AxisId source, AxisId along, int lanes) {
  constexpr int kMaxSide = 16;
  const int side = std::min(kMaxSide, lanes);
  loops.insert(loops.end(), {{along, side, Role::Serial},
                             {source, side, Role::Serial},
                             {source, 1, Role::Unrolled},
                             {along, side, Role::Vector}});
}

Block write_loops(const Problem& problem, const Nest& nest, const std::vector<bool>& ready) {
  return NestWriter(problem, nest, ready).run();
}

}  // namespace frit::schedule::cpu
