#include "cuda/schedule/layout.h"

#include <algorithm>
#include <optional>

#include "cuda/schedule/long_rows.h"
#include "kernel/contraction.h"
#include "kernel/dependence.h"

namespace frit::schedule::cuda {
namespace {

/// Registers for a thread's data. It has 255, and the more it takes the fewer teams run at once.
constexpr std::int64_t kDataRegisters = 96;
/// Registers for a row that would otherwise be read twice, which is worth having one team at a time.
constexpr std::int64_t kRowRegisters = 208;
/// Those of an elementwise nest, which has 80 in all so that three teams run at once.
constexpr std::int64_t kElementwiseRegisters = 60;
/// From the cost of a division on, an op is heavy: it has values of its own, and may branch for rare
/// operands.
constexpr int kHeavyCost = 5;
/// The most registers for one vector of a heavy op's results. With more, its own values do not fit.
constexpr std::int64_t kHeavyVectorRegisters = 8;
/// Instructions in the unrolled body of a pass, well within the instruction cache.
constexpr std::int64_t kBodyCost = 2048;

/// One team makes this many trips in about the time that a second launch takes.
constexpr std::int64_t kMinCutTrips = 8;
/// Stitched rows that fit on chip are cut, and so read again, only if there are fewer tasks than this.
constexpr std::int64_t kMinStitchedTasks = 64;

/// A shorter side than this is served as well by the first-level cache as by a transposed copy.
constexpr std::int64_t kMinTransposedSide = 16;

/// The registers that one element takes while `op` runs. Loads are all at the start, and stores at the end.
std::int64_t live_words(const Section& section, const std::vector<ExprId>& body, ExprId op) {
  std::vector<bool> is_needed(section.size());
  for (const ExprId user : body) {
    if (user <= op && section[user].kind != ExprKind::Store) continue;
    for (const ExprId operand : section[user].args) {
      if (operand != kernel::kNoExpr) is_needed[operand] = true;
    }
  }
  std::int64_t kept = 0;
  std::int64_t consumed = 0;
  for (const ExprId id : body) {
    if (id >= op && section[id].kind != ExprKind::Load) continue;
    const std::int64_t words = ceil_div(size_of(section[id].dtype), 4);
    if (is_needed[id]) kept += words;
    if (!is_needed[id] && std::ranges::count(section[op].args, id) != 0) consumed += words;
  }
  return kept + std::max<std::int64_t>(consumed, ceil_div(size_of(section[op].dtype), 4));
}

/// Shrinks an elementwise nest to `kElementwiseRegisters`. Each op runs on all of a thread's vectors before
/// the next starts, and the assembler cannot undo that order across the branches of a heavy op.
void fit_registers(const Section& section, std::vector<ExprId> body, Demand& demand) {
  std::erase_if(body, [&](ExprId id) { return !section[id].axes.has(demand.order[0]); });
  for (const ExprId op : body) {
    // `kernel::cost` takes a division by a scalar for a product.
    const bool divides = section[op].kind == ExprKind::Apply && section[op].op == graph::Op::Div;
    const int cost = std::max<int>(kernel::cost(section, op), divides ? graph::info(graph::Op::Div).cost : 0);
    if (cost < kHeavyCost) continue;
    const std::int64_t words = ceil_div(size_of(section[op].dtype), 4);
    demand.lanes = static_cast<int>(std::min<std::int64_t>(demand.lanes, kHeavyVectorRegisters / words));
    // Both are fitted to the assembler's counts. An instruction cannot hold a float64 coefficient.
    const std::int64_t own_values = 3 + cost / 12;
    const std::int64_t coefficients = words > 1 ? 2 * cost : 0;
    const std::int64_t room = (kElementwiseRegisters - coefficients) / demand.lanes - own_values * words;
    demand.unroll =
        floor_power_of_two(std::clamp<std::int64_t>(room / live_words(section, body, op), 1, demand.unroll));
  }
}

/// Threads along the reduced axes, where a warp reads along them.
std::int64_t threads_along_rows(const Demand& demand, const LayoutBuilder& spread, std::int64_t tasks) {
  if (demand.aligned_to != kernel::kNoExpr) return kBlockThreads;
  const Length row = spread.vectors(demand.reduced);
  const Length rows = spread.vectors(demand.domain - demand.reduced);
  // A single axis takes no more threads than it has work for, however many it is offered.
  const bool is_single = demand.reduced == AxisSet::of(demand.order[0]);
  const std::int64_t most =
      ceil_power_within(is_single ? Length(length::bounds(row).high) : row, 1, kBlockThreads);
  // Fewer threads on a row exchange less, so each gets several vectors: as many as it can hold, if stitched.
  const std::int64_t each = demand.is_stitched ? std::min(demand.unroll, demand.capacity) : 4 * demand.unroll;
  const auto wants_more = [&](std::int64_t threads) {
    // A warp that holds a whole row needs no barrier.
    const std::int64_t in_warp = demand.is_stitched && threads >= 32 ? 32 * demand.capacity : 0;
    return larger(row - std::max(threads * each, in_warp), tasks * kBlockThreads - rows * threads) > 0;
  };
  std::int64_t threads = std::min<std::int64_t>(most, std::max(8, 32 / demand.lanes));
  while (threads < most && wants_more(threads)) threads *= 2;
  return threads;
}

/// Threads along the reduced axes, where a warp reads across them, as in a sum down columns.
std::int64_t threads_down_columns(const Demand& demand, const LayoutBuilder& spread, Length columns,
                                  std::int64_t tasks) {
  const Length height = spread.vectors(demand.reduced);
  const std::int64_t narrowest = demand.is_stitched ? std::max(8, 32 / demand.lanes) : 32;
  const auto wants_more = [&](std::int64_t threads) {
    if (demand.is_stitched && height > threads * demand.capacity) return true;
    return columns * threads < tasks * kBlockThreads * demand.lanes && threads * demand.unroll < height;
  };
  std::int64_t threads = kBlockThreads / ceil_power_within(ceil_div(columns, demand.lanes), 1, kBlockThreads);
  while (threads * narrowest < kBlockThreads && wants_more(threads)) threads *= 2;
  return threads;
}

/// Tiles the step that combines a reduction's pieces. Few threads lie along the results, so that the rest
/// can share the pieces of each.
Tiling tile_combination(const Problem& problem, const Expr& reduction) {
  const AxisSet domain = reduction.axes;
  std::vector<AxisId> order = problem.fastest_first(domain);
  // The pieces of a contraction lie as its result does, whichever way its operands run.
  if (kernel::is_contraction(reduction) && !order.empty()) {
    const auto stored = std::find(order.begin(), order.end(), stored_along(problem, domain));
    std::rotate(order.begin(), stored, stored + 1);
  }
  LayoutBuilder spread(unit_tile(problem.section, {}), order, 1, Fit::Tight);
  spread.add_threads(domain,
                     floor_power_within(problem.section.volume(domain) / kBusyTasks, 8, kBlockThreads));
  const RegisterLayout layout = spread.finish();
  return {layout.held, layout.held, layout};
}

/// A square tile, if some load is not contiguous along the fastest axis and has to be transposed.
std::optional<Tiling> tile_transposition(const Problem& problem, const Demand& demand,
                                         const std::vector<ExprId>& body) {
  const Section& section = problem.section;
  const Extents whole = unit_tile(section, {});
  for (const ExprId id : body) {
    const AxisId source = transposed_from(section, section[id], demand.order[0], whole);
    if (source == kNoAxis || section[id].axes != demand.domain) continue;
    std::vector<AxisId> order = demand.order;
    std::erase(order, source);
    order.insert(order.begin() + 1, source);
    const int lanes = std::min(demand.lanes, kMaxTransposedLanes);
    LayoutBuilder spread =
        spread_by_banks(whole, order, lanes, transposed_size(section[id].dtype), demand.fit);
    // A side of 32 gives each warp a row. A side of 64 makes whole cache lines even of 16-bit elements.
    const bool is_large = demand.unroll >= 4 && section.volume(demand.domain) >= kBusyTasks * 64 * 64;
    const bool is_narrow = std::max(lanes, choose_lanes(section, {id}, source, demand.fit)) > 4;
    const std::int64_t side = is_large || is_narrow ? 64 : 32;
    for (const AxisId axis : {order[0], source})
      spread.add_registers(AxisSet::of(axis), std::max<std::int64_t>(1, side / spread.reach(axis)));
    const RegisterLayout layout = spread.finish();
    return Tiling{layout.held, layout.held, layout};
  }
  return std::nullopt;
}

}  // namespace

Demand assess(const Problem& problem, const std::vector<Step>& steps) {
  const Section& section = problem.section;
  Demand demand{.domain = domain(section, steps[0]), .reduced = {}, .order = {}, .fit = fit_for(problem)};
  demand.order = problem.fastest_first(demand.domain);
  const std::vector<ExprId> stitched = kernel::stitched_reductions(section);
  AxisSet row;
  for (const Step& step : steps) {
    const AxisSet over = reduced_axes(section, step);
    demand.reduced |= over;
    if (step.combines) demand.fit = Fit::Tight;  // Its spare threads share out the pieces.
    if (std::ranges::binary_search(stitched, step.expr)) row |= over;
  }
  demand.is_stitched = !row.empty();
  if (demand.is_stitched) demand.reduced = row;
  if (demand.domain.empty()) return demand;

  // The later passes of a stitched nest use the same layout.
  std::vector<Step> users = steps;
  for (ExprId id = 0; id < section.size() && demand.is_stitched; ++id) {
    if (problem.is_stage[id] && section[id].domain() == demand.domain) users.push_back({id});
  }
  const std::vector<ExprId> body = body_of(section, users, problem.is_stage);
  if (demand.reduced == AxisSet::of(demand.order[0]))
    demand.aligned_to = find_unaligned_rows(problem, body, demand.domain, demand.order[0]);
  demand.lanes = (demand.aligned_to == kernel::kNoExpr ? choose_lanes : widest_lanes)(
      section, body, demand.order[0], demand.fit);
  std::int64_t cost = 1;
  std::int64_t words = 1;
  for (const ExprId id : body) {
    const Expr& expr = section[id];
    if (!expr.domain().has(demand.order[0])) continue;
    cost += kernel::cost(section, id);
    // A broadcast operand is shared among a thread's vectors, or needed only briefly.
    const bool is_held = expr.kind == ExprKind::Load
                             ? expr.axes == demand.domain
                             : expr.kind == ExprKind::Reduce && expr.over != demand.reduced;
    if (is_held) words += ceil_div(size_of(expr.dtype), 4);
  }
  demand.capacity = std::clamp<std::int64_t>(
      std::min(kDataRegisters / words, 4 * kBodyCost / cost) / demand.lanes, 1, 32 / demand.lanes);
  // Several loads in flight for each thread hide the latency of memory.
  const std::int64_t wanted = demand.lanes == 1 ? 8 : 4;
  demand.unroll = floor_power_of_two(
      std::min({wanted, demand.capacity, (demand.is_stitched ? 2 : 1) * kBodyCost / (cost * demand.lanes)}));

  demand.is_read_once = demand.is_stitched && needs_one_sweep(problem, demand.domain);
  const Length length = section.volume(demand.reduced);
  const std::int64_t roomy =
      std::min(kRowRegisters / std::max<std::int64_t>(words - 1, 1), 8 * kBodyCost / cost) / demand.lanes;
  if (demand.is_stitched && !demand.is_read_once && demand.reduced == AxisSet::of(demand.order[0]) &&
      4 * length > kKeptBytes && length <= roomy * demand.lanes * kBlockThreads)
    demand.capacity = roomy;
  if (demand.reduced.empty()) fit_registers(section, body, demand);
  return demand;
}

ExprId aligned_load(const Problem& problem, const Nest& nest) {
  std::vector<Step> core = nest.passes[0].steps;
  std::erase_if(core, [&](const Step& step) { return !problem.is_stage[step.expr]; });
  if (nest.passes[0].is_contraction || nest.tiling.layout.domain != nest.passes[0].domain)
    return kernel::kNoExpr;
  const Demand demand = assess(problem, core);
  const auto is_single = [&](AxisId axis) { return nest.tiling.tile[axis] == 1; };
  const bool has_one_row = std::all_of((demand.domain - demand.reduced).begin(), AxisSet::end(), is_single);
  return has_one_row ? demand.aligned_to : kernel::kNoExpr;
}

RegisterLayout choose_layout(const Demand& demand, const Extents& lengths, std::int64_t tasks) {
  const AxisSet kept = demand.domain - demand.reduced;
  LayoutBuilder spread(lengths, demand.order, demand.lanes, demand.fit);
  Length unroll = demand.unroll;
  if (!demand.reduced.empty()) {
    spread.add_threads(demand.reduced,
                       demand.reduced.has(demand.order[0])
                           ? threads_along_rows(demand, spread, tasks)
                           : threads_down_columns(demand, spread, volume(lengths, kept), tasks));
    const Length trips = spread.trips(demand.reduced);
    const bool holds_rows = demand.is_stitched && trips <= demand.capacity;
    spread.add_registers(demand.reduced, holds_rows ? demand.capacity : demand.unroll);
    unroll = demand.aligned_to == kernel::kNoExpr ? larger(1, unroll / trips) : Length(1);
  }
  spread.add_threads(kept, kBlockThreads);
  spread.add_registers(
      kept, floor_power_within(smaller(unroll, spread.trips(kept) / (2 * tasks)), 1, demand.unroll));
  return spread.finish();
}

Tiling tile_rows(const Problem& problem, const Demand& demand) {
  const Section& section = problem.section;
  const RegisterLayout layout = choose_layout(demand, unit_tile(section, {}), kBusyTasks);
  const Length tasks = count_pieces(section, layout.held, demand.domain - demand.reduced);
  const Length trips = count_pieces(section, layout.held, demand.reduced);
  const Length points = volume(layout.held, demand.domain - demand.reduced) * section.volume(demand.reduced);
  const auto is_on_chip = [&] {
    return demand.is_read_once || (demand.is_stitched && 4 * points <= kKeptBytes);
  };
  const bool cuts =
      trips >= kMinCutTrips && tasks < kBusyTasks && (tasks < kMinStitchedTasks || !is_on_chip());
  const Extents tile = limit_pieces(problem, layout.held, demand.reduced,
                                    cuts ? smaller(kFullTasks / tasks, trips / 2) : Length(1));
  return {tile, tile, layout};
}

Tiling choose_tiling(const Problem& problem, const std::vector<Step>& core) {
  const Demand demand = assess(problem, core);
  for (const Step& step : core) {
    if (step.combines) return tile_combination(problem, problem.section[step.expr]);
  }
  if (demand.reduced.empty() && !demand.domain.empty()) {
    if (const auto squares =
            tile_transposition(problem, demand, body_of(problem.section, core, problem.is_stage)))
      return *squares;
  }
  return tile_rows(problem, demand);
}

AxisId transposed_from(const Section& section, const Expr& expr, AxisId along, const Extents& tile) {
  if (expr.kind != ExprKind::Load || expr.args[0] != kernel::kNoExpr || !expr.axes.has(along)) return kNoAxis;
  const AxisId source = contiguous_axis(section, expr);
  if (source == kNoAxis || source == along || !section.index(expr.index).is_affine()) return kNoAxis;
  return smaller(tile[source], tile[along]) >= kMinTransposedSide ? source : kNoAxis;
}

}  // namespace frit::schedule::cuda
