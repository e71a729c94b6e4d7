#pragma once

// The memory of one NPU. CANN's allocator knows nothing of streams, and must not free what queued work uses.
// So a block that is given back serves only later work on the same stream, and is freed only after a wait.

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "frit/device.h"

namespace frit::ascend {

/// Any thread may call it. `take`, `trim` and `empty` need the device's context to be current.
class Pool {
 public:
  struct Block {
    void* data;
    std::size_t bytes;
    Stream stream;
  };

  /// With a `limit` of 0 no block is used twice, and none is larger than was asked for.
  Pool(Device device, std::size_t limit) : device_(device), limit_(limit) {}

  /// Throws `MemoryError` if there is no room even after `empty`.
  [[nodiscard]] Block take(std::size_t bytes, Stream stream);
  void give_back(const Block& block);
  /// Holds `owner`, which counts as that many bytes, until after the next wait for the device.
  void retire(std::shared_ptr<void> owner, std::size_t bytes);

  /// Calls `empty` if the pool holds more than its limit.
  void trim();
  /// Waits for the device, drops the retired owners, and frees the idle blocks.
  void empty() { wait_and_release(true); }
  /// Waits for the device and drops the retired owners. Frees the idle blocks if they exceed the limit.
  void synchronize() { wait_and_release(idle_bytes() > limit_); }

  [[nodiscard]] std::size_t idle_bytes();

 private:
  using Idle = std::multimap<std::pair<Stream, std::size_t>, void*>;

  void wait_and_release(bool frees_blocks);

  const Device device_;
  const std::size_t limit_;
  std::mutex mutex_;
  Idle idle_;
  std::vector<std::shared_ptr<void>> retired_;
  std::size_t idle_bytes_ = 0;
  std::size_t retired_bytes_ = 0;
  std::size_t used_bytes_ = 0;
};

}  // namespace frit::ascend
