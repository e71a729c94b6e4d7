#pragma once

// Arrays on a GPU, which here means any accelerator. All the work that Python queues goes to the null stream.

#include <atomic>
#include <cstddef>
#include <memory>

#include "bindings.h"
#include "frit/error.h"
#include "frit/tensor.h"
#include "runtime/cuda/retire.h"

namespace frit::python {

/// The allocation that an array and its views share. It holds no Python object, so any thread may destroy it.
struct GpuMemory {
  ~GpuMemory();

  Device device;
  std::shared_ptr<void> owner;
  std::size_t bytes = 0;
  bool is_borrowed = false;  ///< Whether another library owns it, through DLPack.
  std::atomic<bool> is_used_on_other_streams = false;
};

/// What an `Array` on a GPU holds in place of an ndarray.
class GpuArray {
 public:
  /// Takes over a tensor that owns its memory.
  explicit GpuArray(Tensor tensor);
  /// A view of `memory`. An axis of extent 1 gets its dense stride, so that equal layouts look equal.
  GpuArray(const Tensor& view, std::shared_ptr<GpuMemory> memory, bool is_writable);

  /// The `GpuArray` that a Python object holds, or null if it is anything else.
  [[nodiscard]] static const GpuArray* from(nb::handle object);

  [[nodiscard]] const Tensor& tensor() const { return tensor_; }
  [[nodiscard]] const std::shared_ptr<GpuMemory>& memory() const { return memory_; }
  [[nodiscard]] bool is_writable() const { return is_writable_; }

 private:
  Tensor tensor_;
  std::shared_ptr<GpuMemory> memory_;
  bool is_writable_ = true;
};

/// A view of a `GpuArray` or of a `readable` ndarray.
[[nodiscard]] Tensor tensor_of(nb::handle array);

/// Calls `work`, which allocates on a GPU. If memory runs out, waits for pending frees and calls it once
/// more.
template <typename Work>
auto with_room(Work work) {
  cuda::drop_finished();
  try {
    return work();
  } catch (const MemoryError&) {
    if (!cuda::drop_retired()) throw;
  }
  return work();
}

}  // namespace frit::python
