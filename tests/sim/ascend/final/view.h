#pragma once

// Strided views of a core's memories and of global memory: what a memref is while a module runs.

#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "scalar.h"

namespace frit::sim::npu::final_ir {

using Extents = std::vector<std::int64_t>;

/// The vector unit and the transfer engines address a core's memory in blocks of 32 bytes.
inline constexpr int kBlockBits = 256;

[[nodiscard]] inline std::int64_t round_up(std::int64_t n, std::int64_t unit) {
  return (n + unit - 1) / unit * unit;
}

/// Bools are packed eight to a byte, and the offset and strides count elements. A view has at least one axis.
struct View {
  std::span<std::byte> buffer;  ///< The planned buffer or the array, which no access may leave.
  std::int64_t address = 0;     ///< Of the buffer, within a core's memory.
  Type type;
  std::int64_t offset = 0;
  Extents sizes = {1}, strides = {1};

  [[nodiscard]] int rank() const { return sizes.size(); }
  [[nodiscard]] std::int64_t per_block() const { return kBlockBits / type.width; }

  /// A row is a run along the last axis.
  [[nodiscard]] std::int64_t rows() const;
  [[nodiscard]] std::int64_t row_start(std::int64_t row) const;

  /// The same start and strides with other sizes.
  [[nodiscard]] View resized(const Extents& extents) const;
  /// Like `resized`, but an axis of one element repeats it.
  [[nodiscard]] View repeated(const Extents& extents) const;
  /// What lies between the end of each row and the next multiple of `unit` elements.
  [[nodiscard]] View padding(std::int64_t unit) const;

  [[nodiscard]] bool starts_on_block() const { return (address * 8 + offset * type.width) % kBlockBits == 0; }

  /// Whether the rows are contiguous and each starts on a block.
  [[nodiscard]] bool has_aligned_rows() const;

  void demand_in_bounds() const;
  void demand_aligned_start() const;
  void demand_contiguous_rows() const;
  void demand_aligned_rows() const;

  [[nodiscard]] std::string describe() const;

  /// Unchecked.
  [[nodiscard]] Bits get(std::int64_t at) const {
    switch (type.width) {
      case 1: return static_cast<int>(buffer[at / 8]) >> at % 8 & 1;
      case 8: return type.wrap(read<std::uint8_t>(at));
      case 16: return type.wrap(read<std::uint16_t>(at));
      case 32: return type.wrap(read<std::uint32_t>(at));
      default: return read<Bits>(at);
    }
  }

  void set(std::int64_t at, Bits bits) const {
    switch (type.width) {
      case 1: buffer[at / 8] ^= std::byte((get(at) ^ (bits & 1)) << at % 8); return;
      case 8: return write<std::uint8_t>(at, bits);
      case 16: return write<std::uint16_t>(at, bits);
      case 32: return write<std::uint32_t>(at, bits);
      default: return write<Bits>(at, bits);
    }
  }

 private:
  template <typename T>
  [[nodiscard]] T read(std::int64_t at) const {
    T value;
    std::memcpy(&value, &buffer[at * sizeof(T)], sizeof(T));
    return value;
  }

  template <typename T>
  void write(std::int64_t at, T value) const {
    std::memcpy(&buffer[at * sizeof(T)], &value, sizeof(T));
  }
};

/// Sets each element of `to` to `f` of the elements of `from`, which have the same sizes. It works in order
/// and in place, as the processor does, so a result that overwrites an operand too soon comes out wrong.
template <typename F, typename... Views>
void transform(const View& to, F f, const Views&... from) {
  to.demand_in_bounds();
  (from.demand_in_bounds(), ...);
  const std::int64_t rows = to.rows(), length = to.sizes.back();
  for (std::int64_t row = 0; row < rows && length > 0; ++row) {
    [&](std::int64_t start, auto... starts) {
      for (std::int64_t i = 0; i < length; ++i) {
        to.set(start + i * to.strides.back(), f(from.get(starts + i * from.strides.back())...));
      }
    }(to.row_start(row), from.row_start(row)...);
  }
}

void fill(const View& to, Bits bits);
void copy(const View& from, const View& to);

/// Bools and bytes pass through the vector unit as 16-bit words, so the rest of each row's last word is lost.
void spoil_last_words(const View& result);

}  // namespace frit::sim::npu::final_ir
