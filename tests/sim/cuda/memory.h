#pragma once

// Global memory. No address is ever used twice, and unmapped pages separate the allocations.

#include <cstddef>
#include <cstdint>
#include <vector>

namespace frit::sim {

using Address = std::uintptr_t;

/// Fills fresh memory. It makes a NaN of every floating-point type, and is not a valid bool.
inline constexpr std::byte kPoison{0xff};

/// Larger allocations are neither poisoned nor watched for races, so their untouched pages cost nothing.
inline constexpr std::size_t kMostWatchedBytes = std::size_t{64} << 20;

/// Stands for a device where memory is page-locked on the host, which every device can reach.
inline constexpr int kHost = -1;

[[nodiscard]] inline std::byte* pointer(Address address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

struct Allocation {
  Address base;
  std::size_t size;
  int device;
  /// The count of bytes in use of the pool that it came from, if any.
  std::size_t* pool_use = nullptr;
  bool is_usable = false;
  bool is_released = false;

  [[nodiscard]] bool holds(Address address, std::size_t bytes) const {
    return address - base <= size && bytes <= size - (address - base);
  }
};

// Each of the pairs below has a step for the host's call and a step for when a stream gets there.

/// Takes addresses and a share of the device's capacity, or throws `OutOfMemory`.
[[nodiscard]] Address reserve(std::size_t size, int device, std::size_t* pool_use = nullptr);
/// Makes reserved memory usable, and poisons it.
void commit(Address base);

/// Returns the allocation's share of the capacity. Throws unless `base` begins one that is not yet released.
void release(Address base);
void discard(Address base);

/// The allocation that `address` is in, or null.
[[nodiscard]] const Allocation* find_allocation(Address address);

[[nodiscard]] std::size_t capacity();

/// Lets one piece of a device's work touch memory. At other times, touching device memory is a segmentation
/// fault, as it is for a host with a real GPU.
class Access {
 public:
  explicit Access(int device) : device_(device) {}
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;
  ~Access();

  /// Throws a `Fault` unless the bytes lie in one usable allocation that the device can reach.
  const Allocation& open(Address address, std::size_t size);
  /// The bytes, after `open`.
  std::byte* check(Address address, std::size_t size) {
    if (size != 0) open(address, size);
    return pointer(address);
  }

 private:
  int device_;
  std::vector<Allocation> opened_;
};

}  // namespace frit::sim
