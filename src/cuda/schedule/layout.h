#pragma once

// Chooses register layouts and tiles on a GPU, for everything but large contractions.

#include "cuda/schedule/spread.h"

namespace frit::schedule::cuda {

/// The most shared memory to spend on values that could be recomputed. More would lower occupancy.
inline constexpr std::int64_t kKeptBytes = std::int64_t{64} << 10;

/// The properties of some steps that decide their layout.
struct Demand {
  AxisSet domain;
  AxisSet reduced;
  std::vector<AxisId> order;  ///< Of `domain`, fastest first.
  Fit fit = Fit::Tight;
  int lanes = 1;
  /// The vectors that a thread should work on at a time, and the most that it can keep of a row.
  std::int64_t unroll = 1;
  std::int64_t capacity = 1;
  /// Whether later passes read the reductions' results along the same rows.
  bool is_stitched = false;
  /// Whether one sweep along those rows does all the same.
  bool is_read_once = false;
  /// For long rows that start at odd places, the load that `Loop::aligned_to` names. Each task has one row.
  ExprId aligned_to = kernel::kNoExpr;
};

[[nodiscard]] Demand assess(const Problem& problem, const std::vector<Step>& steps);

/// The `Demand::aligned_to` that a nest's tiling was chosen for.
[[nodiscard]] ExprId aligned_load(const Problem& problem, const Nest& nest);

/// A layout for `lengths` that leaves at least `tasks` pieces along the unreduced axes, if there is the work.
[[nodiscard]] RegisterLayout choose_layout(const Demand& demand, const Extents& lengths, std::int64_t tasks);

/// Each tile is one layout long along the unreduced axes. Reduced axes are cut only to fill the GPU.
[[nodiscard]] Tiling tile_rows(const Problem& problem, const Demand& demand);

/// The tiling of a nest that starts with `core`, which holds no contraction.
[[nodiscard]] Tiling choose_tiling(const Problem& problem, const std::vector<Step>& core);

/// If the load should be transposed through shared memory to give vectors along the axis `along`, returns the
/// axis along which it is contiguous. Otherwise `kNoAxis`.
[[nodiscard]] AxisId transposed_from(const Section& section, const Expr& expr, AxisId along,
                                     const Extents& tile);

}  // namespace frit::schedule::cuda
