#include "support/interrupt.h"

#include <atomic>
#include <chrono>

namespace frit {
namespace {

using Clock = std::chrono::steady_clock;

/// Python's hook waits up to 5 ms for the GIL, and a person notices 100.
constexpr std::chrono::milliseconds kInterval{50};

constinit std::atomic<void (*)()> current_hook = nullptr;

}  // namespace

void set_interrupt_hook(void (*hook)()) { current_hook = hook; }

void check_interrupt() {
  static constinit thread_local Clock::time_point due{};
  const auto hook = current_hook.load();
  if (hook == nullptr || Clock::now() < due) return;
  hook();
  due = Clock::now() + kInterval;
}

}  // namespace frit
