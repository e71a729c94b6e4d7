#include "support/room.h"

#include <cxxabi.h>
#include <sys/mman.h>

#include <chrono>
#include <thread>

#include "support/allocator.h"

namespace frit {
namespace {

bool can_map(std::size_t bytes) {
  void* const probe =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return probe != MAP_FAILED && munmap(probe, bytes) == 0;
}

}  // namespace

bool has_room(std::size_t bytes) {
  if (can_map(bytes)) return true;
  release_pooled_memory();
  return can_map(bytes);
}

void settle_thread() {
  while (!can_map(kThreadHeapBytes)) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  // This touches the data of both frit and the C++ library.
  [[maybe_unused]] static thread_local void* volatile exceptions = nullptr;
  exceptions = abi::__cxa_get_globals();
}

}  // namespace frit
