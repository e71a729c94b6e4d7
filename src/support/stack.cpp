#include "support/stack.h"

#include <alloca.h>
#include <pthread.h>

#include <cstdint>

#include "frit/error.h"
#include "support/aside.h"
#include "support/room.h"

namespace frit {
namespace {

/// Fusion limits the size of a section, and the largest take about a quarter of this to compile.
constexpr std::size_t kNeededStackBytes = std::size_t{4} << 20U;
/// For the frames that ask, and for a guard page.
constexpr std::size_t kStackMargin = std::size_t{128} << 10U;

/// The addresses of a thread's stack, which grows down. Both are zero if they are unknown.
struct StackBounds {
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;
};

StackBounds own_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* low = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &low, &bytes);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<std::uintptr_t>(low), reinterpret_cast<std::uintptr_t>(low) + bytes};
}

/// The first thread's stack is mapped as it grows, and to reach a limit on memory then is a segmentation
/// fault.
[[gnu::noinline]] void map_stack() { *static_cast<volatile char*>(alloca(kNeededStackBytes)) = 0; }

bool has_deep_stack() {
  static constinit thread_local StackBounds bounds;
  static constinit thread_local bool is_mapped = false;
  if (bounds.high == 0) bounds = own_stack();
  // A fiber's frames lie outside the bounds.
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (frame < bounds.low + kNeededStackBytes + kStackMargin || frame > bounds.high) return false;
  if (!is_mapped && has_room(kNeededStackBytes + kStackMargin)) {
    map_stack();
    is_mapped = true;
  }
  return is_mapped;
}

}  // namespace

void run_on_deep_stack(const std::function<void()>& work) {
  if (has_deep_stack()) return work();
  if (!Aside::run(work)) throw MemoryError("cannot allocate a stack that is large enough for the compiler");
}

}  // namespace frit
