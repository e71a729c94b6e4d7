#pragma once

// The thread pool, and each thread's scratch memory and floating-point mode.

#include <cstddef>
#include <cstdint>
#include <functional>

namespace frit::runtime {

/// Calls `run(context, begin, end)` on disjoint, non-empty ranges that cover [0, count), on at most
/// `max_threads` of frit's threads, the caller's among them, and returns when all are done.
///
/// Each thread starts on its own contiguous share, so that repeated calls find their data in its caches, and
/// then helps the others. Workers run under the default floating-point mode. If the pool is busy, as in a
/// nested or concurrent call, the caller does the work alone. The first exception from `run` is rethrown.
///
/// While the caller only waits for frit's other threads, it calls any `attend` every `kInterruptInterval`.
/// That must not throw.
void parallel_for(std::int64_t count, int max_threads, void (*run)(void*, std::int64_t, std::int64_t),
                  void* context, const std::function<void()>& attend = {});

template <typename Body>
void parallel_for(std::int64_t count, int max_threads, Body body, const std::function<void()>& attend = {}) {
  parallel_for(
      count, max_threads,
      [](void* context, std::int64_t begin, std::int64_t end) { (*static_cast<Body*>(context))(begin, end); },
      &body, attend);
}

/// The most threads that this thread's next `parallel_for` would use.
[[nodiscard]] int available_threads();

/// The entry points of an OpenMP runtime that the process has loaded. frit links none.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* context, unsigned threads, unsigned flags);  ///< GOMP_parallel
  int (*thread_number)();  ///< omp_get_thread_num
};

/// While it lives, this thread's calls of `parallel_for` run on `count` threads of an OpenMP runtime. Those
/// spin when idle, so frit's own would have to compete with them for the cores.
///
/// `count` of frit's own serve if the runtime's entry points are null, and in the child of a fork, where
/// GNU's runtime would wait for ever for the parent's threads.
class BorrowedThreads {
 public:
  BorrowedThreads(OpenMp runtime, int count);
  ~BorrowedThreads();
  BorrowedThreads(const BorrowedThreads&) = delete;
  BorrowedThreads& operator=(const BorrowedThreads&) = delete;

  /// The entry points that this thread has borrowed, or null ones.
  [[nodiscard]] static OpenMp current();

  [[nodiscard]] const OpenMp& runtime() const { return runtime_; }
  [[nodiscard]] int count() const { return count_; }

 private:
  OpenMp runtime_;
  int count_;
  const BorrowedThreads* outer_;
};

/// At least `bytes` of the calling thread's own memory, aligned to 64, valid until that thread asks again.
[[nodiscard]] void* thread_scratch(std::size_t bytes);

/// Rounds to nearest and honours subnormals while it lives, then restores the thread's floating-point mode.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  ~DefaultFloatMode();
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  std::uint64_t saved_;
};

}  // namespace frit::runtime
