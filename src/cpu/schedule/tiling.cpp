// How a nest's axes are cut into tiles and tasks.

#include <algorithm>

#include <optional>

#include "cpu/schedule/contraction.h"
#include "cpu/schedule/heuristics.h"
#include "kernel/contraction.h"
#include "kernel/dependence.h"
#include "support/arith.h"

namespace frit::schedule::cpu {
namespace {

/// The work of one task, as cost times points: a microsecond or two, against some nanoseconds to start it.
constexpr std::int64_t kTaskWork = std::int64_t{1} << 17;

/// Fewer tasks than this leave threads idle or unevenly loaded, which matters above `kSerialVolume` points.
constexpr std::int64_t kMinTasks = 8;
constexpr std::int64_t kSerialVolume = std::int64_t{1} << 16;

/// A reduction is cut until there are this many tasks. Each piece leaves a partial result, and holds at least
/// `kMinTermsInPiece` elements for each, so that the partial results are a small share of the traffic.
constexpr std::int64_t kReductionTasks = 64;
constexpr std::int64_t kMinTermsInPiece = 64;

/// The side of a tile whose operands disagree on the fast axis, and the narrowest strip of columns.
constexpr std::int64_t kTransposeSide = 64;
constexpr std::int64_t kMinStrip = 32;
constexpr std::int64_t kMaxStrip = 256;

/// A transposition waits for memory if this many bytes a point would overflow the last-level cache. It then
/// takes larger tiles, for their longer runs.
constexpr std::int64_t kUncachedPointBytes = 16;
constexpr std::int64_t kLargeTransposeTile = std::int64_t{1} << 15;

/// What the passes over a tile may share in a cache. The other half is for the data that streams through.
std::int64_t room(std::int64_t cache_bytes) { return cache_bytes / 2; }

class Tiler {
 public:
  Tiler(const Problem& problem, const std::vector<Step>& core)
      : problem_(problem),
        section_(problem.section),
        domain_(domain(section_, core[0])),
        fastest_(problem.fastest(domain_)) {
    const std::vector<ExprId> stitched = kernel::stitched_reductions(section_);
    std::vector<bool> seen = problem.is_stage;
    for (const Step& step : core) {
      const AxisSet over = reduced_axes(section_, step);
      if (!over.empty() && !reduced_.empty() && over != reduced_) has_several_passes_ = true;
      reduced_ |= over;
      if (std::binary_search(stitched.begin(), stitched.end(), step.expr)) row_ |= over;
      cost_ += step.combines ? kReductionTasks : 0;
      for (const ExprId id : body_of(section_, step, seen)) {
        seen[id] = true;
        note(section_[id]);
        // A scalar costs nothing here, so that a sum has one order whether that is a constant or an argument.
        if (!section_[id].domain().empty()) cost_ += kernel::cost(section_, id);
      }
    }
  }

  [[nodiscard]] Extents run() const {
    if (!row_.empty()) {
      const bool runs_down_columns = !row_.has(fastest_) && section_.extent(fastest_) >= kMinStrip / 4;
      if (const std::optional<Extents> tile = runs_down_columns ? strips() : whole_rows()) return *tile;
    }
    Extents tile = unit_tile(section_, domain_);
    Extents caps = unit_tile(section_, {});
    // The float32 accumulators of a column reduction, and of one beside it, must stay in L1.
    const std::int64_t max_columns = room(problem_.target.caches.first) / 4 / 2;
    if (!reduced_.empty() && !reduced_.has(fastest_))
      caps[fastest_] = std::min<Length>(caps[fastest_], max_columns);
    for (const AxisId axis : crossing_) tile[axis] = std::min<Length>(section_.extent(axis), kTransposeSide);
    std::int64_t points = std::clamp<std::int64_t>(kTaskWork / cost_, 256, 16384);
    if (!crossing_.empty()) {
      // If one side of the square is short the other grows to keep the area, so memory is read in long runs.
      std::int64_t side = floor_power_of_two(kTransposeSide * kTransposeSide / volume(tile, crossing_));
      if (reduced_.empty() && section_.volume(domain_) >= problem_.target.caches.last / kUncachedPointBytes &&
          point_bytes_ * kLargeTransposeTile <= problem_.target.caches.second) {
        side = std::max(side, 2 * kTransposeSide);
        points = kLargeTransposeTile;
      }
      caps[fastest_] = std::min<Length>(caps[fastest_], std::max(kTransposeSide, side));
    }
    grow(tile, caps, domain_, points);
    // A single pass shares nothing through the cache, so its tile may as well be its task.
    return has_several_passes_ || !crossing_.empty() ? tile : choose_task(problem_, tile, reduced_);
  }

 private:
  void note(const Expr& expr) {
    if (!expr.is_access() || expr.axes != domain_) return;
    point_bytes_ += size_of(expr.dtype);
    const AxisId axis = contiguous_axis(section_, expr);
    if (axis != fastest_) crossing_ |= AxisSet::of(axis);
  }

  /// Lengthens `tile` along `axes`, fastest first, until it has about `points` points.
  void grow(Extents& tile, const Extents& caps, AxisSet axes, std::int64_t points) const {
    for (const AxisId axis : problem_.fastest_first(axes)) {
      const Length wanted = std::max<Length>(
          tile[axis],
          floor_power_of_two(points / planned(problem_, volume(tile, domain_ - AxisSet::of(axis)))));
      // A tile may grow by half to reach the cap, which saves a second tile that is mostly empty.
      tile[axis] = 2 * caps[axis] <= 3 * wanted ? caps[axis] : wanted;
    }
  }

  [[nodiscard]] bool is_parallel_enough(const Extents& tile) const {
    return section_.volume(domain_) <= kSerialVolume ||
           section_.volume(domain_) >= kMinTasks * volume(tile, domain_);
  }

  /// A few whole rows, which stay on chip from one pass to the next.
  [[nodiscard]] std::optional<Extents> whole_rows() const {
    Extents tile = unit_tile(section_, domain_ - row_);
    for (const AxisId axis : crossing_ - row_)
      tile[axis] = std::min<Length>(section_.extent(axis), kMinStrip / 2);
    grow(tile, unit_tile(section_, {}), domain_ - row_, room(problem_.target.caches.first) / point_bytes_);
    const bool fits = volume(tile, domain_) * point_bytes_ <= room(problem_.target.caches.second);
    return fits || is_parallel_enough(tile) ? std::optional(tile) : std::nullopt;
  }

  /// A strip of whole columns, if one that is wide enough to stream well fits a cache.
  [[nodiscard]] std::optional<Extents> strips() const {
    const Length extent = section_.extent(fastest_);
    std::int64_t width = std::min(kMaxStrip, floor_power_of_two(room(problem_.target.caches.second) /
                                                                (section_.volume(row_) * point_bytes_)));
    Extents tile = unit_tile(section_, domain_ - row_);
    for (; width >= kMinStrip || width >= extent; width /= 2) {
      tile[fastest_] = std::min<Length>(width, extent);
      if (!is_parallel_enough(tile)) continue;
      grow(tile, unit_tile(section_, {}), domain_ - row_, room(problem_.target.caches.first) / point_bytes_);
      return tile;
    }
    return std::nullopt;
  }

  const Problem& problem_;
  const Section& section_;
  AxisSet domain_;
  AxisId fastest_;
  AxisSet reduced_;
  AxisSet row_;       ///< What the stitched reductions reduce.
  AxisSet crossing_;  ///< The fast axes of accesses that disagree with `fastest_`.
  bool has_several_passes_ = false;
  std::int64_t cost_ = 1;
  std::int64_t point_bytes_ = 4;  ///< What is read or written at each point, and one kept value.
};

}  // namespace

Tiling choose_tiling(const Problem& problem, const std::vector<Step>& core) {
  const Section& section = problem.section;
  const AxisSet axes = domain(section, core[0]);
  if (problem.stitches_contractions && axes.covers(kernel::row_axes(section)))
    return tile_stitched_rows(problem);
  Extents tile = Tiler(problem, core).run();
  for (const Step& step : core) {
    if (step.combines || !kernel::is_contraction(section[step.expr])) continue;
    const Blocking blocking = choose_blocking(problem, step.expr);
    if (blocking.method != Method::Small) return tile_contraction(problem, blocking);
    for (const AxisId axis : blocking.inner) tile[axis] = section.extent(axis);
  }
  return {tile, tile};
}

Extents choose_task(const Problem& problem, const Extents& tile, AxisSet reduced) {
  const Section& section = problem.section;
  if (reduced.empty()) return tile;
  const AxisSet cut = cut_axes(section, tile);
  const Length allowed = smaller(kReductionTasks / count_pieces(section, tile, cut - reduced),
                                 section.volume(reduced) / kMinTermsInPiece);
  return limit_pieces(problem, tile, reduced, allowed);
}

}  // namespace frit::schedule::cpu
