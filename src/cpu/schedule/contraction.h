#pragma once

// Schedules a contraction on a CPU. What fixes the order of its sums (`Method::Dots` or not, `block` and
// `piece`) follows from its operands alone, so that an epilogue never changes a bit of the result.

#include <cstdint>
#include <vector>

#include "schedule/auto/problem.h"

namespace frit::schedule::cpu {

enum class Method : std::uint8_t {
  Tiles,  ///< Outer products: elements of one operand are broadcast and multiplied by vectors of the other.
  Dots,   ///< Dot products: lanes run along the summed axis, for a few results at once.
  Lanes,  ///< Lanes run along a batch axis, as along the channels of a depthwise convolution.
  Small,  ///< Too small for those: an ordinary reduction, whose lanes run along any axis of the result.
};

/// One operand. Its `own` axes are those of the result that the other operand lacks.
struct Side {
  ExprId operand;
  AxisSet own;
  AxisId axis;              ///< The own axis that the register tile extends along, or `kNoAxis`.
  std::int64_t length = 1;  ///< The register tile's length along `axis`.
  bool is_packed = false;   ///< Copied into scratch first, converted and in the order that it is read.
};

/// How a contraction is cut into register tiles, blocks of its sum, and packed operands.
struct Blocking {
  ExprId id;
  Method method = Method::Small;
  AxisSet batch{};
  Side rows{};                  ///< Under `Tiles` the broadcast operand, and under `Dots` the smaller one.
  Side columns{};               ///< Under `Lanes` the smaller operand, and its `axis` is the batch axis.
  std::vector<AxisId> inner{};  ///< The summed axes, the innermost last.
  int lanes = 1;
  /// Whether each summed axis has accumulators of its own, which is more accurate. Few rows leave room for
  /// them.
  bool nests_sums = false;
  Extents block{};  ///< Along the summed axes, the terms that are accumulated in registers in one go.
  Extents piece{};  ///< Likewise, the terms that one task adds.
};

[[nodiscard]] Blocking choose_blocking(const Problem& problem, ExprId id);

/// The CPU's `Heuristics::panel_width`.
[[nodiscard]] std::int64_t choose_panel_width(const Problem& problem, ExprId id);

/// The tiling of a nest that holds one contraction and its epilogue. Not for `Method::Small`.
[[nodiscard]] Tiling tile_contraction(const Problem& problem, const Blocking& blocking);

/// In a section that stitches contractions, the axis along which a tile takes several rows, and how many.
[[nodiscard]] std::pair<AxisId, Length> choose_stitched_rows(const Problem& problem);

/// Whether the section's rows are the keys of a causal mask. Each tile's sums then start at the first query
/// that sees it, so the tiles decide their order.
[[nodiscard]] bool skips_queries(const Problem& problem);

/// The tiling of a nest in which contractions and other stages work on a few of the section's rows at a time.
[[nodiscard]] Tiling tile_stitched_rows(const Problem& problem);

/// The blocks of a contraction: `for_task` packs operands once a task, and `for_tile` computes one tile.
struct ContractionBlocks {
  std::vector<Block> for_task{};
  /// If it has children, it goes around the loops over tiles and packs a strip of rows for them.
  Block for_strip{};
  Block for_tile{};
};

[[nodiscard]] ContractionBlocks write_contraction(const Problem& problem, const Blocking& blocking,
                                                  const Tiling& tiling);

/// Rows of the broadcast operand that are packed at a time.
[[nodiscard]] std::int64_t strip_height(const Problem& problem, const Blocking& blocking);

/// What a task may keep in the second-level cache.
[[nodiscard]] inline std::int64_t cache_budget(const Target& target) {
  return target.caches.second_of_target * 5 / 8;
}

}  // namespace frit::schedule::cpu
