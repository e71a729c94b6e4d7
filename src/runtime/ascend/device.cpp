#include "runtime/ascend/device.h"

#include <cstdint>
#include <exception>
#include <utility>

#include "runtime/ascend/context.h"
#include "runtime/ascend/libraries.h"

namespace frit::ascend {
namespace {

/// For destructors: calls `release` with the device's pool. After a fork it does nothing, since another
/// thread may have held the pool's lock, and with no host memory left the device's is lost.
template <typename Release>
void with_pool(Device device, Release release) noexcept {
  try {
    release(find_npu(device).pool);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

void wait_and_copy(Device device, void* to, const void* from, std::size_t bytes, Stream stream, int kind) {
  const Npu& npu = find_npu(device);
  const ContextScope scope(npu);
  FRIT_CANN_CALL(aclrtSynchronizeStream, npu.or_default(stream));
  if (bytes != 0) FRIT_CANN_CALL(aclrtMemcpy, to, bytes, from, bytes, kind);
}

}  // namespace

std::shared_ptr<void> allocate(Device device, std::size_t bytes, Stream stream) {
  const Npu& npu = find_npu(device);
  const ContextScope scope(npu);
  const Pool::Block block = npu.pool.take(bytes, npu.or_default(stream));
  return {block.data,
          [device, block](void* /*data*/) { with_pool(device, [&](Pool& pool) { pool.give_back(block); }); }};
}

void retire(Device device, std::shared_ptr<void> owner, std::size_t bytes, bool /*on_any_stream*/) noexcept {
  with_pool(device, [&](Pool& pool) { pool.retire(std::move(owner), bytes); });
}

std::size_t pooled_bytes() {
  std::size_t bytes = 0;
  for (const Npu* npu : npus_in_use()) bytes += npu->pool.idle_bytes();
  return bytes;
}

void release_pooled_memory() {
  for (const Npu* npu : npus_in_use()) {
    const ContextScope scope(*npu);
    // A retired owner may hold a block, which it gives back only as it is dropped.
    npu->pool.synchronize();
    npu->pool.empty();
  }
}

void upload(Device device, void* to, const void* from, std::size_t bytes, Stream stream) {
  if (bytes != 0) wait_and_copy(device, to, from, bytes, stream, api::kHostToDevice);
}

void download(Device device, void* to, const void* from, std::size_t bytes, Stream stream) {
  wait_and_copy(device, to, from, bytes, stream, api::kDeviceToHost);
}

void copy(Device device, void* to, const void* from, std::size_t bytes, Stream stream) {
  if (bytes == 0) return;
  const auto addresses = reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from);
  if (addresses % api::kCopyAlignment != 0)
    return wait_and_copy(device, to, from, bytes, stream, api::kDeviceToDevice);
  const Npu& npu = find_npu(device);
  const ContextScope scope(npu);
  FRIT_CANN_CALL(aclrtMemcpyAsync, to, bytes, from, bytes, api::kDeviceToDevice, npu.or_default(stream));
}

void synchronize_device(Device device) {
  const Npu& npu = find_npu(device);
  const ContextScope scope(npu);
  npu.pool.synchronize();
}

}  // namespace frit::ascend
