#pragma once

// The simulated devices and their streams. Queued work runs as late as CANN allows, which is when it is
// waited for.

#include <deque>
#include <functional>
#include <list>

#include "memory.h"

namespace frit::sim::npu {

struct Queue {
  std::deque<std::function<void()>> work;

  /// Runs the work. At a fault it drops the rest, prints the fault and throws it.
  void drain();
};

/// Its address serves as its context.
struct Processor {
  Memory memory;
  std::list<Queue> streams{1};  ///< The first is the context's default.

  /// The stream of that handle, which must be one of this context's.
  [[nodiscard]] Queue& stream(const void* handle);
  void synchronize();
};

/// Fails before `initialise`.
[[nodiscard]] std::deque<Processor>& processors();
void initialise();

/// The calling thread's context, which starts as null.
[[nodiscard]] Processor*& thread_context();
/// Fails if the thread has no context.
[[nodiscard]] Processor& current();

}  // namespace frit::sim::npu
