#include "support/interrupt.h"

#include <atomic>

#include "support/aside.h"

namespace frit {
namespace {

constinit std::atomic<const InterruptHook*> current_hook = nullptr;
constinit thread_local int uninterrupted_depth = 0;

}  // namespace

Uninterrupted::Uninterrupted() : depth_(&uninterrupted_depth) { ++*depth_; }

Uninterrupted::~Uninterrupted() { --*depth_; }

void set_interrupt_hook(const InterruptHook* hook) { current_hook = hook; }

bool is_interruptible() {
  if (const Aside* const aside = Aside::current()) return aside->is_interruptible();
  const InterruptHook* const hook = current_hook;
  return hook != nullptr && uninterrupted_depth == 0 && hook->listens();
}

void check_interrupt() {
  using Clock = std::chrono::steady_clock;
  static constinit thread_local Clock::time_point due{};
  if (const Aside* const aside = Aside::current()) return aside->check();
  const InterruptHook* const hook = current_hook;
  if (hook == nullptr || uninterrupted_depth > 0 || Clock::now() < due) return;
  if (hook->listens()) hook->check();
  due = Clock::now() + kInterruptInterval;
}

}  // namespace frit
