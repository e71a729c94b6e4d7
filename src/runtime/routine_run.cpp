#include "runtime/routine_run.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <ranges>

#include "runtime/threads.h"
#include "support/interrupt.h"

namespace frit::runtime {
namespace {

/// Work that repays waking one more thread, and moving the data to its cache.
constexpr float kNanosecondsPerThread = 5000;
/// Reading the clock costs 40 ns, so only one in so many loops that are too short for threads is timed.
constexpr int kShortLoopsPerTiming = 32;
constexpr std::int64_t kStopped = INT64_MIN;

}  // namespace

template <typename Work>
bool RoutineRun::attempt(Work work) noexcept {
  try {
    work();
    return true;
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    if (!error_) error_ = std::current_exception();
    last_needed_ = kStopped;
    return false;
  }
}

bool RoutineRun::poll(const Strand& strand) noexcept {
  if (last_needed_ != kStopped) attempt(check_interrupt);
  return strand.first_trip > last_needed_;
}

void RoutineRun::start(Strand& strand) {
  static constexpr auto own = [](RoutineContext* context) -> Strand& {
    return *static_cast<Strand*>(context);
  };
  strand.run = this;
  strand.poll = [](RoutineContext* context) {
    context->trips += kTripsPerPoll;
    return own(context).run->poll(own(context));
  };
  strand.reserve = [](RoutineContext* context, std::int64_t slot, std::int64_t bytes) -> void* {
    std::vector<Allocation>& slots = own(context).slots;
    const bool has_room = own(context).run->attempt([&] {
      if (slot >= std::ssize(slots)) slots.resize(slot + 1);
      if (!slots[slot] || slots[slot].get_deleter().bytes < static_cast<std::size_t>(bytes))
        slots[slot] = allocate(bytes);
    });
    return has_room ? slots[slot].get() : nullptr;
  };
  strand.spread = [](RoutineContext* context, std::int64_t function, void* const* words, std::int64_t count) {
    RoutineRun& run = *own(context).run;
    return run.spread(own(context), run.code_.functions[function], words, count);
  };
  strand.record = [](RoutineContext* context, std::int64_t a, double da, std::int64_t b, double db) {
    RoutineRun& run = *own(context).run;
    const bool is_new = (a | b) != 0 && run.attempt([&] { run.slopes_.push_back({a, b, da, db}); });
    return is_new ? run.num_variables_ + std::ssize(run.slopes_) : std::int64_t{0};
  };
  strand.remember = [](RoutineContext* context, void* address, std::int64_t count) {
    RoutineRun& run = *own(context).run;
    OldBytes old{address, count, 0};
    std::memcpy(&old.bytes, address, count);
    run.attempt([&] { run.old_bytes_.push_back(old); });
    if (std::ssize(run.old_bytes_) <= run.most_remembered_) return;
    run.main_.failure[0] = -1;
    run.last_needed_ = kStopped;
  };
}

RoutineRun::RoutineRun(const RoutineCode& code, std::span<std::int64_t> words, std::int64_t num_variables,
                       std::int64_t most_remembered)
    : code_(code), num_variables_(num_variables), most_remembered_(most_remembered) {
  const DefaultFloatMode float_mode;
  start(main_);
  code.functions[0].entry(reinterpret_cast<void* const*>(words.data()), &main_, 0, 1);
  if (!error_ && main_.failure[0] == 0) return;
  for (const OldBytes& old : std::views::reverse(old_bytes_)) std::memcpy(old.address, &old.bytes, old.count);
  if (error_) std::rethrow_exception(error_);
}

void RoutineRun::on_threads(const RoutineCode::Function& function, void* const* words, std::int64_t count,
                            int threads) {
  auto trips = [&](std::int64_t begin, std::int64_t end) {
    Strand strand;
    start(strand);
    strand.first_trip = begin;
    if (poll(strand)) return;
    function.entry(words, &strand, begin, end);
    trips_on_threads_ += strand.trips;
    if (strand.failure[0] == 0) return;
    const std::scoped_lock lock(mutex_);
    if (begin > last_needed_) return;
    last_needed_ = begin;
    main_.failure = strand.failure;
  };
  parallel_for(count, threads, trips, [&] { poll(main_); });
}

bool RoutineRun::spread(Strand& strand, const RoutineCode::Function& function, void* const* words,
                        std::int64_t count) {
  using Clock = std::chrono::steady_clock;
  if (count <= 0) return false;
  const float each = function.nanoseconds.load(std::memory_order_relaxed);
  const float wanted = std::min(each / kNanosecondsPerThread, 1.0F) * static_cast<float>(count);
  if (&strand != &main_ || (wanted < 2 && ++untimed_ % kShortLoopsPerTiming != 0)) {
    function.entry(words, &strand, 0, count);
  } else {
    const int threads =
        static_cast<int>(std::clamp<float>(wanted, 1, static_cast<float>(available_threads())));
    const auto begin = Clock::now();
    if (threads > 1) {
      attempt([&] { on_threads(function, words, count, threads); });
    } else {
      function.entry(words, &strand, 0, count);
    }
    const std::chrono::duration<float, std::nano> time = Clock::now() - begin;
    function.nanoseconds.store(time.count() * static_cast<float>(threads) / static_cast<float>(count),
                               std::memory_order_relaxed);
  }
  return strand.failure[0] != 0 || strand.first_trip > last_needed_;
}

void RoutineRun::pull_back(std::span<const std::int64_t> numbers, std::span<const double> seeds,
                           std::span<double> gradients, std::span<bool> is_reached) const {
  const DefaultFloatMode float_mode;
  // A float that reaches no result adds nothing, even if its slope is infinite.
  std::vector<double> totals(1 + num_variables_ + slopes_.size());
  std::vector<std::uint8_t> counts(totals.size());
  const auto add = [&](std::int64_t number, double amount) {
    totals[number] += amount;
    counts[number] = 1;
  };
  for (std::size_t i = 0; i < numbers.size(); ++i) add(numbers[i], seeds[i]);
  for (std::int64_t number = std::ssize(totals) - 1; number > num_variables_; --number) {
    if (counts[number] == 0) continue;
    const Slopes& slopes = slopes_[number - num_variables_ - 1];
    const double total = totals[number];
    add(slopes.a, total * slopes.da);
    add(slopes.b, total * slopes.db);
  }
  std::copy_n(totals.begin() + 1, num_variables_, gradients.begin());
  std::copy_n(counts.begin() + 1, num_variables_, is_reached.begin());
}

}  // namespace frit::runtime
