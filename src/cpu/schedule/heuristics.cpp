#include "cpu/schedule/heuristics.h"

#include <algorithm>

#include "cpu/schedule/contraction.h"
#include "cpu/schedule/prefetch.h"
#include "cpu/schedule/vectorise.h"
#include "support/arith.h"

namespace frit::schedule::cpu {
namespace {

/// Keeping a value costs a store and a load while it stays in a near cache...
constexpr int kNearCost = 3;
/// ...and some 16 bytes of traffic, as long as this many instructions, once it does not.
constexpr int kFarCost = 32;

/// Below this many points, the extra loops of hoisting cost more to compile than they will ever save.
constexpr std::int64_t kMinHoistedVolume = 4096;
/// Over a row this long, scalar work done once for the row does not show.
constexpr std::int64_t kLongRow = 512;

class CpuHeuristics final : public Heuristics {
 public:
  using Heuristics::Heuristics;

  [[nodiscard]] bool hoists(ExprId id, int cost, AxisSet domain) const override {
    const AxisSet axes = section_[id].axes;
    const AxisId fastest = problem_.fastest(domain);
    if (!axes.has(fastest) && section_.extent(fastest) >= kLongRow) return false;
    const Length repeats = section_.volume(domain - axes);
    const bool is_near = section_.volume(axes) <= near_elements(problem_.target);
    const bool pays = is_near ? cost >= kNearCost && repeats >= 4 : cost * (repeats - 1) >= kFarCost * 2;
    return pays && section_.volume(domain) >= kMinHoistedVolume;
  }

  [[nodiscard]] Tiling tile(const std::vector<Step>& core) const override {
    return choose_tiling(problem_, core);
  }

  [[nodiscard]] Extents task(const Nest& nest, AxisSet reduced) const override {
    return choose_task(problem_, nest.tiling.tile, reduced);
  }

  [[nodiscard]] int keeping_threshold(const Nest& writer, const Nest& reader, AxisSet domain) const override {
    if (&writer != &reader)
      return section_.volume(domain) <= near_elements(problem_.target) ? kNearCost + 1 : kFarCost;
    // Always keep a strip of columns: its source rows are often a power of two apart and thrash.
    const bool is_strip = cut_axes(section_, reader.tiling.tile).has(problem_.fastest(domain));
    if (is_strip) return 1;
    return volume(reader.tiling.tile, domain) <= 4 * near_elements(problem_.target) ? kNearCost + 1
                                                                                    : kFarCost;
  }

  [[nodiscard]] Block write_nest(const Nest& nest, const std::vector<bool>& ready) const override {
    return write_loops(problem_, nest, ready);
  }

  [[nodiscard]] int lanes(const std::vector<ExprId>& body, Length length) const override {
    return choose_lanes(problem_, body, length);
  }

  [[nodiscard]] std::int64_t panel_width(ExprId contraction) const override {
    return choose_panel_width(problem_, contraction);
  }

  /// Several chains side by side hide the latency of each, and wide strips use whole runs of cache lines.
  [[nodiscard]] std::vector<Loop> spread(Walk& walk) const override {
    constexpr std::int64_t kMaxCost = 96;
    constexpr std::int64_t kTaskPoints = 8192;
    constexpr std::int64_t kLookahead = 8;
    auto& [ordered, free, side, has_vectors, task, leaf, step] = walk;
    const std::vector<ExprId> body = body_of(section_, leaf.steps, std::vector<bool>(section_.size()));
    const Length length = problem_.varying.has(side) ? Length(INT32_MAX) : section_.extent(side);
    const int width = has_vectors ? lanes(body, length) : 1;
    const int square = has_vectors ? 0 : square_side(walk, body, length);
    const std::int64_t chains = square != 0
                                    ? square
                                    : floor_power_of_two(std::clamp<std::int64_t>(
                                          kMaxCost / kernel::total_cost(section_), 1, has_vectors ? 8 : 4));
    task[side] = smaller(section_.extent(side), width * chains);

    std::vector<AxisId> order = problem_.ordered(free - AxisSet::of(side));
    for (const AxisId axis : order) leaf.loops.push_back({axis, 1, Role::Serial});
    leaf.loops.push_back({side, width * chains, Role::Serial});
    order.push_back(side);
    const AxisSet stored = section_[leaf.steps[0].expr].axes;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      const Length more = larger(1, kTaskPoints / volume(task, stored));
      task[*axis] = smaller(section_.extent(*axis), task[*axis] * more);
    }
    if (has_vectors && !ordered.empty())
      leaf.prefetches = prefetch_across(problem_, body, side, ordered.back(), kLookahead);
    if (square == 0) return {{side, width, has_vectors ? Role::Vector : Role::Unrolled}};
    step = square;
    leaf.prefetches = prefetch_across(problem_, body, ordered.back(), side, square);
    return {{side, 1, Role::Unrolled}, {ordered.back(), square, Role::Vector}};
  }

 private:
  /// A scan along the fastest axis takes a vector from each of this many `lines`, or is scalar code if 0.
  [[nodiscard]] int square_side(const Walk& walk, const std::vector<ExprId>& body, Length lines) const {
    constexpr int kMinSide = 4;
    constexpr int kMaxSide = 8;  // A larger square is more code, and no faster.
    const Expr& store = section_[walk.leaf.steps[0].expr];
    if (walk.ordered.empty() || store.is_scatter()) return 0;
    if (problem_.varying.empty() && section_.volume(store.axes) < kMinHoistedVolume) return 0;
    const AxisId along = walk.ordered.back();
    const auto objects = [&](ExprId id) {
      const Expr& expr = section_[id];
      return is_scattered(section_, expr, along) ||
             (expr.kind == ExprKind::Scan && expr.dtype == DType::Bool);
    };
    const Length length = problem_.varying.has(along) ? Length(INT32_MAX) : section_.extent(along);
    const int side = lanes(body, smaller(lines, floor_power_of_two(smaller(kMaxSide, length / 2))));
    return side < kMinSide || std::ranges::any_of(body, objects) ? 0 : side;
  }
};

}  // namespace

std::unique_ptr<Heuristics> make_heuristics(const Problem& problem) {
  return std::make_unique<CpuHeuristics>(problem);
}

}  // namespace frit::schedule::cpu
