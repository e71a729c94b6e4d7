#include "cuda/schedule/spread.h"

#include <algorithm>

#include "support/arith.h"

namespace frit::schedule::cuda {
namespace {

/// Whether a vector of `lanes` along `axis` starts at a multiple of its length, or is one element repeated.
bool is_aligned(const kernel::Index& index, AxisId axis, int lanes) {
  return index.constant % lanes == 0 &&
         std::all_of(index.terms.begin(), index.terms.end(), [&](const kernel::Term& term) {
           return term.atom.axes.has(axis) || term.coefficient % lanes == 0;
         });
}

bool runs_along(const Section& section, const Expr& expr, AxisId axis) {
  return (expr.is_access() || expr.kind == ExprKind::Random) && contiguous_axis(section, expr) == axis;
}

}  // namespace

LayoutBuilder::LayoutBuilder(const Extents& lengths, const std::vector<AxisId>& order, int lanes)
    : lengths_(lengths) {
  for (const AxisId axis : order) {
    const std::int64_t step = shares_.empty() ? lanes : 1;
    shares_.push_back({axis, step, ceil_div(lengths[axis], step)});
  }
}

std::int64_t LayoutBuilder::vectors(AxisSet axes) const {
  std::int64_t product = 1;
  for (const AxisLayout& share : shares_) product *= axes.has(share.axis) ? share.vectors : 1;
  return product;
}

std::int64_t LayoutBuilder::trips(AxisSet axes) const {
  std::int64_t product = 1;
  for (const AxisLayout& share : shares_) product *= axes.has(share.axis) ? share.trips() : 1;
  return product;
}

void LayoutBuilder::add_threads(AxisSet axes, std::int64_t most) {
  std::int64_t spare = kBlockThreads;
  for (const AxisLayout& share : shares_) spare /= share.threads;
  most = std::min(most, spare);
  // The first round adds only threads that are busy on nearly every trip. The second adds any that have work.
  for (const bool is_thrifty : {true, false}) {
    for (AxisLayout& share : shares_) {
      if (!axes.has(share.axis)) continue;
      const std::int64_t trips = share.trips();
      // Fewer than this along the fastest axis would leave cache lines partly read.
      const std::int64_t least = &share == shares_.data() ? std::max<std::int64_t>(8, 32 / share.lanes) : 1;
      std::int64_t more = std::min(most, ceil_power_of_two(trips));
      while (is_thrifty && more > 1 && more * share.threads > least && 4 * round_up(trips, more) > 5 * trips)
        more /= 2;
      share.threads *= more;
      most /= more;
    }
  }
}

void LayoutBuilder::add_registers(AxisSet axes, std::int64_t most) {
  // Unless it fits whole, the fastest axis gets registers last: those along another axis can share the values
  // that vary only along the fastest.
  for (const bool takes_part_of_fastest : {false, true}) {
    for (AxisLayout& share : shares_) {
      const std::int64_t trips = share.trips();
      if (!axes.has(share.axis) || (&share == shares_.data() && trips > most && !takes_part_of_fastest))
        continue;
      const std::int64_t more = ceil_div(trips, ceil_div(trips, most));
      share.registers *= more;
      most /= more;
    }
  }
}

RegisterLayout LayoutBuilder::finish() const {
  RegisterLayout layout{.held = lengths_};
  int stride = 1;
  for (const AxisLayout& share : shares_) {
    layout.domain |= AxisSet::of(share.axis);
    const std::int64_t reach = share.lanes * share.threads * share.registers;
    layout.held[share.axis] = std::min<std::int64_t>(lengths_[share.axis], reach);
    if (reach == 1) continue;
    const auto threads = static_cast<int>(share.threads);
    layout.loops.insert(layout.loops.begin(), {.axis = share.axis,
                                               .by = share.lanes,
                                               .role = share.lanes > 1 ? Role::Vector : Role::Unrolled,
                                               .threads = threads,
                                               .thread_stride = stride});
    stride *= threads;
  }
  return layout;
}

AxisId stored_along(const Problem& problem, AxisSet axes) {
  for (const ExprId store : problem.section.stores()) {
    const AxisId axis = contiguous_axis(problem.section, problem.section[store]);
    if (axes.has(axis)) return axis;
  }
  return problem.fastest(axes);
}

int widest_lanes(const Section& section, const std::vector<ExprId>& body, AxisId axis) {
  // The most bytes in one vector. Lanes take registers, and shared memory when threads merge their sums.
  constexpr int kMaxLaneBytes = 64;
  int widest = 1;
  int lanes = 1;
  for (const ExprId id : body) {
    const Expr& expr = section[id];
    if (!expr.domain().has(axis)) continue;
    const bool carries_place = expr.kind == ExprKind::Reduce && expr.index != kernel::kNoIndex;
    widest =
        std::max(widest, carries_place ? 16 : std::max(size_of(expr.dtype), is_float(expr.dtype) ? 8 : 1));
    if (runs_along(section, expr, axis))
      lanes = std::max(lanes, frit::cuda::kWidestAccess / size_of(expr.dtype));
  }
  return static_cast<int>(
      std::min<std::int64_t>({lanes, kMaxLaneBytes / widest, ceil_power_of_two(section.extent(axis))}));
}

int choose_lanes(const Section& section, const std::vector<ExprId>& body, AxisId axis) {
  int lanes = widest_lanes(section, body, axis);
  for (; lanes > 1; lanes /= 2) {
    std::int64_t balance = 0;
    for (const ExprId id : body) {
      const Expr& run = section[id];
      if (!runs_along(section, run, axis)) continue;
      // Philox makes four words at once, which saves as much time as many bytes of traffic.
      const std::int64_t weight = section.volume(run.axes) * (run.is_access() ? size_of(run.dtype) : 16);
      balance += is_aligned(section.index(run.index), axis, lanes) ? weight : -weight;
    }
    if (balance >= 0) break;
  }
  return lanes;
}

void append_registers(std::vector<Loop>& loops, const RegisterLayout& layout, AxisSet axes) {
  std::copy_if(layout.loops.begin(), layout.loops.end(), std::back_inserter(loops),
               [&](const Loop& loop) { return axes.has(loop.axis); });
}

Block write_pass(const Problem& problem, const Pass& pass, const RegisterLayout& layout,
                 const Extents& lengths) {
  Block leaf{.steps = pass.steps};
  // The reduced axes come last, so that accumulators stay in registers.
  for (const AxisSet axes : {pass.domain - pass.over, pass.over}) {
    for (const AxisId axis : problem.ordered(axes)) {
      if (lengths[axis] > layout.held[axis])
        append_serial(leaf.loops, axis, lengths[axis], layout.held[axis],
                      sums_floats(problem.section, pass, axis));
    }
  }
  append_registers(leaf.loops, layout, pass.domain);
  return leaf;
}

LayoutBuilder spread_by_banks(const Extents& lengths, const std::vector<AxisId>& order, int lanes,
                              int element_bytes) {
  constexpr int kBankBytes = 128;
  LayoutBuilder spread(lengths, order, lanes);
  spread.add_threads(AxisSet::of(order[0]), std::clamp(kBankBytes / (lanes * element_bytes), 1, 32));
  for (std::size_t i = 1; i <= order.size(); ++i)
    spread.add_threads(AxisSet::of(order[i % order.size()]), kBlockThreads);
  return spread;
}

Block write_copy(const Problem& problem, const Step& step, AxisId source, const Extents& lengths,
                 int element_bytes) {
  constexpr std::int64_t kMaxRegisters = 8;
  const Expr& expr = problem.section[step.expr];
  if (expr.axes.empty()) return {.steps = {step}};
  if (source == kNoAxis) source = problem.fastest(expr.axes);
  std::vector<AxisId> order = problem.fastest_first(expr.axes - AxisSet::of(source));
  order.insert(order.begin(), source);
  // A piece that starts inside a vector cannot be read as vectors.
  int lanes = choose_lanes(problem.section, body_of(problem.section, step, problem.is_stage), source);
  while (lengths[source] < problem.section.extent(source) && lengths[source] % lanes != 0) lanes /= 2;
  if (step.is_transposed) lanes = std::min(lanes, kMaxTransposedLanes);
  LayoutBuilder spread = spread_by_banks(lengths, order, lanes, element_bytes);
  spread.add_registers(expr.axes, std::max<std::int64_t>(kMaxRegisters, 16 / lanes));
  return write_pass(problem, {expr.axes, {}, {step}}, spread.finish(), lengths);
}

}  // namespace frit::schedule::cuda
