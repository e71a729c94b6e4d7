#include "runtime/ascend/pool.h"

#include <algorithm>
#include <bit>

#include "frit/error.h"
#include "runtime/ascend/libraries.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

constexpr std::size_t kSmallestBlock = 512;
/// Sizes between two powers of two. A block then wastes at most an eighth, and serves arrays of like sizes.
constexpr std::size_t kSizesPerDoubling = 8;
/// Enough that the wait which drops them is rare.
constexpr std::size_t kMaxRetired = 1024;

std::size_t block_size(std::size_t bytes) {
  const std::size_t step = std::max(kSmallestBlock, std::bit_floor(bytes) / kSizesPerDoubling);
  return (bytes + step - 1) / step * step;
}

/// Null if there is no room.
void* try_to_allocate(std::size_t bytes) {
  void* data = nullptr;
  try {
    FRIT_CANN_CALL(aclrtMalloc, &data, bytes, api::kHugePagesFirst);
  } catch (const MemoryError&) {
    return nullptr;
  }
  return data;
}

}  // namespace

Pool::Block Pool::take(std::size_t bytes, Stream stream) {
  const std::size_t least = std::max<std::size_t>(bytes, 1);
  Block block{nullptr, limit_ == 0 ? least : block_size(least), stream};
  if (limit_ != 0) {
    const std::scoped_lock lock(mutex_);
    if (const Idle::node_type found = idle_.extract({stream, block.bytes})) {
      block.data = found.mapped();
      idle_bytes_ -= block.bytes;
    }
  }
  if (block.data == nullptr) {
    trim();
    block.data = try_to_allocate(block.bytes);
  }
  if (block.data == nullptr) {
    empty();
    block.bytes = least;
    block.data = try_to_allocate(block.bytes);
  }
  const std::scoped_lock lock(mutex_);
  if (block.data == nullptr) {
    throw MemoryError(text("{} is out of memory: cannot allocate {} bytes, with {} held by frit's arrays",
                           to_string(device_), bytes, used_bytes_));
  }
  used_bytes_ += block.bytes;
  return block;
}

void Pool::give_back(const Block& block) {
  const std::scoped_lock lock(mutex_);
  used_bytes_ -= block.bytes;
  idle_.emplace(std::pair(block.stream, block.bytes), block.data);
  idle_bytes_ += block.bytes;
}

void Pool::retire(std::shared_ptr<void> owner, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  retired_.push_back(std::move(owner));
  retired_bytes_ += bytes;
}

void Pool::trim() {
  std::unique_lock lock(mutex_);
  if (idle_bytes_ + retired_bytes_ <= limit_ && retired_.size() < kMaxRetired) return;
  lock.unlock();
  empty();
}

std::size_t Pool::idle_bytes() {
  const std::scoped_lock lock(mutex_);
  return idle_bytes_;
}

void Pool::wait_and_release(bool frees_blocks) {
  // What is given back during the wait may belong to work that was queued after it began, so it stays.
  Idle blocks;
  std::vector<std::shared_ptr<void>> owners;
  {
    const std::scoped_lock lock(mutex_);
    owners.swap(retired_);
    retired_bytes_ = 0;
    if (frees_blocks) {
      blocks.swap(idle_);
      idle_bytes_ = 0;
    }
  }
  // A kernel's failure ends the wait too, and must not leak the memory.
  const api::Status status = cann().aclrtSynchronizeDevice();
  for (const auto& [key, data] : blocks) cann().aclrtFree(data);
  check_call(status, "aclrtSynchronizeDevice");
}

}  // namespace frit::ascend
