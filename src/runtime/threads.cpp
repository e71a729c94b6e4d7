#include "runtime/threads.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "frit/error.h"
#include "frit/runtime.h"
#include "support/affinity.h"
#include "support/allocator.h"
#include "support/aside.h"
#include "support/format.h"
#include "support/interrupt.h"
#include "support/machine.h"
#include "support/recent.h"
#include "support/room.h"

namespace frit {
namespace {

constexpr int kMaxThreads = 1024;
/// Each thread's share is cut into this many chunks, so that a late thread delays the job by at most one.
constexpr int kChunksPerShare = 8;
/// A wake-up is a system call, so each thread wakes only this many others.
constexpr int kWakeFanOut = 4;
/// How long an idle thread spins: the gap between two launches from Python, and three times a wake-up.
constexpr std::chrono::microseconds kSpinTime{150};
/// How soon a change of the affinity mask takes effect. Reading the mask costs as much as a small kernel.
constexpr std::chrono::milliseconds kMaskLifetime{20};
/// Two cache lines, as processors fetch them in pairs.
constexpr std::size_t kNoFalseSharing = 2 * kLineBytes;

void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

/// Where one thread waits: spinning at first, then asleep.
class Waiter {
 public:
  template <typename Condition>
  void wait_until(Condition holds, const std::function<void()>& attend = {}) {
    if (spin_until(holds)) return;
    // `wake` sees the flag or this thread sees the condition, since both sides store before they load.
    for (asleep_ = 1; !holds(); asleep_ = 1) {
      constexpr timespec kLongest{0, std::chrono::nanoseconds(kInterruptInterval).count()};
      futex(FUTEX_WAIT_PRIVATE, attend ? &kLongest : nullptr);
      if (attend) attend();
    }
    asleep_ = 0;
  }

  /// Call after making the condition true.
  void wake() {
    if (asleep_ != 0 && asleep_.exchange(0) != 0) futex(FUTEX_WAKE_PRIVATE);
  }

 private:
  template <typename Condition>
  static bool spin_until(Condition holds) {
    if (holds()) return true;
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int i = 0; i < 32; ++i) {
        if (holds()) return true;
        relax_cpu();
      }
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
  }

  void futex(int operation, const timespec* longest = nullptr) {
    syscall(SYS_futex, &asleep_, operation, 1, longest, nullptr, 0);
  }

  std::atomic<std::uint32_t> asleep_ = 0;
};

/// One call of `parallel_for`, on its caller's stack. A worker may touch it only while it holds a chunk that
/// it has not reported, so the caller waits for claimed chunks and never for a thread.
struct SharedJob {
  void (*run)(void*, std::int64_t, std::int64_t);
  void* context;
  std::int64_t count;
  int chunks;
  std::atomic<int> unfinished = chunks;
  std::atomic<bool> failed = false;
  std::exception_ptr error = nullptr;

  [[nodiscard]] std::int64_t start_of(int chunk) const {
    return count / chunks * chunk + count % chunks * chunk / chunks;
  }

  void run_chunk(int chunk) {
    if (failed) return;
    try {
      run(context, start_of(chunk), start_of(chunk + 1));
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

/// The unclaimed chunks [front, back) of one thread's share. The serial keeps latecomers out of the next job.
struct alignas(8) Share {
  std::uint32_t serial = 0;
  std::uint16_t front = 0;
  std::uint16_t back = 0;
};

Share share_of(const SharedJob& job, int seat, int threads, std::uint32_t serial) {
  return {.serial = serial,
          .front = static_cast<std::uint16_t>(job.chunks * seat / threads),
          .back = static_cast<std::uint16_t>(job.chunks * (seat + 1) / threads)};
}

/// What belongs to one thread. The caller has seat 0.
struct alignas(kNoFalseSharing) Seat {
  std::atomic<Share> share;
  Waiter waiter;
  pthread_t thread{};

  /// The owner takes chunks from the front and helpers from the back, so the owner's run stays contiguous.
  std::optional<int> claim(std::uint32_t serial, bool as_owner) {
    Share before = share;
    while (before.serial == serial && before.front < before.back) {
      Share after = before;
      const int chunk = as_owner ? after.front++ : --after.back;
      if (share.compare_exchange_weak(before, after)) return chunk;
    }
    return std::nullopt;
  }
};

/// Calls `run` on each chunk that the thread of seat `own` can claim, and returns their number.
template <typename Run>
int claim_all(Seat* seats, int threads, int own, std::uint32_t serial, Run run) {
  int claimed = 0;
  for (int step = 0; step < threads; ++step) {
    for (; const auto chunk = seats[(own + step) % threads].claim(serial, /*as_owner=*/step == 0); ++claimed)
      run(*chunk);
  }
  return claimed;
}

/// Workers start when first needed and are never joined: at exit they are idle and hold nothing.
class Pool {
 public:
  /// Does nothing and returns false if another job is running.
  bool try_run(SharedJob& job, int threads, const std::function<void()>& attend) {
    if (busy_.exchange(true)) return false;
    const int placed = workers_;
    while (workers_ + 1 < threads && start_worker(seats_[workers_ + 1])) ++workers_;
    if (workers_ > placed || is_mask_stale_) place_workers(placed);
    threads = std::min(threads, workers_ + 1);

    job_ = &job;
    threads_.store(threads, std::memory_order_relaxed);
    ++serial_;
    // Last seat first, so that a worker's wake-ups come after the shares of those it wakes.
    for (int seat = threads - 1; seat >= 0; --seat)
      seats_[seat].share = share_of(job, seat, threads, serial_);
    take_part(0, serial_);
    seats_[0].waiter.wait_until([&] { return job.unfinished == 0; }, attend);
    busy_.store(false, std::memory_order_release);
    return true;
  }

  /// Makes the next job see whether the process's CPUs have changed.
  void doubt_mask() { is_mask_stale_ = true; }

  /// For the child of a fork, which has none of the parent's other threads.
  void forget_workers() {
    // One seat more, as the fork may have come while a worker was starting.
    for (int seat = 0; seat < std::min(workers_ + 2, kMaxThreads); ++seat) std::construct_at(&seats_[seat]);
    workers_ = 0;
    busy_ = false;
  }

  [[noreturn]] void serve(Seat& seat) {
    const runtime::DefaultFloatMode mode;
    for (std::uint32_t serial = 0;;) {
      seat.waiter.wait_until([&] { return seat.share.load().serial != serial; });
      serial = seat.share.load().serial;
      take_part(static_cast<int>(&seat - seats_.data()), serial);
    }
  }

 private:
  static bool start_worker(Seat& seat);

  /// Gives the workers the process's CPUs, of which the first `placed` have `mask_`. A new one inherits the
  /// mask of the thread that started it, which may be pinned.
  void place_workers(int placed) noexcept {
    is_mask_stale_ = false;
    const CpuMask mask = CpuMask::of_process();
    for (int seat = mask == mask_ ? placed + 1 : 1; seat <= workers_; ++seat)
      mask.apply_to(seats_[seat].thread);
    mask_ = mask;
  }

  void take_part(int own, std::uint32_t serial) {
    const int threads = threads_.load(std::memory_order_relaxed);
    for (int seat = own * kWakeFanOut + 1; seat <= (own + 1) * kWakeFanOut && seat < threads; ++seat) {
      seats_[seat].waiter.wake();
    }
    const int finished =
        claim_all(seats_.data(), threads, own, serial, [&](int chunk) { job_->run_chunk(chunk); });
    if (finished > 0 && job_->unfinished.fetch_sub(finished) == finished) seats_[0].waiter.wake();
  }

  std::array<Seat, kMaxThreads> seats_;
  std::atomic<bool> busy_ = false;
  std::atomic<int> threads_ = 0;  ///< Taking part in the latest job.
  SharedJob* job_ = nullptr;
  std::uint32_t serial_ = 0;
  int workers_ = 0;
  std::atomic<bool> is_mask_stale_ = false;
  CpuMask mask_;
};

static_assert(std::is_trivially_destructible_v<Pool>, "workers outlive static destructors");
constinit Pool pool;

std::int64_t count_cpus() {
  pool.doubt_mask();
  return std::min(usable_cpus(), kMaxThreads);
}

constinit Recent recent_cpus(count_cpus, kMaskLifetime);

constexpr int kOneForEachCpu = -1;
constinit std::atomic<int> num_threads = 0;  // Zero until set or first asked for.

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  pool.forget_workers();
  recent_cpus.forget();
});

bool Pool::start_worker(Seat& seat) {
  const auto main = [](void* own) -> void* {
    pthread_setname_np(pthread_self(), "frit-worker");
    settle_thread();
    pool.serve(*static_cast<Seat*>(own));
  };
  const std::optional<pthread_t> thread = start_thread(main, &seat);
  if (thread) pthread_detach(seat.thread = *thread);
  return thread.has_value();
}

constinit thread_local const runtime::BorrowedThreads* borrowed = nullptr;

void run_on_borrowed(SharedJob& job, int threads) {
  struct Team {
    SharedJob& job;
    std::vector<Seat> seats;
    int (*thread_number)();
  };
  Team team{job, std::vector<Seat>(threads), borrowed->runtime().thread_number};
  for (int seat = 0; seat < threads; ++seat) team.seats[seat].share = share_of(job, seat, threads, 0);
  const auto take_part = [](void* context) {
    Team& joined = *static_cast<Team*>(context);
    const int own = joined.thread_number();
    const int size = static_cast<int>(joined.seats.size());
    if (own >= size) return;
    const runtime::DefaultFloatMode mode;
    claim_all(joined.seats.data(), size, own, 0, [&](int chunk) { joined.job.run_chunk(chunk); });
  };
  // Always the whole team: GNU's runtime ends the threads that a smaller one leaves out.
  borrowed->runtime().parallel(take_part, &team, borrowed->count(), 0);
}

int default_num_threads() {
  const char* variable = std::getenv("FRIT_NUM_THREADS");
  const std::string_view setting = variable != nullptr ? variable : "";
  if (setting.empty()) return kOneForEachCpu;
  int count = 0;
  const char* end = setting.data() + setting.size();
  if (std::from_chars(setting.data(), end, count).ptr != end || count < 1 || count > kMaxThreads) {
    throw ValueError(text("FRIT_NUM_THREADS is \"{}\"; set it to a whole number from 1 to {}, or unset it",
                          setting, kMaxThreads));
  }
  return count;
}

int chosen_num_threads() {
  if (int unset = 0; num_threads == unset) num_threads.compare_exchange_strong(unset, default_num_threads());
  return num_threads;
}

}  // namespace

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    throw ValueError(text("set_num_threads: the count must be from 1 to {}, not {}", kMaxThreads, count));
  }
  num_threads = count;
}

int get_num_threads() {
  const auto cpus = static_cast<int>(recent_cpus.refresh());
  const int chosen = chosen_num_threads();
  return chosen == kOneForEachCpu ? cpus : chosen;
}

namespace runtime {

int available_threads() {
  // Whatever the count, since this is also what keeps the workers on the process's CPUs.
  const auto cpus = static_cast<int>(recent_cpus.get());
  const int chosen = borrowed != nullptr ? std::min(borrowed->count(), kMaxThreads) : chosen_num_threads();
  return chosen == kOneForEachCpu ? cpus : chosen;
}

void parallel_for(std::int64_t count, int max_threads, void (*run)(void*, std::int64_t, std::int64_t),
                  void* context, const std::function<void()>& attend) {
  if (count <= 0) return;
  const std::int64_t threads = std::min<std::int64_t>(count, std::min(max_threads, available_threads()));
  if (threads > 1) {
    SharedJob job{.run = run,
                  .context = context,
                  .count = count,
                  .chunks = static_cast<int>(std::min(count, threads * kChunksPerShare))};
    const bool borrows = BorrowedThreads::current().parallel != nullptr;
    if (borrows) run_on_borrowed(job, static_cast<int>(threads));
    if (borrows || pool.try_run(job, static_cast<int>(threads), attend)) {
      if (job.error) std::rethrow_exception(job.error);
      return;
    }
  }
  run(context, 0, count);
}

BorrowedThreads::BorrowedThreads(OpenMp runtime, int count)
    : runtime_(is_forked() ? OpenMp{} : runtime), count_(count), outer_(std::exchange(borrowed, this)) {}

BorrowedThreads::~BorrowedThreads() { borrowed = outer_; }

OpenMp BorrowedThreads::current() { return borrowed != nullptr ? borrowed->runtime() : OpenMp{}; }

void* thread_scratch(std::size_t bytes) {
  // A `thread_local` would be destroyed before static destructors run, and they may still launch kernels.
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    if (pthread_key_create(&created, [](void* scratch) { delete static_cast<Allocation*>(scratch); }) != 0) {
      throw MemoryError("cannot allocate thread-local storage");
    }
    return created;
  }();
  auto* scratch = static_cast<Allocation*>(pthread_getspecific(key));
  if (scratch == nullptr) pthread_setspecific(key, scratch = new Allocation);
  if (!*scratch || scratch->get_deleter().bytes < bytes) *scratch = allocate(bytes);
  return scratch->get();
}

}  // namespace runtime
}  // namespace frit
