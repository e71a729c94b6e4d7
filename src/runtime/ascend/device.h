#pragma once

// Memory and copies on an NPU, as `runtime::Accelerator` describes them. A null stream is one of frit's own.

#include <cstddef>
#include <memory>

#include "frit/device.h"

namespace frit::ascend {

[[nodiscard]] std::shared_ptr<void> allocate(Device device, std::size_t bytes, Stream stream);

/// Always holds `owner` until a wait for every stream. Does not wait itself.
void retire(Device device, std::shared_ptr<void> owner, std::size_t bytes, bool on_any_stream) noexcept;

[[nodiscard]] std::size_t pooled_bytes();
void release_pooled_memory();

/// CANN queues copies only of pinned host memory, so both of these wait for the stream.
void upload(Device device, void* to, const void* from, std::size_t bytes, Stream stream);
void download(Device device, void* to, const void* from, std::size_t bytes, Stream stream);
/// Waits for the stream too, unless both addresses are multiples of 64.
void copy(Device device, void* to, const void* from, std::size_t bytes, Stream stream);

void synchronize_device(Device device);

}  // namespace frit::ascend
