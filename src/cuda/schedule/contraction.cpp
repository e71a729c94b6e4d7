#include "cuda/schedule/contraction.h"

#include <algorithm>
#include <functional>

#include "cuda/schedule/atoms.h"
#include "cuda/schedule/layout.h"
#include "kernel/contraction.h"

namespace frit::schedule::cuda {
namespace {

/// Terms that pass through shared memory at a time.
constexpr std::int64_t kBlock = 16;
/// A long sum with a small result is cut into pieces of at least this many terms.
constexpr std::int64_t kMinPiece = 64;

/// The longest of `axes`, and of equals the fastest.
AxisId longest(const Problem& problem, AxisSet axes) {
  if (axes.empty()) return kNoAxis;
  const std::vector<AxisId> order = problem.fastest_first(axes);
  // Lengths beyond 64, which fills a tile, count as equal.
  const auto length = [&](AxisId axis) { return smaller(64, problem.section.extent(axis)); };
  return *std::ranges::max_element(order, {}, length);
}

/// Each thread's accumulators: a vector or two, for a few rows.
RegisterLayout lay_out_product(const Problem& problem, ExprId id, const Extents& lengths, bool is_large) {
  const Expr& expr = problem.section[id];
  const Sides sides = choose_sides(problem, id);
  std::vector<AxisId> order{sides.columns, sides.rows};
  const AxisSet matrix = AxisSet::of(sides.columns) | AxisSet::of(sides.rows);
  for (const AxisId axis : expr.axes - matrix) order.push_back(axis);
  LayoutBuilder spread(lengths, order, size_of(expr.dtype) == 8 ? 2 : 4,
                       problem.stitches_contractions ? fit_for(problem) : Fit::Loose);
  spread.add_threads(AxisSet::of(sides.columns), 16);
  spread.add_threads(AxisSet::of(sides.rows), 64);
  spread.add_threads(AxisSet::of(sides.columns), 2);
  spread.add_registers(AxisSet::of(sides.rows), spread.reach(sides.rows) > 16 ? 2 : 4);
  if (is_large && spread.reach(sides.columns) <= 64) spread.add_registers(AxisSet::of(sides.columns), 2);
  return spread.finish();
}

/// For a contraction that is an ordinary reduction. Threads run along its larger operand.
Demand assess_untiled(const Problem& problem, ExprId id) {
  const Section& section = problem.section;
  const Expr& expr = section[id];
  const bool is_second =
      section.volume(section[expr.args[1]].axes) > section.volume(section[expr.args[0]].axes);
  const ExprId larger = expr.args[is_second ? 1 : 0];
  Demand demand{.domain = expr.domain(),
                .reduced = expr.over,
                .order = order_sum(problem, expr),
                .fit = fit_for(problem)};
  for (const AxisId axis : problem.fastest_first(expr.axes)) demand.order.push_back(axis);
  const auto source = std::find(demand.order.begin(), demand.order.end(), source_axis(problem, larger));
  if (source != demand.order.end()) std::rotate(demand.order.begin(), source, source + 1);
  if (!demand.order.empty())
    demand.lanes =
        choose_lanes(section, body_of(section, Step{larger}, problem.is_stage), demand.order[0], demand.fit);
  demand.unroll = demand.lanes >= 8 ? 2 : 4;
  return demand;
}

}  // namespace

std::vector<AxisId> order_sum(const Problem& problem, const Expr& expr) {
  const AxisSet contiguous =
      AxisSet::of(source_axis(problem, expr.args[0])) | AxisSet::of(source_axis(problem, expr.args[1]));
  std::vector<AxisId> order(expr.over.begin(), expr.over.end());
  const auto merit = [&](AxisId axis) {
    const Length extent = problem.section.extent(axis);
    return std::pair(contiguous.has(axis) && 2 * extent >= kBlock, extent);
  };
  std::ranges::stable_sort(order, std::greater(), merit);
  return order;
}

Sides choose_sides(const Problem& problem, ExprId id) {
  const Expr& expr = problem.section[id];
  const kernel::ContractionAxes axes = kernel::classify_axes(problem.section, id);
  // An operand that is already on chip should be the broadcast one, which takes any layout.
  const bool swaps =
      !problem.is_stage[expr.args[0]] && (problem.is_stage[expr.args[1]] || axes.own[1].empty() ||
                                          axes.own[0].has(stored_along(problem, axes.own[0] | axes.own[1])));
  const int row = swaps && !axes.own[0].empty() ? 1 : 0;
  return {expr.args[row], expr.args[1 - row], longest(problem, axes.own[row]),
          longest(problem, axes.own[1 - row])};
}

Block pack(const Problem& problem, ExprId operand, AxisId along, const Extents& stretch) {
  // Rows stay aligned for vectors, and neighbouring ones start in different banks.
  constexpr std::int64_t kPadding = 4;
  const AxisSet axes = problem.section[operand].axes;
  Step step{.expr = operand, .layout = problem.ordered(axes - AxisSet::of(along)), .padding = kPadding};
  if (axes.has(along)) step.layout.push_back(along);
  return write_copy(problem, step, source_axis(problem, operand), stretch,
                    shared_size(problem.section[operand].dtype));
}

bool is_tiled(const Section& section, ExprId contraction) {
  const kernel::ContractionAxes axes = kernel::classify_axes(section, contraction);
  const Length rows = section.volume(axes.own[0]);
  const Length columns = section.volume(axes.own[1]);
  return rows >= 8 && columns >= 8 && rows * columns >= 2 * kBlockThreads &&
         section.volume(section[contraction].over) >= 4;
}

Tiling tile_contraction(const Problem& problem, ExprId id) {
  const Section& section = problem.section;
  const Expr& expr = section[id];
  if (uses_atoms(problem, id)) return tile_for_atoms(problem, id);
  if (!is_tiled(section, id)) return tile_rows(problem, assess_untiled(problem, id));
  // Tasks are counted from the size of the result, since an epilogue may keep its axes from merging.
  const Length tasks = ceil_div(section.volume(expr.axes), 64 * 64);
  const RegisterLayout layout = lay_out_product(problem, id, unit_tile(section, {}), tasks >= 2 * kBusyTasks);
  Extents tile = layout.held;
  const std::vector<AxisId> sum = order_sum(problem, expr);
  const auto blocks = [&](AxisId axis) {
    return ceil_div(section.extent(axis), axis == sum[0] ? kBlock : 1);
  };
  const AxisId cut = *std::ranges::max_element(sum, {}, blocks);
  const Length pieces = smaller(kBusyTasks / tasks, section.volume(expr.over) / kMinPiece);
  if (pieces >= 4)
    tile[cut] = std::min(tile[cut], ceil_div(blocks(cut), pieces) * (cut == sum[0] ? kBlock : 1));
  return {tile, tile, layout};
}

Tiling tile_stitched_rows(const Problem& problem) {
  const Section& section = problem.section;
  const AxisSet rows = kernel::row_axes(section);
  Extents tile = unit_tile(section, rows);
  const kernel::StitchedRows stitched = kernel::describe_stitched_rows(section);
  if (const AxisId axis = problem.fastest(stitched.sharing.empty() ? rows : stitched.sharing);
      axis != kNoAxis) {
    // A product and the next operand take 32 kB, or twice that at the fewest rows that fill a team.
    constexpr std::int64_t kElements = 4096;
    const Length height = smaller(kElements / stitched.length, section.volume(rows) / kBusyTasks);
    // Rows that share no operand gain nothing from each other, unless they are short.
    const std::int64_t least = stitched.sharing.empty() && stitched.length >= kBlockThreads ? 1 : 16;
    tile[axis] = std::min<Length>(section.extent(axis), floor_power_within(height, least, 64));
  }
  return {tile, tile};
}

Block write_contraction(const Problem& problem, const Pass& pass, const Tiling& tiling) {
  const Section& section = problem.section;
  const ExprId id = pass.steps[0].expr;
  const Expr& expr = section[id];
  const Extents& tile = tiling.tile;
  // A tiny contraction may have joined a nest that was laid out for another stage.
  if (uses_atoms(problem, id)) {
    if (const Tiling own = tile_for_atoms(problem, id);
        own.layout.loops == tiling.layout.loops && own.tile == tile)
      return write_with_atoms(problem, pass, tiling);
  }
  const bool leads = !problem.stitches_contractions &&
                     tiling.layout.domain.covers(is_tiled(section, id) ? expr.axes : expr.domain());
  if (!is_tiled(section, id)) {
    return write_pass(problem, pass,
                      leads ? tiling.layout : choose_layout(assess_untiled(problem, id), tile, 1), tile);
  }

  const RegisterLayout layout = leads ? tiling.layout : lay_out_product(problem, id, tile, true);
  Block outer;
  Extents stretch = tile;
  for (const AxisId axis : problem.ordered(expr.axes)) {
    if (tile[axis] > layout.held[axis])
      outer.loops.push_back({axis, stretch[axis] = layout.held[axis], Role::Serial});
  }
  const std::vector<AxisId> sum = order_sum(problem, expr);
  for (auto axis = sum.rbegin(); axis != sum.rend(); ++axis) {
    stretch[*axis] = std::min<Length>(tile[*axis], *axis == sum[0] ? kBlock : 1);
    if (stretch[*axis] < tile[*axis])
      append_serial(outer.loops, *axis, tile[*axis], stretch[*axis], is_float(expr.dtype));
  }

  const Sides sides = choose_sides(problem, id);
  if (!problem.is_stage[sides.row_operand]) {
    const bool runs_along_rows = source_axis(problem, sides.row_operand) == sides.rows;
    outer.children.push_back(
        pack(problem, sides.row_operand, runs_along_rows ? sides.rows : sum[0], stretch));
  }
  if (!problem.is_stage[sides.column_operand])
    outer.children.push_back(pack(problem, sides.column_operand, sides.columns, stretch));
  Block multiply{.loops = {{sum[0], 1, Role::Serial, true}}, .steps = pass.steps};
  append_registers(multiply.loops, layout, expr.axes);
  outer.children.push_back(std::move(multiply));
  return outer;
}

}  // namespace frit::schedule::cuda
