#include "support/allocator.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <optional>
#include <span>
#include <type_traits>

#include "frit/error.h"
#include "support/format.h"
#include "support/machine.h"

namespace frit {
namespace {

constexpr std::size_t kAlignment = kLineBytes;
/// Below this malloc reuses memory by itself. From twice this on it hands freed pages back to the system.
constexpr std::size_t kSmallestPooled = std::size_t{64} << 10U;
constexpr std::size_t kHugePage = std::size_t{2} << 20U;
/// Beyond any address space, and far enough from 2^64 that rounding up cannot wrap.
constexpr std::size_t kLargestRequest = std::size_t{1} << 60U;
/// Bounds the pool's mappings and the time that a search of it takes.
constexpr std::size_t kMaxPooledBlocks = 256;

struct Block {
  void* data = nullptr;
  std::size_t bytes = 0;
};

std::size_t padding_to(std::size_t address, std::size_t power_of_two) {
  return -address & (power_of_two - 1);
}

/// Eight classes a doubling, so that near sizes share blocks and at most an eighth is wasted.
std::size_t size_class(std::size_t bytes) { return bytes + padding_to(bytes, std::bit_floor(bytes) / 8); }

/// Aligns by hand, as `aligned_alloc` bypasses malloc's per-thread cache. The byte before the block holds its
/// distance from what malloc returned.
void* heap_block(std::size_t bytes) {
  auto* start = static_cast<std::uint8_t*>(std::malloc(bytes + kAlignment));
  if (start == nullptr) return nullptr;
  const std::size_t distance = 1 + padding_to(reinterpret_cast<std::uintptr_t>(start + 1), kAlignment);
  start[distance - 1] = static_cast<std::uint8_t>(distance);
  return start + distance;
}

/// Maps one huge page too many and trims both ends, since only aligned ranges get huge pages.
void* mapped_block(std::size_t bytes) {
  void* mapping =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const std::size_t head = padding_to(reinterpret_cast<std::uintptr_t>(mapping), kHugePage);
  char* data = static_cast<char*>(mapping) + head;
  if (head > 0) munmap(mapping, head);
  munmap(data + bytes, kHugePage - head);
  madvise(data, bytes, MADV_HUGEPAGE);  // Where this is refused, small pages serve.
  return data;
}

void* new_block(std::size_t bytes) { return bytes < kHugePage ? heap_block(bytes) : mapped_block(bytes); }

void delete_block(Block block) {
  if (block.bytes < kHugePage) {
    auto* data = static_cast<std::uint8_t*>(block.data);
    std::free(data - data[-1]);
  } else {
    munmap(block.data, block.bytes);
  }
}

/// Freed blocks, oldest first. Memory goes back to the system outside the lock, as unmapping is slow.
class Pool {
 public:
  /// Of the smallest blocks within these sizes the newest, which is the likeliest to be in cache. Or none.
  Block take(std::size_t least, std::size_t most) {
    const std::scoped_lock lock(mutex_);
    std::size_t best = count_;
    for (std::size_t i = count_; i-- > 0 && most >= least;) {
      if (blocks_[i].bytes < least || blocks_[i].bytes > most) continue;
      best = i;
      most = blocks_[i].bytes - 1;
    }
    return best < count_ ? remove(best) : Block{};
  }

  /// The largest block, if it is a little smaller than `bytes`. An array that keeps growing would otherwise
  /// leave one of every class behind.
  Block take_outgrown(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const std::span held(blocks_.data(), count_);
    const auto largest = std::ranges::max_element(held, {}, &Block::bytes);
    const bool is_outgrown = count_ > 0 && largest->bytes < bytes && largest->bytes >= bytes - bytes / 4;
    return is_outgrown ? remove(largest - held.begin()) : Block{};
  }

  /// False if the block alone exceeds the capacity. The pool ends within it either way.
  bool put(Block block, std::size_t capacity) {
    const bool fits = block.bytes <= capacity;
    std::unique_lock lock(mutex_);
    while (count_ == kMaxPooledBlocks || bytes_ + (fits ? block.bytes : 0) > capacity) delete_oldest(lock);
    if (!fits) return false;
    blocks_[count_++] = block;
    bytes_ += block.bytes;
    return true;
  }

  void clear() {
    std::unique_lock lock(mutex_);
    for (std::size_t left = count_; left > 0 && count_ > 0; --left) delete_oldest(lock);
  }

  std::size_t bytes() {
    const std::scoped_lock lock(mutex_);
    return bytes_;
  }

  std::mutex& mutex() { return mutex_; }

 private:
  Block remove(std::size_t index) {
    const Block block = blocks_[index];
    std::copy(blocks_.begin() + index + 1, blocks_.begin() + count_, blocks_.begin() + index);
    --count_;
    bytes_ -= block.bytes;
    return block;
  }

  void delete_oldest(std::unique_lock<std::mutex>& lock) {
    const Block oldest = remove(0);
    lock.unlock();
    delete_block(oldest);
    lock.lock();
  }

  std::mutex mutex_;
  std::array<Block, kMaxPooledBlocks> blocks_;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
};

// Arrays with static storage use the pool before this file's initialisers run and after its destructors have.
static_assert(std::is_trivially_destructible_v<Pool>);
constinit Pool pool;

void lock_pool() { pool.mutex().lock(); }
void unlock_pool() { pool.mutex().unlock(); }
[[maybe_unused]] const int fork_handlers = pthread_atfork(lock_pool, unlock_pool, unlock_pool);

/// The capacity as `bytes` more are freed. A limit can be set at any time, and asking for it takes system
/// calls, so that is done once for each `kRecheckBytes`.
std::size_t capacity_for(std::size_t bytes) noexcept {
  constexpr std::size_t kRecheckBytes = std::size_t{8} << 20U;
  static constinit std::atomic<std::size_t> capacity = 0;
  static constinit std::atomic<std::size_t> unchecked = kRecheckBytes;
  if ((unchecked += bytes) < kRecheckBytes) return capacity;
  try {
    const std::size_t present = capacity = pool_capacity();
    unchecked = 0;
    return present;
  } catch (const std::bad_alloc&) {
    return 0;
  }
}

[[noreturn]] void out_of_memory(std::size_t bytes) {
  throw MemoryError(
      text("cannot allocate {} bytes ({:.1f} GiB)", bytes, static_cast<double>(bytes) / 0x1p30));
}

}  // namespace

Allocation allocate(std::size_t bytes, Lifetime lifetime) {
  if (bytes > kLargestRequest) out_of_memory(bytes);
  const bool pooled = bytes >= kSmallestPooled;
  const std::size_t size = pooled ? size_class(bytes) : bytes;
  const Block freed = pooled ? pool.take(size, lifetime == Lifetime::Call ? kLargestRequest : size) : Block{};
  if (freed.data != nullptr) return {freed.data, Release{freed.bytes}};
  if (const Block outgrown = pooled ? pool.take_outgrown(size) : Block{}; outgrown.data != nullptr)
    delete_block(outgrown);
  void* data = new_block(size);
  if (data == nullptr) {
    pool.clear();
    data = new_block(size);
  }
  if (data == nullptr) out_of_memory(bytes);
  return {data, Release{size}};
}

void Release::operator()(void* data) const noexcept {
  if (bytes < kSmallestPooled || !pool.put({data, bytes}, capacity_for(bytes))) delete_block({data, bytes});
}

std::size_t pooled_bytes() { return pool.bytes(); }

std::size_t pool_capacity() {
  // 2 GiB holds the results of a large training step. Small machines spare less, and large ones more.
  const std::int64_t memory = usable_memory();
  const std::size_t usual = std::clamp(std::int64_t{2} << 30U, memory / 16, memory / 4);
  // Other libraries cannot empty the pool when they run into a limit, so most of the room stays theirs.
  const std::optional<std::int64_t> room = mappable_bytes();
  return room ? std::min(usual, (*room + pool.bytes()) / 4) : usual;
}

void release_pooled_memory() { pool.clear(); }

}  // namespace frit
