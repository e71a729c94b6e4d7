#pragma once

// Where the operands of matrix atoms wait: in registers, or as matrices in scratch memory.

#include <span>
#include <vector>

#include "schedule/homes.h"
#include "target/target.h"

namespace frit::schedule {

/// The register loops over the rows and the columns of an atom's sums. `warps` lie along each, and their
/// threads' numbers are `warp_stride` apart.
[[nodiscard]] Loop atom_rows(AxisId axis, int warps = 1, int warp_stride = 1);
[[nodiscard]] Loop atom_columns(AxisId axis, int warps = 1, int warp_stride = 1);

/// Given a matrix leaf's loops over the axes of its left operand: those of a leaf that leaves the operand in
/// the registers where the atoms read it.
[[nodiscard]] std::vector<Loop> as_left_operand(std::vector<Loop> loops);

/// The most room that a tile in scratch memory has for a length that varies: a power of two, and at least
/// `kLeastRoom`.
inline constexpr std::int64_t kLeastRoom = 16;
[[nodiscard]] std::int64_t room_for(Length length);

/// An operand in scratch memory. Its rows are padded so that neither copies nor fragments meet bank
/// conflicts.
struct MatrixShape {
  /// Parallel to `Home::axes`, and long enough for the registers of every reader.
  std::vector<std::int64_t> lengths;
  /// From one row to the next, on average. Rows shorter than all the banks are padded only after every
  /// `group` of them, and row r then starts at `r * pitch - (r % group) * slack`.
  std::int64_t pitch;
  std::int64_t group = 1;
  std::int64_t slack = 0;
};

/// `spans` has the length of the tile along each of the section's axes.
[[nodiscard]] MatrixShape shape_matrices(const Home& home, const Extents& spans);

/// Under a `scratch_limit`, the bytes that kept values must leave free for threads to merge their sums.
inline constexpr std::int64_t kMergingBytes = std::int64_t{16} << 10;

/// At least the most scratch memory that a nest's pinned values take at once.
[[nodiscard]] std::int64_t pinned_bytes(const Section& section, const Homes& homes, const Block& nest);

/// The scratch memory that has to stay free while a value is in `home`: for merging sums, and for the pinned
/// values of the blocks inside its own.
[[nodiscard]] std::int64_t bytes_to_leave(const Section& section, const Homes& homes, const Home& home);

/// Whether all of a nest's kept values fit under a `scratch_limit`, so that none overflows into the
/// workspace, if the section has these `extents`.
[[nodiscard]] bool fits_in_scratch(const Section& section, const Block& nest, const Extents& extents,
                                   std::int64_t limit);

}  // namespace frit::schedule
