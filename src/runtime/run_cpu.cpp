#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <span>

#include "frit/error.h"
#include "runtime/abi/status.h"
#include "runtime/executable.h"
#include "runtime/threads.h"
#include "support/allocator.h"
#include "support/aside.h"
#include "support/interrupt.h"

namespace frit::runtime {
namespace {

using Wave = CpuWork::Wave;

/// Work that repays waking one more thread, and moving the data to its cache.
constexpr std::int64_t kCyclesPerThread = 12000;

/// To be interrupted, a run needs one more thread, so only one that may be long gets it. Cache misses and
/// slow paths can make it a thousand times longer than its estimate. So between these amounts of work for
/// each thread, it counts as long until a run of the same program has been quick.
constexpr std::int64_t kSurelyQuickCycles = 5'000'000;
constexpr std::int64_t kSurelyLongCycles = 1'000'000'000;
constexpr std::chrono::milliseconds kQuickTime{200};
/// The work between two looks at the status. A kernel with much longer tasks looks by itself.
constexpr std::int64_t kCyclesPerLook = 1'000'000;

/// Days of one core's time. Only a mistake, such as a huge broadcast, makes a run this long.
constexpr std::int64_t kMaxCycles = 1'000'000'000'000'000;

/// The addresses of this many buffers fit on the stack.
constexpr std::size_t kFewBuffers = 32;

/// Null if there is no memory for it.
void* own_scratch(std::int64_t bytes) {
  try {
    return thread_scratch(bytes);
  } catch (const MemoryError&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

/// What the tasks of one run share.
struct Run {
  void* const* buffers;
  std::int64_t* status;  ///< `loop::kStatus`. Work stops once its first word is not zero.
  void* scratch;         ///< The caller's.
  std::int64_t scratch_bytes;
  const Slots& slots;
};

void run_tasks(const Wave& wave, const Run& run, void* scratch, std::int64_t begin, std::int64_t end) {
  const Slots& slots = run.slots;
  const std::int64_t cycles = slots[wave.cycles];
  auto job = std::ranges::partition_point(wave.jobs, [&](const auto& j) { return slots[j.end] <= begin; });
  for (; job != wave.jobs.end() && slots[job->begin] < end; ++job) {
    const std::int64_t start = slots[job->begin];
    std::int64_t first = std::max(begin, start) - start;
    const std::int64_t last = std::min(end, slots[job->end]) - start;
    if (cycles < kCyclesPerLook) {
      job->entry(run.buffers + job->buffers, scratch, first, last);
      continue;
    }
    const std::int64_t stretch = 1 + (slots[job->end] - start) / (cycles / kCyclesPerLook);
    for (; first < last && std::atomic_ref(*run.status) == 0; first += stretch)
      job->entry(run.buffers + job->buffers, scratch, first, std::min(last, first + stretch));
  }
}

/// Never fails, since an earlier wave may have updated an argument. A worker that can get no scratch memory
/// takes turns with the caller's.
void run_wave(const Wave& wave, const Run& run) {
  const std::int64_t tasks = run.slots[wave.jobs.back().end];
  const std::int64_t threads =
      std::min({tasks, run.slots[wave.cycles] / kCyclesPerThread, std::int64_t{INT32_MAX}});
  if (threads <= 1) return run_tasks(wave, run, run.scratch, 0, tasks);
  std::mutex turns;
  parallel_for(tasks, static_cast<int>(threads), [&](std::int64_t begin, std::int64_t end) {
    if (run.scratch_bytes == 0) return run_tasks(wave, run, nullptr, begin, end);
    void* const own = own_scratch(run.scratch_bytes);
    if (own != nullptr && own != run.scratch) return run_tasks(wave, run, own, begin, end);
    const std::scoped_lock lock(turns);
    run_tasks(wave, run, run.scratch, begin, end);
  });
}

void run_waves(std::span<const Wave> waves, const Run& run) {
  const DefaultFloatMode float_mode;
  for (const Wave& wave : waves) {
    run_wave(wave, run);
    if (const std::int64_t length = std::atomic_ref(*run.status)) check_status(length, run.status[1]);
  }
}

/// If the waves before the first write to an argument are long, they run aside while the caller takes
/// interrupts. So a signal handler sees no argument half updated, and one that raises leaves none.
void run_interruptibly(std::span<const Wave> waves, Run run, std::int64_t long_cycles) {
  const int threads = available_threads();
  std::size_t harmless = 0;
  std::int64_t cycles = 0;
  for (; harmless < waves.size() && !waves[harmless].writes_argument; ++harmless)
    cycles += run.slots[waves[harmless].cycles] /
              std::clamp<std::int64_t>(run.slots[waves[harmless].jobs.back().end], 1, threads);
  if (cycles < long_cycles || !is_interruptible()) return run_waves(waves, run);

  // A signal handler may call frit, and so use or replace this thread's scratch memory.
  const Allocation scratch = allocate(run.scratch_bytes);
  run.scratch = scratch.get();
  const auto work = [&, openmp = BorrowedThreads::current()] {
    const BorrowedThreads as_the_caller(openmp, threads);
    run_waves(waves.first(harmless), run);
  };
  if (!Aside::run(work, [&] { std::atomic_ref(*run.status) = -1; })) work();
  run_waves(waves.subspan(harmless), run);
}

[[gnu::noinline]] void run_generally(const CpuWork& work, const Call& call) {
  const auto& [buffers, waves, scratch_size, owners, quick_cycles] = work;
  const auto& [executable, slots, inputs, outputs, options] = call;
  const std::int64_t scratch_bytes = slots[scratch_size];
  const std::int64_t temporary_bytes = slots[executable.temporary_bytes];
  const std::int64_t cycles = slots[executable.cycles];
  const Allocation temporaries = temporary_bytes == 0 ? nullptr : allocate(temporary_bytes, Lifetime::Call);
  if (cycles >= kMaxCycles)
    throw LimitError(
        "the program would run for days; is an array broadcast to a larger shape than was meant?");
  void* const scratch = scratch_bytes == 0 ? nullptr : thread_scratch(scratch_bytes);
  std::array<std::int64_t, 2> status{};
  const Frame frame{inputs, outputs, temporaries.get(), status.data(), slots};

  // A small program makes no allocation at all.
  std::array<void*, kFewBuffers> few;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::vector<void*> many(buffers.size() > few.size() ? buffers.size() : 0);
  void** const addresses = many.empty() ? few.data() : many.data();
  for (std::size_t i = 0; i < buffers.size(); ++i) addresses[i] = frame[buffers[i]];

  const Run shared{addresses, status.data(), scratch, scratch_bytes, slots};
  if (cycles < kSurelyQuickCycles) return run_waves(waves, shared);
  const auto start = std::chrono::steady_clock::now();
  run_interruptibly(waves, shared, cycles <= *quick_cycles ? kSurelyLongCycles : kSurelyQuickCycles);
  // A run for other lengths counts as quick too, if it has up to twice the work.
  const bool was_quick = std::chrono::steady_clock::now() - start < kQuickTime;
  *quick_cycles = was_quick ? std::max(2 * cycles, quick_cycles->load()) : 0;
}

/// Whether the program is one call on the caller's thread that needs no memory. Such a kernel may take a few
/// nanoseconds, so that the bookkeeping of waves and threads would be most of the run.
bool is_one_call(const CpuWork& work, const Call& call) {
  return call.slots[call.executable.cycles] < 2 * kCyclesPerThread &&
         call.slots[call.executable.temporary_bytes] == 0 && call.slots[work.scratch_bytes] == 0 &&
         work.buffers.size() <= kFewBuffers && work.waves.size() == 1 && work.waves[0].jobs.size() == 1;
}

}  // namespace

void run(const CpuWork& work, const Call& call) {
  if (!is_one_call(work, call)) return run_generally(work, call);
  const DefaultFloatMode float_mode;
  std::array<std::int64_t, 2> status{};
  const Frame frame{call.inputs, call.outputs, nullptr, status.data(), call.slots};
  std::array<void*, kFewBuffers> addresses;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::ranges::transform(work.buffers, addresses.begin(), [&](Location location) { return frame[location]; });
  const CpuWork::Job& job = work.waves[0].jobs[0];
  if (const std::int64_t tasks = call.slots[job.end]; tasks > 0)
    job.entry(addresses.data() + job.buffers, nullptr, 0, tasks);
  if (status[0] != 0) check_status(status[0], status[1]);
}

}  // namespace frit::runtime
