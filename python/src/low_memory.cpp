#include "low_memory.h"

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <new>

#include "frit/error.h"
#include "support/allocator.h"
#include "support/room.h"

namespace frit::python {
namespace {

/// Enough for the operands of a very long concatenation. It is never touched, so it takes only addresses.
constexpr std::size_t kReserveBytes = std::size_t{8} << 20U;

/// Python and malloc each grow by a megabyte at a time, which is more than this many objects take.
constexpr std::size_t kSpareBytes = std::size_t{4} << 20U;
constexpr unsigned kObjectsPerCheck = 256;

constinit std::atomic<void*> reserve = nullptr;

void take_reserve() {
  void* const taken = mmap(nullptr, kReserveBytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (taken != MAP_FAILED) reserve = taken;
}

void make_room() {
  if (pooled_bytes() > 0) return release_pooled_memory();
  void* const spent = reserve.exchange(nullptr);
  if (spent == nullptr) throw std::bad_alloc();
  munmap(spent, kReserveBytes);
}

}  // namespace

void handle_low_memory() {
  take_reserve();
  // The module has its own copy of the C++ library, so no other code gets this handler.
  std::set_new_handler(make_room);
}

void check_spare_memory() {
  static constinit unsigned objects = 0;
  const bool has_reserve = reserve != nullptr;
  if (has_reserve && ++objects < kObjectsPerCheck) return;
  if (!has_room(kSpareBytes + (has_reserve ? 0 : kReserveBytes)))
    throw MemoryError("cannot allocate memory for the graph");
  if (!has_reserve) take_reserve();
  objects = 0;
}

}  // namespace frit::python
