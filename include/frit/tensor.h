#pragma once

// Arrays in memory, which programs take and return.

#include <memory>
#include <vector>

#include "frit/device.h"
#include "frit/dtype.h"
#include "frit/shape.h"

namespace frit {

/// Copies of a tensor share its elements.
class Tensor {
 public:
  /// A dense, uninitialised array from frit's allocator, aligned to 64 bytes. On an accelerator its memory is
  /// taken and given back in the order of `stream`, which must outlive it.
  Tensor(DType dtype, Shape shape, Device device = {}, Stream stream = nullptr);

  /// A view of the caller's memory, where `data` is the element with all indices zero and is aligned to the
  /// element size. Empty `strides` mean row-major. `owner` is kept alive as long as the view.
  Tensor(void* data, DType dtype, Shape shape, Strides strides = {}, std::shared_ptr<void> owner = {},
         Device device = {});

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Device device() const { return device_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Strides& strides() const { return strides_; }
  [[nodiscard]] std::int64_t size() const { return num_elements(shape_); }

  /// An address on the tensor's device.
  template <typename T = void>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  DType dtype_;
  Device device_;
  Shape shape_;
  Strides strides_;
  std::shared_ptr<void> owner_;
  void* data_;
};

using Tensors = std::vector<Tensor>;

/// A dense copy on `device`, queued on `stream`. Between two accelerators, `stream` belongs to the source,
/// and the result is ordered on the destination's default stream. A copy from an accelerator to another
/// device waits for the stream, and throws as `synchronize` does. A source on the CPU may be changed as soon
/// as this returns.
[[nodiscard]] Tensor copy_to(const Tensor& tensor, Device device, Stream stream = nullptr);

}  // namespace frit
