#pragma once

// A device's global memory. Its addresses are pages that the host may not touch, and the bytes lie elsewhere.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>

namespace frit::sim::npu {

/// What memory holds before it is written: a NaN of every float type, and -1 of every integer type.
inline constexpr int kPoison = 0xff;

/// A place in an allocation.
struct Place {
  std::byte* start = nullptr;  ///< Of the allocation's bytes on the host.
  std::int64_t bytes = 0;
  std::int64_t offset = 0;

  [[nodiscard]] std::byte* data() const { return start + offset; }
};

class Memory {
 public:
  explicit Memory(std::size_t capacity) : capacity_(capacity) {}

  [[nodiscard]] void* allocate(std::size_t bytes);
  void free(void* address);

  /// Fails unless that many bytes from `address` lie in one allocation. `what` names them in the message.
  [[nodiscard]] Place find(const void* address, std::size_t bytes, std::string_view what) const;
  [[nodiscard]] bool holds(const void* address) const;

  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] std::size_t available() const { return capacity_ - used_; }

 private:
  [[nodiscard]] Place locate(const void* address) const;

  std::size_t capacity_;
  std::size_t used_ = 0;
  std::map<std::uintptr_t, Place> allocations_;
};

}  // namespace frit::sim::npu
