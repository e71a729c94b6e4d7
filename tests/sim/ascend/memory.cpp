#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "fault.h"

namespace frit::sim::npu {
namespace {

constexpr std::size_t kAlignment = 512;
constexpr std::size_t kRegionBytes = std::size_t{1} << 30;

/// Addresses are never used twice, so that a stale one is always noticed, and have gaps between them. Null if
/// the host has no more.
std::byte* fresh_addresses(std::size_t bytes) {
  static std::byte* next = nullptr;
  static std::size_t left = 0;
  const std::size_t taken = (bytes / kAlignment + 2) * kAlignment;
  if (taken > left) {
    const std::size_t size = std::max(taken, kRegionBytes);
    void* const region = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED) return nullptr;
    next = static_cast<std::byte*>(region);
    left = size;
  }
  left -= taken;
  return std::exchange(next, next + taken);
}

}  // namespace

void* Memory::allocate(std::size_t bytes) {
  if (bytes == 0) fail(Code::InvalidParameter, "an allocation of 0 bytes");
  std::byte* const address = bytes <= available() ? fresh_addresses(bytes) : nullptr;
  void* const start = address != nullptr ? std::malloc(bytes) : nullptr;
  if (start == nullptr) fail(Code::OutOfMemory, "no room for {} bytes", bytes);
  std::memset(start, kPoison, bytes);
  allocations_[reinterpret_cast<std::uintptr_t>(address)] = {static_cast<std::byte*>(start),
                                                             static_cast<std::int64_t>(bytes)};
  used_ += bytes;
  return address;
}

void Memory::free(void* address) {
  const auto entry = allocations_.extract(reinterpret_cast<std::uintptr_t>(address));
  if (!entry) fail(Code::InvalidParameter, "{} is not the start of an allocation of this device", address);
  used_ -= entry.mapped().bytes;
  std::free(entry.mapped().start);
}

Place Memory::locate(const void* address) const {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  auto entry = allocations_.upper_bound(number);
  if (entry == allocations_.begin()) return {};
  --entry;
  Place place = entry->second;
  place.offset = static_cast<std::int64_t>(number - entry->first);
  return place.offset <= place.bytes ? place : Place{};
}

bool Memory::holds(const void* address) const { return locate(address).start != nullptr; }

Place Memory::find(const void* address, std::size_t bytes, std::string_view what) const {
  const Place place = locate(address);
  if (place.start == nullptr)
    fail(Code::InvalidParameter, "{} is at {}, which is not allocated on this device", what, address);
  if (bytes > static_cast<std::size_t>(place.bytes - place.offset)) {
    fail(Code::InvalidParameter, "{} is out of bounds: {} bytes at offset {} of an allocation of {}", what,
         bytes, place.offset, place.bytes);
  }
  return place;
}

}  // namespace frit::sim::npu
