#include "runtime/cuda/retire.h"

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

#include "runtime/cuda/context.h"
#include "runtime/cuda/libraries.h"

namespace frit::cuda {
namespace {

/// What may wait for a whole device: a small part of any GPU's memory, and enough that the wait is rare.
constexpr std::size_t kMaxWaitingBytes = std::size_t{256} << 20;
constexpr std::size_t kMaxWaitingOwners = 1024;

struct Entry {
  const Gpu* gpu;
  api::Event event;  ///< Null if it waits for the whole device.
  std::shared_ptr<void> owner;
};

struct Retired {
  static Retired& instance() {
    static Retired retired;
    return retired;
  }

  std::mutex mutex;
  std::deque<Entry> after_event;  ///< Oldest first.
  std::deque<Entry> after_device;
  std::size_t waiting_bytes = 0;
  std::atomic<bool> has_events = false;
};

/// False after a fork too, when another thread may have been holding the mutex.
bool is_usable() { return !gpus_in_use().empty(); }

const Gpu* gpu_in_use(Device device) {
  for (const Gpu* gpu : gpus_in_use()) {
    if (gpu->device == device) return gpu;
  }
  return nullptr;
}

void destroy_event(const Entry& entry) {
  if (entry.event != nullptr) release_on(*entry.gpu, [&] { FRIT_CUDA_CALL(cuEventDestroy_v2, entry.event); });
}

/// A broken context runs nothing more, so an error counts as done.
bool is_done(const Entry& entry) {
  bool done = true;
  release_on(*entry.gpu, [&] { done = driver().cuEventQuery(entry.event) != api::kNotReady; });
  return done;
}

std::optional<Entry> take_finished(Retired& retired) {
  const std::scoped_lock lock(retired.mutex);
  retired.has_events = !retired.after_event.empty();
  if (retired.after_event.empty() || !is_done(retired.after_event.front())) return std::nullopt;
  Entry entry = std::move(retired.after_event.front());
  retired.after_event.pop_front();
  return entry;
}

std::deque<Entry> take_all(Retired& retired) {
  const std::scoped_lock lock(retired.mutex);
  std::deque<Entry> entries = std::exchange(retired.after_event, {});
  for (Entry& entry : std::exchange(retired.after_device, {})) entries.push_back(std::move(entry));
  retired.waiting_bytes = 0;
  return entries;
}

}  // namespace

void retire_after_stream(Device device, Stream stream, std::shared_ptr<void> owner) noexcept {
  const Gpu* const gpu = gpu_in_use(device);
  if (gpu == nullptr) return;
  release_on(*gpu, [&] {
    api::Event event = nullptr;
    FRIT_CUDA_CALL(cuEventCreate, &event, api::kEventDisableTiming);
    Retired& retired = Retired::instance();
    const std::scoped_lock lock(retired.mutex);
    retired.after_event.push_back({gpu, event, std::move(owner)});
    retired.has_events = true;
    FRIT_CUDA_CALL(cuEventRecord, event, stream);
  });
}

void retire_after_device(Device device, std::shared_ptr<void> owner, std::size_t bytes) noexcept {
  const Gpu* const gpu = gpu_in_use(device);
  if (gpu == nullptr) return;
  Retired& retired = Retired::instance();
  {
    const std::scoped_lock lock(retired.mutex);
    retired.after_device.push_back({gpu, nullptr, std::move(owner)});
    retired.waiting_bytes += bytes;
    if (retired.waiting_bytes < kMaxWaitingBytes && retired.after_device.size() < kMaxWaitingOwners) return;
  }
  drop_retired();
}

void drop_finished() noexcept {
  Retired& retired = Retired::instance();
  if (!retired.has_events || !is_usable()) return;
  while (const std::optional<Entry> entry = take_finished(retired)) destroy_event(*entry);
}

bool drop_retired() noexcept {
  if (!is_usable()) return false;
  const std::deque<Entry> entries = take_all(Retired::instance());
  const Gpu* waited_for = nullptr;
  for (const Entry& entry : entries) {
    // Not `synchronize_device`, which would take away the report of an index out of range.
    if (entry.gpu != waited_for) release_on(*entry.gpu, [] { FRIT_CUDA_CALL(cuCtxSynchronize); });
    waited_for = entry.gpu;
    destroy_event(entry);
  }
  return !entries.empty();
}

}  // namespace frit::cuda
