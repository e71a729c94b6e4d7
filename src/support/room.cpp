#include "support/room.h"

#include <cxxabi.h>
#include <sys/mman.h>

#include <chrono>
#include <thread>

namespace frit {

bool has_room(std::size_t bytes) {
  void* const probe =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return probe != MAP_FAILED && munmap(probe, bytes) == 0;
}

void settle_thread() {
  constexpr std::size_t kHeapReserve = std::size_t{128} << 20U;  // What glibc maps to make a thread's heap.
  while (!has_room(kHeapReserve)) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  // This touches the data of both frit and the C++ library.
  [[maybe_unused]] static thread_local void* volatile exceptions = nullptr;
  exceptions = abi::__cxa_get_globals();
}

}  // namespace frit
