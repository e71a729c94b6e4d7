#include "memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "fault.h"
#include "sim/settings.h"

namespace frit::sim {
namespace {

/// The driver promises this much, so allocations are given no more.
constexpr std::size_t kAlignment = 256;
/// Addresses are mapped this many at a time.
constexpr std::size_t kRegionBytes = std::size_t{16} << 30;
constexpr int kMapping = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct Heap {
  std::map<Address, Allocation> allocations;
  std::map<int, std::size_t> in_use;
  Address next = 0;
  Address end = 0;
};

Heap& heap() {
  // Never destroyed, since programs free device memory while they exit.
  static Heap& instance = *new Heap;
  return instance;
}

std::size_t pages_for(std::size_t size) {
  const std::size_t page = getpagesize();
  return (kAlignment + size + page - 1) / page * page;
}

void protect(const Allocation& allocation, int protection) {
  if (allocation.device == kHost && protection == PROT_NONE) return;
  mprotect(pointer(allocation.base - kAlignment), pages_for(allocation.size), protection);
}

/// The last allocation that begins at or before `address`.
const Allocation* preceding(Address address) {
  auto after = heap().allocations.upper_bound(address);
  return after == heap().allocations.begin() ? nullptr : &(--after)->second;
}

}  // namespace

std::size_t capacity() { return setting("FRIT_SIM_MEMORY", std::size_t{4} << 30); }

Address reserve(std::size_t size, int device, std::size_t* pool_use) {
  Heap& state = heap();
  const std::size_t available = capacity() - std::min(capacity(), state.in_use[device]);
  if (size > available) {
    fail(Code::OutOfMemory, "out of memory: {} bytes are free, not {}", available, size);
  }
  const std::size_t extent = pages_for(size) + getpagesize();
  if (extent > state.end - state.next) {
    const std::size_t bytes = std::max(extent, kRegionBytes);
    void* region = mmap(nullptr, bytes, PROT_NONE, kMapping, -1, 0);
    if (region == MAP_FAILED) fail(Code::OutOfMemory, "the simulator has run out of addresses");
    state.next = reinterpret_cast<Address>(region);
    state.end = state.next + bytes;
  }
  const Address base = state.next + kAlignment;
  state.next += extent;
  state.in_use[device] += size;
  state.allocations.emplace(base,
                            Allocation{.base = base, .size = size, .device = device, .pool_use = pool_use});
  if (pool_use != nullptr) *pool_use += size;
  return base;
}

void commit(Address base) {
  const auto found = heap().allocations.find(base);
  if (found == heap().allocations.end()) {
    fail(Code::IllegalAddress, "one stream freed memory before another had allocated it");
  }
  Allocation& allocation = found->second;
  allocation.is_usable = true;
  if (allocation.size > kMostWatchedBytes && allocation.device != kHost) return;
  std::fill_n(Access(allocation.device).check(base, allocation.size), allocation.size, kPoison);
}

void release(Address base) {
  const auto found = heap().allocations.find(base);
  if (found == heap().allocations.end() || found->second.is_released) {
    fail(Code::InvalidValue, "{:#x} is not an allocation, or was freed before", base);
  }
  found->second.is_released = true;
  heap().in_use[found->second.device] -= found->second.size;
  if (found->second.pool_use != nullptr) *found->second.pool_use -= found->second.size;
}

void discard(Address base) {
  const std::size_t size = heap().allocations.extract(base).mapped().size;
  // Mapping over the pages frees them, and keeps their addresses from being used again.
  static_cast<void>(
      mmap(pointer(base - kAlignment), pages_for(size), PROT_NONE, kMapping | MAP_FIXED, -1, 0));
}

const Allocation* find_allocation(Address address) {
  const Allocation* allocation = preceding(address);
  return allocation != nullptr && allocation->holds(address, 1) ? allocation : nullptr;
}

Access::~Access() {
  for (const Allocation& allocation : opened_) protect(allocation, PROT_NONE);
}

const Allocation& Access::open(Address address, std::size_t size) {
  for (const Allocation& allocation : opened_) {
    if (allocation.holds(address, size)) return allocation;
  }
  const Allocation* allocation = preceding(address + kAlignment);
  if (allocation == nullptr || address + kAlignment - allocation->base > pages_for(allocation->size)) {
    fail(Code::IllegalAddress, "it is in no allocation: freed, far out of bounds, or the host's memory");
  }
  if (!allocation->holds(address, size)) {
    fail(Code::IllegalAddress, "out of bounds, at offset {} of an allocation of {} bytes",
         static_cast<std::ptrdiff_t>(address - allocation->base), allocation->size);
  }
  if (!allocation->is_usable)
    fail(Code::IllegalAddress, "the stream that allocates it has not been waited for");
  if (allocation->device != device_ && allocation->device != kHost) {
    fail(Code::IllegalAddress, "it is on device {}, not {}", allocation->device, device_);
  }
  protect(*allocation, PROT_READ | PROT_WRITE);
  return opened_.emplace_back(*allocation);
}

}  // namespace frit::sim
