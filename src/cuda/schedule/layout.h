#pragma once

// The layouts and tiles of everything but large contractions.

#include "cuda/schedule/spread.h"

namespace frit::schedule::gpu {

/// Shared memory for values that could be recomputed. More would leave too few teams running at once.
inline constexpr std::int64_t kKeptBytes = std::int64_t{64} << 10;

/// What a layout has to suit.
struct Demand {
  AxisSet domain;
  AxisSet reduced;
  std::vector<AxisId> order;  ///< Of `domain`, fastest first.
  int lanes = 1;
  /// The vectors that a thread should work on at a time, and the most that it can keep of a row.
  std::int64_t unroll = 1;
  std::int64_t capacity = 1;
  /// Whether later passes read the reductions' results along the same rows.
  bool is_stitched = false;
};

[[nodiscard]] Demand assess(const Problem& problem, const std::vector<Step>& steps);

/// A layout for `lengths` that leaves `tasks` trips over the kept axes, if there is work for that many.
[[nodiscard]] Layout choose_layout(const Demand& demand, const Extents& lengths, std::int64_t tasks);

/// Tiles of one layout along the kept axes. The reduced ones are cut only to fill the GPU.
[[nodiscard]] Tiling tile_rows(const Problem& problem, const Demand& demand);

/// The tiling of a nest that starts with `core`, which holds no contraction.
[[nodiscard]] Tiling choose_tiling(const Problem& problem, const std::vector<Step>& core);

/// For a load that should reach vectors `along` an axis through shared memory, the axis along which it is
/// contiguous. Otherwise `kNoAxis`.
[[nodiscard]] AxisId transposed_from(const Section& section, const Expr& expr, AxisId along,
                                     const Extents& tile);

}  // namespace frit::schedule::gpu
