#include "support/aside.h"

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <ctime>
#include <utility>

#include "frit/error.h"
#include "support/interrupt.h"
#include "support/room.h"

namespace frit {
namespace {

/// The compiler's passes and LLVM's recurse deeply.
constexpr std::size_t kThreadStackBytes = std::size_t{16} << 20U;

constinit thread_local Aside* own_aside = nullptr;

/// Unwinds work whose caller has an interrupt to throw in its place.
struct Stopped {};

std::exception_ptr error_of(const Aside::Work& work) {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

/// False after a signal, or once the interval has passed.
bool wait_briefly(sem_t& semaphore) {
  using std::chrono::nanoseconds, std::chrono::seconds;
  const nanoseconds end = std::chrono::system_clock::now().time_since_epoch() + kInterruptInterval;
  const timespec deadline{.tv_sec = end / seconds(1), .tv_nsec = (end % seconds(1)).count()};
  return sem_timedwait(&semaphore, &deadline) == 0;
}

/// Zero if the thread has ended.
Aside::Seconds cpu_time(pthread_t thread) {
  clockid_t clock{};
  timespec used{};
  if (pthread_getcpuclockid(thread, &clock) == 0) clock_gettime(clock, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

}  // namespace

std::optional<pthread_t> start_thread(void* (*main)(void*), void* argument) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kThreadStackBytes);

  // The thread inherits this mask. Signals are for the application's threads, but a fault that is blocked
  // would bypass its crash handler.
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);

  pthread_t thread{};
  const bool started = pthread_create(&thread, &attributes, main, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  return started ? std::optional(thread) : std::nullopt;
}

Aside::Aside(const Work& work) : work_(work), is_interruptible_(frit::is_interruptible()) {
  sem_init(&wakes_caller_, 0, 0);
  sem_init(&wakes_work_, 0, 0);
}

Aside::~Aside() {
  sem_destroy(&wakes_caller_);
  sem_destroy(&wakes_work_);
}

bool Aside::run(const Work& work, const Work& stop, Seconds cpu_limit) {
  if (!has_room(kThreadStackBytes + kThreadHeapBytes)) return false;
  Aside aside(work);
  const std::optional<pthread_t> thread = start_thread(main, &aside);
  if (thread) aside.attend(*thread, stop, cpu_limit);
  return thread.has_value();
}

void* Aside::main(void* self) {
  pthread_setname_np(pthread_self(), "frit-aside");
  settle_thread();
  Aside& aside = *(own_aside = static_cast<Aside*>(self));
  aside.error_ = error_of(aside.work_);
  aside.callback_ = nullptr;
  sem_post(&aside.wakes_caller_);
  return nullptr;
}

void Aside::attend(pthread_t thread, const Work& stop, Seconds cpu_limit) {
  const pid_t process = getpid();
  std::exception_ptr interrupt;
  for (;;) {
    if (wait_briefly(wakes_caller_)) {
      if (callback_ == nullptr) break;
      error_ = error_of([&] { call_back(*callback_); });
      sem_post(&wakes_work_);
    }
    if (!interrupt) interrupt = error_of(check_interrupt);
    if (getpid() != process) {
      if (interrupt) std::rethrow_exception(interrupt);
      throw Error("a signal handler forked during this call, which goes on in the parent process alone");
    }
    is_stopped_ = interrupt != nullptr;
    if (interrupt || cpu_time(thread) > cpu_limit) stop();
  }
  pthread_join(thread, nullptr);
  if (interrupt || error_) std::rethrow_exception(interrupt ? interrupt : error_);
}

void Aside::call_back(const Work& callback) {
  if (own_aside == nullptr) return callback();
  Aside& aside = *own_aside;
  aside.callback_ = &callback;
  sem_post(&aside.wakes_caller_);
  while (sem_wait(&aside.wakes_work_) != 0) continue;
  if (aside.error_) std::rethrow_exception(std::exchange(aside.error_, nullptr));
}

const Aside* Aside::current() { return own_aside; }

void Aside::check() const {
  if (is_stopped_) throw Stopped();
}

}  // namespace frit
