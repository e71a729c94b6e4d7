#include "cpu/schedule/heuristics.h"

#include "cpu/schedule/nest.h"

namespace frit::schedule::cpu {
namespace {

/// Keeping a value costs a store and a load while it stays in a near cache...
constexpr int kNearCost = 3;
/// ...and some 16 bytes of traffic, as long as this many instructions, once it does not.
constexpr int kFarCost = 32;
constexpr std::int64_t kNearElements = std::int64_t{1} << 16;

/// Below this many points, the extra loops of hoisting cost more to compile than they will ever save.
constexpr std::int64_t kMinHoistedVolume = 4096;
/// Over a row this long, scalar work done once for the row does not show.
constexpr std::int64_t kLongRow = 512;

class CpuHeuristics final : public Heuristics {
 public:
  explicit CpuHeuristics(const Problem& problem) : problem_(problem), section_(problem.section) {}

  [[nodiscard]] bool hoists(ExprId id, int cost, AxisSet domain) const override {
    const AxisSet axes = section_[id].axes;
    if (section_.volume(domain) < kMinHoistedVolume) return false;
    const AxisId fastest = problem_.fastest(domain);
    if (!axes.has(fastest) && section_.extent(fastest) >= kLongRow) return false;
    const std::int64_t repeats = section_.volume(domain - axes);
    return section_.volume(axes) <= kNearElements ? cost >= kNearCost && repeats >= 4
                                                  : cost * (repeats - 1) >= kFarCost * 2;
  }

  [[nodiscard]] Tiling tile(const std::vector<Step>& core) const override {
    return choose_tiling(problem_, core);
  }

  [[nodiscard]] Extents task(const Nest& nest, AxisSet reduced) const override {
    return choose_task(problem_, nest.tiling.tile, reduced);
  }

  [[nodiscard]] int keeping_threshold(const Nest& writer, const Nest& reader, AxisSet domain) const override {
    if (&writer != &reader) return section_.volume(domain) <= kNearElements ? kNearCost + 1 : kFarCost;
    // Strips of columns, whose rows are often a power of two apart, stay in a cache only once they are
    // copied.
    const bool is_strip = cut_axes(section_, reader.tiling.tile).has(problem_.fastest(domain));
    if (is_strip) return 1;
    return volume(reader.tiling.tile, domain) <= 4 * kNearElements ? kNearCost + 1 : kFarCost;
  }

  [[nodiscard]] Block write_nest(const Nest& nest, const std::vector<bool>& ready) const override {
    return write_loops(problem_, nest, ready);
  }

 private:
  const Problem& problem_;
  const Section& section_;
};

}  // namespace

std::unique_ptr<Heuristics> make_heuristics(const Problem& problem) {
  return std::make_unique<CpuHeuristics>(problem);
}

}  // namespace frit::schedule::cpu
