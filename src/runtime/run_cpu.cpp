#include <algorithm>
#include <array>
#include <mutex>

#include "frit/error.h"
#include "runtime/abi/status.h"
#include "runtime/executable.h"
#include "runtime/threads.h"
#include "support/allocator.h"

namespace frit::runtime {
namespace {

using Wave = CpuWork::Wave;

/// Work that repays waking one more thread, and moving the data to its cache.
constexpr std::int64_t kCyclesPerThread = 12000;

/// Days of one core's time. A run cannot be stopped, so one this long, from a huge broadcast, is refused.
constexpr std::int64_t kMaxCycles = 1'000'000'000'000'000;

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

void run_tasks(const Wave& wave, void* const* buffers, void* scratch, std::int64_t begin, std::int64_t end) {
  auto job =
      std::partition_point(wave.jobs.begin(), wave.jobs.end(), [&](const auto& j) { return j.end <= begin; });
  for (; job != wave.jobs.end() && job->begin < end; ++job) {
    job->entry(buffers + job->buffers, scratch, std::max(begin, job->begin) - job->begin,
               std::min(end, job->end) - job->begin);
  }
}

/// Never fails, since an earlier wave may have updated an argument. A worker that can get no scratch memory
/// takes turns with the caller's.
void run_wave(const Wave& wave, void* const* buffers, void* callers_scratch, std::int64_t scratch_bytes) {
  const std::int64_t tasks = wave.jobs.back().end;
  const std::int64_t threads = std::min({tasks, wave.cycles / kCyclesPerThread, std::int64_t{INT32_MAX}});
  if (threads <= 1) return run_tasks(wave, buffers, callers_scratch, 0, tasks);
  std::mutex turns;
  parallel_for(tasks, static_cast<int>(threads), [&](std::int64_t begin, std::int64_t end) {
    if (scratch_bytes == 0) return run_tasks(wave, buffers, nullptr, begin, end);
    void* const own = own_scratch(scratch_bytes);
    if (own != nullptr && own != callers_scratch) return run_tasks(wave, buffers, own, begin, end);
    const std::scoped_lock lock(turns);
    run_tasks(wave, buffers, callers_scratch, begin, end);
  });
}

}  // namespace

void run(const CpuWork& work, const Executable& executable, std::span<const void* const> inputs,
         std::span<void* const> outputs, Stream /*stream*/) {
  const auto& [buffers, waves, scratch_bytes, owners] = work;
  const Allocation temporaries =
      executable.temporary_bytes == 0 ? nullptr : allocate(executable.temporary_bytes);
  if (executable.cycles >= kMaxCycles)
    throw ValueError(
        "the program would run for days; is an array broadcast to a larger shape than was meant?");
  void* const scratch = scratch_bytes == 0 ? nullptr : thread_scratch(scratch_bytes);
  std::array<std::int64_t, 2> status{};
  const Frame frame{inputs, outputs, temporaries.get(), status.data()};

  // A small program makes no allocation at all.
  std::array<void*, 32> few;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::vector<void*> many(buffers.size() > few.size() ? buffers.size() : 0);
  void** const addresses = many.empty() ? few.data() : many.data();
  for (std::size_t i = 0; i < buffers.size(); ++i) addresses[i] = frame[buffers[i]];

  const DefaultFloatMode float_mode;
  for (const Wave& wave : waves) {
    run_wave(wave, addresses, scratch, scratch_bytes);
    check_status(status[0], status[1]);
  }
}

}  // namespace frit::runtime
