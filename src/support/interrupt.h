#pragma once

// Lets a host such as Python stop a long compile or run.

#include <chrono>

namespace frit {

/// Python's hook waits up to 5 ms for the GIL, and a person notices 100.
inline constexpr std::chrono::milliseconds kInterruptInterval{50};

struct InterruptHook {
  bool (*listens)();  ///< Whether the host may want to stop the calling thread.
  void (*check)();    ///< Stops the work by throwing. It is called only on a thread that listens.
};

/// `hook` must never be destroyed. Null removes it.
void set_interrupt_hook(const InterruptHook* hook);

/// While it lives, the host is not asked whether to stop this thread's work.
class Uninterrupted {
 public:
  Uninterrupted();
  ~Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;

 private:
  int* depth_;  ///< The thread's count of these. Finding it costs as much as a tiny kernel, so it is kept.
};

/// Whether `check_interrupt` can throw on this thread.
[[nodiscard]] bool is_interruptible();

/// Calls the hook, unless this thread has done so within the interval, so it is cheap enough for any loop
/// over nodes or sections. Hold no lock when calling it: the hook may run host code that calls back into
/// frit.
void check_interrupt();

}  // namespace frit
