#pragma once

// Work that runs on a thread of its own while its caller waits. The work gains a large stack, and the caller
// stays free to take interrupts.

#include <pthread.h>
#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <optional>

namespace frit {

/// Starts a joinable thread with a large stack, which takes no signals but faults. Nothing if the system
/// refuses. `main` calls `settle_thread` first.
[[nodiscard]] std::optional<pthread_t> start_thread(void* (*main)(void*), void* argument);

class Aside {
 public:
  using Work = std::function<void()>;
  using Seconds = std::chrono::duration<double>;

  /// Runs `work` on a new thread, and rethrows its exception. If the caller is interrupted meanwhile, it
  /// calls `stop` until the work ends, and throws the interrupt; the work's own `check_interrupt` throws too.
  /// Returns false, having done nothing, if there is no memory or thread to be had.
  /// `stop` is also called once the work has used `cpu_limit` of processor time.
  [[nodiscard]] static bool run(
      const Work& work, const Work& stop = [] {}, Seconds cpu_limit = Seconds::max());

  /// Runs the host's `callback` on the thread that called into frit, which may be this one.
  static void call_back(const Work& callback);

  /// What the calling thread was started for, or null.
  [[nodiscard]] static const Aside* current();
  [[nodiscard]] bool is_interruptible() const { return is_interruptible_; }
  /// Throws if the caller has been interrupted.
  void check() const;

  Aside(const Aside&) = delete;
  Aside& operator=(const Aside&) = delete;

 private:
  explicit Aside(const Work& work);
  ~Aside();

  static void* main(void* self);
  void attend(pthread_t thread, const Work& stop, Seconds cpu_limit);

  const Work& work_;
  bool is_interruptible_;
  std::atomic<bool> is_stopped_ = false;
  const Work* callback_ = nullptr;  ///< What the caller is woken for. Null means that the work has ended.
  std::exception_ptr error_;        ///< Of the callback or of the work, whichever ran last.
  sem_t wakes_caller_{};
  sem_t wakes_work_{};
};

}  // namespace frit
