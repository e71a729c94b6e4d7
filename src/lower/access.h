#pragma once

// Reading and writing the elements at one point of a register tile, whatever their stride.

#include <cstdlib>
#include <utility>
#include <vector>

#include "lower/cursor.h"

namespace frit::loop {

/// Where the lanes are, in elements: `stride` apart from the scalar `offset`, or each at its lane of a
/// vector.
struct Address {
  Val offset;
  Number stride{};

  [[nodiscard]] bool is_uniform() const { return offset.lanes() == 1 && stride.value == 0; }
  [[nodiscard]] bool is_contiguous() const { return offset.lanes() == 1 && stride.value == 1; }
  /// Whether the lanes lie near enough to be picked from whole vectors.
  [[nodiscard]] bool is_shuffled() const {
    return offset.lanes() == 1 && !stride.varies() && abs(stride.value) <= schedule::kMaxShuffledStride;
  }
};

using AxisStrides = std::vector<std::pair<AxisId, Number>>;

/// The address `base + constant + the sum of stride * position`, added up from the outermost loop inwards so
/// that each part is computed where it changes. `base` may be absent.
[[nodiscard]] Address affine_address(const Tile& tile, int point, Val base, Number constant,
                                     AxisStrides strides);

/// Each lane's offset, in `dtype`.
[[nodiscard]] Val lane_offsets(const Address& address, int lanes, DType dtype);

/// A uniform address gives a scalar. Lanes that are off in `mask` touch no memory.
[[nodiscard]] Val read(int buffer, DType dtype, const Address& address, int lanes, Val mask,
                       std::uint8_t flags = 0);
void write(int buffer, const Address& address, Val value, int lanes, Val mask, std::uint8_t flags = 0);

/// Swaps the rows and lanes of a square of vectors.
[[nodiscard]] std::vector<Val> transpose(std::vector<Val> rows);
/// The first lane of each vector, then the second of each, and so on, in as many vectors.
[[nodiscard]] std::vector<Val> interleave(const std::vector<Val>& columns);

}  // namespace frit::loop
