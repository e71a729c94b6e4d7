#pragma once

// Access to the elements of a tensor of any dtype, one at a time. Offsets count elements.

#include <bit>
#include <cstdint>
#include <cstring>

#include "frit/scalar.h"
#include "frit/tensor.h"

namespace frit::graph {

static_assert(std::endian::native == std::endian::little, "an element is the low bytes of a Scalar's bits");

/// Copies one element. Each size is a constant here, so that the copy is a single move.
inline void copy_element(void* to, const void* from, int size) {
  switch (size) {
    case 1: std::memcpy(to, from, 1); break;
    case 2: std::memcpy(to, from, 2); break;
    case 4: std::memcpy(to, from, 4); break;
    default: std::memcpy(to, from, 8);
  }
}

[[nodiscard]] inline Scalar load(const Tensor& tensor, std::int64_t offset) {
  const int size = size_of(tensor.dtype());
  std::uint64_t bits = 0;
  copy_element(&bits, tensor.data<char>() + offset * size, size);
  return Scalar::from_bits(tensor.dtype(), bits);
}

/// `value` has the tensor's dtype.
inline void store(const Tensor& tensor, std::int64_t offset, Scalar value) {
  const int size = size_of(tensor.dtype());
  const std::uint64_t bits = value.bits();
  copy_element(tensor.data<char>() + offset * size, &bits, size);
}

/// Calls `visit(i, offset)` for the i-th index of `shape` in row-major order, whose offset follows `strides`.
template <typename Visit>
void for_each_offset(const Shape& shape, const Strides& strides, Visit visit) {
  const std::int64_t count = num_elements(shape);
  Shape index(shape.size());
  std::int64_t offset = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    visit(i, offset);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) {
        offset += strides[axis];
        break;
      }
      offset -= (shape[axis] - 1) * strides[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace frit::graph
