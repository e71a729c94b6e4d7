#include "cuda/schedule/spread.h"

#include <algorithm>
#include <span>

#include "kernel/contraction.h"

namespace frit::schedule::cuda {
namespace {

/// From this many elements on, an access is worth a program for the lengths that allow the widest vectors.
constexpr std::int64_t kLargeAccess = std::int64_t{1} << 18;

/// In a pass of up to this many points, misaligned vectors cost far less than the launch. So they do not
/// change the order of its sums, and one program serves both odd and even lengths.
constexpr std::int64_t kLaunchBound = std::int64_t{1} << 14;

/// Whether a vector of `lanes` along `axis` starts at a multiple of its length, or is one element repeated.
/// Unless it `insists`, that has to hold whatever the lengths are.
bool is_aligned(const kernel::Index& index, AxisId axis, int lanes, bool insists) {
  const auto is_multiple = [&](Length number) {
    return insists ? floor_div(number, lanes) * lanes == number : known_factor(number) % lanes == 0;
  };
  return is_multiple(index.constant) && std::ranges::all_of(index.terms, [&](const kernel::Term& term) {
           return term.atom.axes.has(axis) || is_multiple(term.coefficient);
         });
}

bool runs_along(const Section& section, const Expr& expr, AxisId axis) {
  return (expr.is_access() || expr.kind == ExprKind::Random) && contiguous_axis(section, expr) == axis;
}

}  // namespace

Fit fit_for(const Problem& problem) {
  for (ExprId id = 0; id < problem.section.size(); ++id) {
    if (depends_on_order(problem.section[id])) return problem.stitches_contractions ? Fit::Tight : Fit::Exact;
  }
  return Fit::Loose;
}

Length loosely(Length length) {
  constexpr std::int64_t kShortest = 16;
  constexpr std::int64_t kLongest = 1024;
  return length > kLongest ? length : Length(coarsened(length, kShortest));
}

std::int64_t even_share(Length count, std::int64_t most, Fit fit) {
  return fit == Fit::Loose && count.varies() ? Length(most) : ceil_div(count, ceil_div(count, most));
}

LayoutBuilder::LayoutBuilder(const Extents& lengths, const std::vector<AxisId>& order, int lanes, Fit fit)
    : lengths_(lengths), fit_(fit) {
  for (const AxisId axis : order) {
    const std::int64_t step = shares_.empty() ? lanes : 1;
    const Length length = fit == Fit::Loose && axis != order.back() ? loosely(lengths[axis]) : lengths[axis];
    shares_.push_back({axis, step, ceil_div(length, step)});
  }
}

Length LayoutBuilder::vectors(AxisSet axes) const {
  Length product = 1;
  for (const AxisLayout& share : shares_) product *= axes.has(share.axis) ? share.vectors : Length(1);
  return product;
}

Length LayoutBuilder::trips(AxisSet axes) const {
  Length product = 1;
  for (const AxisLayout& share : shares_) product *= axes.has(share.axis) ? share.trips() : Length(1);
  return product;
}

std::int64_t LayoutBuilder::reach(AxisId axis) const {
  const AxisLayout& share = *std::ranges::find(shares_, axis, &AxisLayout::axis);
  return share.lanes * share.threads * share.registers;
}

std::int64_t LayoutBuilder::unwanted_threads(const AxisLayout& share) const {
  if (fit_ == Fit::Tight || &share != &shares_.back() || !share.vectors.varies()) return 1;
  std::int64_t spare = kBlockThreads / share.threads;
  for (const AxisLayout& other : std::span(shares_).first(shares_.size() - 1)) {
    const std::int64_t trips = length::bounds(other.trips()).high;
    spare /= other.threads * ceil_power_within(trips, 1, kBlockThreads);
  }
  return std::max<std::int64_t>(spare, 1);
}

void LayoutBuilder::add_threads(AxisSet axes, std::int64_t most) {
  std::int64_t spare = kBlockThreads;
  for (const AxisLayout& share : shares_) spare /= share.threads;
  most = std::min(most, spare);
  // The first round adds only threads that are busy on nearly every trip. The second adds any that have work.
  for (const bool is_thrifty : {true, false}) {
    for (AxisLayout& share : shares_) {
      if (!axes.has(share.axis) || most == 1) continue;
      const Length trips = share.trips();
      // Fewer than this along the fastest axis would leave cache lines partly read.
      const std::int64_t least = &share == shares_.data() ? std::max<std::int64_t>(8, 32 / share.lanes) : 1;
      const bool has_rival = !is_same(this->trips(axes - AxisSet::of(share.axis)), 1);
      const std::int64_t given = has_rival ? 1 : std::min(most, unwanted_threads(share));
      std::int64_t more = ceil_power_within(trips, given, most);
      const auto wastes = [&] { return 4 * round_up(trips, more) > 5 * trips; };
      while (is_thrifty && has_rival && more > 1 && more * share.threads > least && wastes()) more /= 2;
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
      if (!axes.has(share.axis) || most == 1) continue;
      const Length trips = share.trips();
      const bool has_rival = !is_same(this->trips(axes - AxisSet::of(share.axis)), 1);
      if (&share == shares_.data() && has_rival && !takes_part_of_fastest && trips > most) continue;
      // Lowering drops the registers that lie past the end, so only a rival could miss them.
      const bool takes_all = trips.varies() && !has_rival && (fit_ == Fit::Loose || trips <= most);
      const std::int64_t more = takes_all ? most : even_share(trips, most, fit_);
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
    layout.held[share.axis] = std::min<Length>(lengths_[share.axis], reach(share.axis));
    if (reach(share.axis) == 1) continue;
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

int widest_lanes(const Section& section, const std::vector<ExprId>& body, AxisId axis, Fit fit) {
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
  lanes = std::min(lanes, kMaxLaneBytes / widest);
  const Length extent = section.extent(axis);
  return fit == Fit::Loose && extent.varies() ? lanes : static_cast<int>(ceil_power_within(extent, 1, lanes));
}

bool stays_aligned(const Section& section, const std::vector<ExprId>& body, AxisId axis, int lanes, Fit fit) {
  const auto is_small = [&](ExprId id) { return section.volume(section[id].axes) <= kLaunchBound; };
  const auto may_be_aligned = [&](ExprId id) {
    const Expr& run = section[id];
    const kernel::Index& index = section.index(run.index);
    if (fit != Fit::Loose) {
      // Beside a matmul, reading a small operand many times costs little too.
      const bool is_cheap =
          kernel::contractions(section).empty() ? std::ranges::all_of(body, is_small) : is_small(id);
      return is_cheap || is_aligned(index, axis, lanes, true);
    }
    return lanes == widest_lanes(section, body, axis, fit) && section.volume(run.axes) >= kLargeAccess &&
           is_aligned(index, axis, lanes, true);
  };
  Length balance = 0;
  for (const ExprId id : body) {
    const Expr& run = section[id];
    if (!runs_along(section, run, axis)) continue;
    // Philox makes four words at once, which saves as much time as many bytes of traffic.
    const Length weight = section.volume(run.axes) * (run.is_access() ? size_of(run.dtype) : 16);
    balance +=
        is_aligned(section.index(run.index), axis, lanes, false) || may_be_aligned(id) ? weight : -weight;
  }
  return balance >= 0;
}

int choose_lanes(const Section& section, const std::vector<ExprId>& body, AxisId axis, Fit fit) {
  int lanes = widest_lanes(section, body, axis, fit);
  while (lanes > 1 && !stays_aligned(section, body, axis, lanes, fit)) lanes /= 2;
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
                              int element_bytes, Fit fit) {
  constexpr int kBankBytes = 128;
  LayoutBuilder spread(lengths, order, lanes, fit);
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
  while (known_factor(lengths[source]) % lanes != 0 && lengths[source] < problem.section.extent(source))
    lanes /= 2;
  if (step.is_transposed) lanes = std::min(lanes, kMaxTransposedLanes);
  LayoutBuilder spread = spread_by_banks(lengths, order, lanes, element_bytes);
  spread.add_registers(expr.axes, std::max<std::int64_t>(kMaxRegisters, 16 / lanes));
  return write_pass(problem, {expr.axes, {}, {step}}, spread.finish(), lengths);
}

}  // namespace frit::schedule::cuda
