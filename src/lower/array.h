#pragma once

// Where a value that a schedule keeps is put, and how it is read back.

#include <vector>

#include "lower/access.h"
#include "schedule/homes.h"

namespace frit::loop {

using schedule::Home;

/// Hands out the bytes of scratch or of the workspace, as a stack.
struct Arena {
  int buffer;
  Length used = 0;
  Length peak = 0;

  /// Returns the offset, a multiple of a cache line.
  Length take(Length bytes);
};

/// A value for the present spans of its axes.
class Array {
 public:
  /// In memory, with the last of the home's axes contiguous and padded to whole vectors. `copies` of it lie
  /// one after another.
  Array(const Cursor& cursor, Arena& arena, DType dtype, const Home& home, Length copies = 1);
  /// In the registers of the home's leaf. There a 16-bit operand of matrix atoms has both lanes in a U32.
  Array(const Cursor& cursor, DType dtype, const Home& home);

  /// Copy number `copy` of the array.
  [[nodiscard]] Array at(Val copy) const;
  /// The array with its elements read and written `distance` further along `axis`.
  [[nodiscard]] Array moved(AxisId axis, Val distance) const;
  /// The array as the function that `cursor` is writing sees it. It must cover its axes whole.
  [[nodiscard]] Array in_function(const Cursor& cursor) const;

  [[nodiscard]] Val load(const Tile& tile, int point) const;
  void prefetch(const Tile& tile, int point, Val distance) const;
  void store(const Tile& tile, int point, Val value) const;
  /// Starts to copy aligned elements of `dtype` from a buffer, and returns whether it could.
  [[nodiscard]] bool start_copy(const Tile& tile, int point, int buffer, DType dtype, Val offset,
                                Val mask) const;

  // For reading an operand of matrix atoms out of scratch memory.

  [[nodiscard]] bool is_in_registers() const { return !variables_.empty(); }
  [[nodiscard]] AxisId fastest_axis() const { return strides_[0].first; }
  /// The offset of the first element of the cursor's spans.
  [[nodiscard]] Val corner(const Cursor& cursor) const;
  /// From a multiple of 8 along `axis` to another. Zero if the array lacks the axis.
  [[nodiscard]] std::int64_t stride(AxisId axis) const;
  /// From a multiple of 8 along `axis` to any place `count` further.
  [[nodiscard]] Val distance(AxisId axis, Val count) const;

 private:
  void lay_out_matrices(const Cursor& cursor, Arena& arena, const Home& home, Length copies);
  /// Whether vectors lie along the rows and start at multiples of their length.
  [[nodiscard]] bool is_aligned(const Tile& tile) const;
  /// The axes along which the tile may overhang its span without leaving the array.
  [[nodiscard]] AxisSet padded_axes(const Tile& tile) const;
  [[nodiscard]] Address address(const Tile& tile, int point) const;
  /// The lanes that this thread stores.
  [[nodiscard]] Val writers(const Tile& tile, int point) const;

  DType dtype_;
  AxisSet axes_;
  std::vector<Val> variables_;  ///< By point, if it is in registers. Then the rest is unused.

  DType stored_ = dtype_;
  int buffer_ = kScratch;
  Length pitch_ = 1;
  std::int64_t panel_ = 0;
  Number panel_gap_;  ///< From the end of a row in one panel to its start in the next.
  Val panel_origin_;
  std::int64_t group_ = 1;  ///< This and the next are those of `schedule::MatrixShape`.
  std::int64_t slack_ = 0;
  Val row_origin_;
  AxisStrides strides_;
  Lengths lengths_;  ///< Parallel to `strides_`.
  Number start_;
  Number size_ = 1;
  Val shift_;  ///< Moves the origin to where the tile began.
};

/// An array for each part of a reduction's state, or one for any other value.
using Arrays = std::vector<Array>;

[[nodiscard]] Arrays make_arrays(const Cursor& cursor, Arena& arena, const std::vector<DType>& dtypes,
                                 const Home& home, Length copies = 1);

}  // namespace frit::loop
