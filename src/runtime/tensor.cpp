#include "frit/tensor.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "frit/error.h"
#include "runtime/accelerator.h"
#include "support/allocator.h"
#include "support/format.h"
#include "support/reach.h"

namespace frit {
namespace {

/// The bytes of a dense array. Zero extents do not excuse an overflow, since strides multiply the others.
std::size_t checked_bytes(DType dtype, const Shape& shape) {
  std::int64_t bytes = size_of(dtype);
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) throw ShapeError(text("Tensor: shape {} has a negative extent", to_string(shape)));
    empty |= extent == 0;
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) {
      throw ShapeError(text("Tensor: a {} array of shape {} has more bytes than 63 bits can count",
                            name_of(dtype), to_string(shape)));
    }
  }
  return empty ? 0 : static_cast<std::size_t>(bytes);
}

std::shared_ptr<void> allocate_on(Device device, std::size_t bytes, Stream stream) {
  if (device.is_cpu()) return allocate(bytes);
  return runtime::accelerator_for(device).allocate(device, bytes, stream);
}

}  // namespace

Tensor::Tensor(DType dtype, Shape shape, Device device, Stream stream)
    : dtype_(dtype),
      device_(device),
      shape_(std::move(shape)),
      owner_(allocate_on(device, checked_bytes(dtype_, shape_), stream)),
      data_(owner_.get()) {
  strides_ = dense_strides(shape_);
}

Tensor::Tensor(void* data, DType dtype, Shape shape, Strides strides, std::shared_ptr<void> owner,
               Device device)
    : dtype_(dtype),
      device_(device),
      shape_(std::move(shape)),
      strides_(std::move(strides)),
      owner_(std::move(owner)),
      data_(data) {
  const bool empty = checked_bytes(dtype_, shape_) == 0;
  if (strides_.empty()) strides_ = dense_strides(shape_);
  if (strides_.size() != shape_.size()) {
    throw ShapeError(text("Tensor: strides {} do not fit shape {}; give one stride an axis, or none",
                          to_string(strides_), to_string(shape_)));
  }
  if (empty) return;
  if (data == nullptr) {
    throw ValueError(text("Tensor: the data of an array of shape {} is null", to_string(shape_)));
  }
  if ((reinterpret_cast<std::uintptr_t>(data) & (size_of(dtype_) - 1U)) != 0) {
    throw ValueError(text("Tensor: {} data at {} is not aligned to {} bytes; copy it first", name_of(dtype_),
                          data, size_of(dtype_)));
  }
  if (!reach_of(shape_, strides_, size_of(dtype_))) {
    throw ValueError(text("Tensor: strides {} over shape {} reach further than 63 bits can count",
                          to_string(strides_), to_string(shape_)));
  }
}

}  // namespace frit
