#include "cuda/schedule/walk.h"

#include <utility>

#include "kernel/dependence.h"
#include "schedule/sequence.h"

namespace frit::schedule::cuda {
namespace {

/// With this many lines, a thread for each keeps a large GPU busy.
constexpr std::int64_t kBusyLines = kBusyTasks * kBlockThreads;
/// A thread walks up to this many steps on its own however few the lines are. Each waits for memory, but
/// together they take no longer than the launch of a sort.
constexpr std::int64_t kShortWalk = 16;
/// The elements of a scan that a thread holds: 64 bytes of loads in flight, in a tile of 16 or 32 KiB. Above
/// `kCheapScanCost` it holds half as many, since the work around the scan needs registers too.
constexpr std::int64_t kScanElements = 16;
constexpr int kCheapScanCost = 100;
/// A warp reads whole cache lines of rows this wide.
constexpr std::int64_t kWideRow = 32;
/// The least that a GPU reads from its memory.
constexpr std::int64_t kSectorBytes = 32;
/// The updates whose loads a thread has in flight before its atomics.
constexpr std::int64_t kAtomicElements = 4;

class WalkSpreader {
 public:
  WalkSpreader(const Problem& problem, Walk& walk)
      : problem_(problem),
        section_(problem.section),
        walk_(walk),
        store_(section_[section_.stores()[0]]),
        body_(body_of(section_, walk.leaf.steps, problem.is_stage)),
        lines_(section_.volume(walk.free)) {}

  std::vector<Loop> run() {
    if (!store_.is_scatter()) return scan();
    const Scatter scatter(section_);
    if (lines_ < kBusyLines && section_.volume(scatter.turns) > kShortWalk) {
      if (has_atomic(store_)) return scatter_by_atomics();
      if (can_sort(section_, scatter)) return sort_and_scatter(scatter);
    }
    if (walk_.side == kNoAxis) return {};
    return take(thread_for_each_line(walk_.free), walk_.free);
  }

 private:
  [[nodiscard]] LayoutBuilder start(AxisSet axes, AxisId fastest, int lanes) const {
    std::vector<AxisId> order = problem_.fastest_first(axes - AxisSet::of(fastest));
    if (fastest != kNoAxis) order.insert(order.begin(), fastest);
    return {unit_tile(section_, {}), order, lanes};
  }

  /// Makes a task hold the layout along `axes`.
  std::vector<Loop> take(const LayoutBuilder& spread, AxisSet axes) {
    RegisterLayout layout = spread.finish();
    for (const AxisId axis : axes) walk_.task[axis] = layout.held[axis];
    return std::move(layout.loops);
  }

  /// A vector of more than 16 bytes would meet bank conflicts in shared memory.
  [[nodiscard]] int lanes_in_scratch(AxisId axis, DType dtype) const {
    return std::min(choose_lanes(section_, body_, axis), frit::cuda::kWidestAccess / cell_size(dtype));
  }

  /// Vectors are as wide as still leaves threads enough.
  [[nodiscard]] LayoutBuilder thread_for_each_line(AxisSet axes) const {
    const std::int64_t lanes = floor_power_within(
        lines_ / kBusyLines, 1, walk_.is_contiguous ? choose_lanes(section_, body_, walk_.side) : 1);
    LayoutBuilder spread = start(axes, walk_.side, static_cast<int>(lanes));
    spread.add_threads(walk_.free, kBlockThreads);
    return spread;
  }

  std::vector<Loop> scan() {
    const AxisId along = walk_.ordered.back();
    const AxisSet line = AxisSet::of(along);
    const AxisId fastest = stored_along(problem_, walk_.free | line);
    AxisSet inner = AxisSet::of(fastest) - line;  // The free axes that lie inside the line in memory.
    for (const AxisId axis : problem_.fastest_first(walk_.free | line)) {
      if (axis == along || fastest == along) break;
      inner |= AxisSet::of(axis);
    }
    const bool is_alone =
        section_.volume(inner) >= kWideRow && (lines_ >= kBusyLines || section_.extent(along) <= kShortWalk);
    LayoutBuilder spread = is_alone ? thread_for_each_line(walk_.free | line) : share_lines(fastest, inner);

    const std::vector<Loop> threads = spread.finish().loops;
    const std::int64_t elements = kScanElements / (kernel::total_cost(section_) > kCheapScanCost ? 2 : 1);
    const std::int64_t registers =
        std::max<std::int64_t>(1, elements / (threads.empty() ? Length(1) : threads.back().by));
    const Length trips = spread.trips(line);
    spread.add_registers(line, registers);
    // Short lines leave registers for more lines, if there are blocks enough even so.
    const Length spare = smaller(registers / trips, spread.trips(walk_.free) / kFullTasks);
    spread.add_registers(walk_.free - inner, floor_power_within(spare, 1, registers));
    const Length held = spread.finish().held[along];
    walk_.step = held.varies() ? spread.reach(along) : held.sample();
    return take(spread, walk_.free);
  }

  /// Threads along a scan's lines, and across as many of them as leaves blocks enough.
  [[nodiscard]] LayoutBuilder share_lines(AxisId fastest, AxisSet inner) const {
    const AxisId along = walk_.ordered.back();
    int lanes = choose_lanes(section_, body_, fastest);
    int narrowest = size_of(store_.dtype);
    for (const ExprId id : body_) {
      if (section_[id].is_access()) narrowest = std::min(narrowest, size_of(section_[id].dtype));
      if (section_[id].kind == ExprKind::Scan && (fastest != along || !is_associative(section_[id])))
        lanes = std::min(lanes, lanes_in_scratch(fastest, section_[id].dtype));
    }
    LayoutBuilder spread = start(walk_.free | AxisSet::of(along), fastest, lanes);
    // At least a sector of each row.
    const std::int64_t columns =
        inner.empty() ? 1 : floor_power_within(lines_ / kBusyTasks, kSectorBytes / narrowest, kWideRow);
    spread.add_threads(inner, std::max<std::int64_t>(1, columns / lanes));
    // Eight lines leave a warp for each, which needs no barrier to scan it.
    if (inner.empty())
      spread.add_threads(walk_.free, floor_power_within(spread.trips(walk_.free) / kBusyTasks, 1, 8));
    spread.add_threads(AxisSet::of(along), kBlockThreads);
    spread.add_threads(walk_.free, kBlockThreads);
    return spread;
  }

  /// Spreads the updates as if they were elementwise.
  std::vector<Loop> scatter_by_atomics() {
    const AxisId along = walk_.ordered.back();
    LayoutBuilder spread =
        start(store_.axes, walk_.is_contiguous ? walk_.side : problem_.fastest(store_.axes), 1);
    spread.add_threads(AxisSet::of(along), 2);  // Such threads are what tells lowering to use atomics.
    spread.add_threads(store_.axes, kBlockThreads);
    spread.add_registers(store_.axes, kAtomicElements);
    std::vector<Loop> registers = take(spread, store_.axes);
    walk_.ordered.clear();

    // A task ends with an atomic for each element that it has gathered, so tasks should be few.
    const std::int64_t trips =
        floor_power_within(smaller(spread.trips(store_.axes) / kBusyTasks,
                                   kMaxGatheredUpdates / volume(walk_.task, store_.axes)),
                           1, kMaxGatheredUpdates);
    if (trips > 1) {
      walk_.leaf.loops.push_back({along, walk_.task[along], Role::Serial});
      walk_.task[along] = std::min(section_.extent(along), walk_.task[along] * trips);
    }
    return registers;
  }

  /// Threads along a cache line of the row. The rest share out the updates, unless those are too few.
  std::vector<Loop> sort_and_scatter(const Scatter& scatter) {
    walk_.leaf.steps[0].sorts = true;
    for (const AxisId axis : problem_.ordered(scatter.updates - scatter.turns)) {
      walk_.leaf.loops.push_back({axis, 1, Role::Serial});
      walk_.task[axis] = section_.extent(axis);
    }
    if (scatter.row.empty()) return {};
    const AxisId fastest = stored_along(problem_, scatter.row);
    const int lanes = lanes_in_scratch(fastest, store_.dtype);
    const std::int64_t chunks =
        ceil_power_within(ceil_div(section_.volume(scatter.updates), 4), 1, kBlockThreads * lanes / kWideRow);
    LayoutBuilder spread = start(scatter.row, fastest, lanes);
    spread.add_threads(scatter.row, kBlockThreads / chunks);
    return take(spread, scatter.row);
  }

  const Problem& problem_;
  const Section& section_;
  Walk& walk_;
  const Expr& store_;
  std::vector<ExprId> body_;
  Length lines_;
};

}  // namespace

std::vector<Loop> spread_walk(const Problem& problem, Walk& walk) {
  return WalkSpreader(problem, walk).run();
}

}  // namespace frit::schedule::cuda
