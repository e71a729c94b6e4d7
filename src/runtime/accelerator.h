#pragma once

// Memory, copies and waiting, for every kind of device but the CPU. Any thread may call these. Those that
// take a device throw `DeviceError` if it cannot be used.

#include <cstddef>
#include <memory>
#include <span>

#include "frit/device.h"

namespace frit::runtime {

struct Accelerator {
  /// How many devices of this kind there are. Throws `DeviceError`, saying what is missing, if there is none.
  int (*count)();

  /// Uninitialised memory, aligned to 64 bytes and never null, for work queued on `stream` from now on. It is
  /// given back in that stream's order. Throws `MemoryError`, after which the device is still usable.
  std::shared_ptr<void> (*allocate)(Device device, std::size_t bytes, Stream stream);
  /// Keeps `owner`, whose memory is shared with another library, until the device has finished with it: with
  /// the work on the default stream, or on every stream.
  void (*retire)(Device device, std::shared_ptr<void> owner, std::size_t bytes, bool on_any_stream) noexcept;
  /// Freed memory that the pools of all these devices hold. Neither function starts the vendor's runtime.
  std::size_t (*pooled_bytes)();
  void (*release_pooled_memory)();

  using Copy = void (*)(Device device, void* to, const void* from, std::size_t bytes, Stream stream);
  Copy upload;    ///< From the host, in the stream's order. `from` may be changed as soon as this returns.
  Copy download;  ///< To the host. It waits for the stream, and throws as `synchronize` does.
  Copy copy;      ///< Within the device, in the stream's order.

  /// Waits for every stream. Throws `IndexError` if a kernel has met a bad index since the last wait.
  void (*synchronize)(Device device);
};

/// `device` must not be the CPU.
[[nodiscard]] const Accelerator& accelerator_for(Device device);

[[nodiscard]] std::span<const Accelerator> all_accelerators();

}  // namespace frit::runtime
