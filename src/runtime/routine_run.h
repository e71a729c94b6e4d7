#pragma once

// Runs the machine code of a routine, and keeps what the run leaves behind.

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/abi/entry_point.h"
#include "runtime/abi/routine_context.h"
#include "support/allocator.h"

namespace frit::runtime {

struct RoutineCode {
  struct Function {
    EntryPoint entry = nullptr;
    /// What a trip took when it was last timed. It only decides whether threads are worth waking.
    mutable std::atomic<float> nanoseconds = 1e9F;
  };

  RoutineCode(std::size_t count, std::shared_ptr<const void> owner)
      : functions(count), owner(std::move(owner)) {}
  RoutineCode(const RoutineCode&) = delete;
  RoutineCode& operator=(const RoutineCode&) = delete;

  std::vector<Function> functions;
  std::shared_ptr<const void> owner;
};

class RoutineRun {
 public:
  /// Runs the first function, which reads its arguments from `words` and writes its results there. The floats
  /// numbered 1 to `num_variables` are those that `pull_back` differentiates.
  ///
  /// Throws what an interrupt throws, or `MemoryError`. Then, and after a failed check, all that the code has
  /// had remembered is put back. Remembering more than `most_remembered` elements is the failure -1.
  RoutineRun(const RoutineCode& code, std::span<std::int64_t> words, std::int64_t num_variables,
             std::int64_t most_remembered);

  /// Of several trips that fail on different threads, the first one's.
  [[nodiscard]] const std::array<std::int64_t, 3>& failure() const { return main_.failure; }

  /// Roughly how many trips its loops have made.
  [[nodiscard]] std::int64_t trips() const { return main_.trips + trips_on_threads_; }

  /// Adds `seeds[i]` times the gradient of the float numbered `numbers[i]` to `gradients`, and sets
  /// `is_reached` for each variable that has a path to one of those.
  void pull_back(std::span<const std::int64_t> numbers, std::span<const double> seeds,
                 std::span<double> gradients, std::span<bool> is_reached) const;

 private:
  /// The context of the caller, or of some trips that another thread may run.
  struct Strand : RoutineContext {
    RoutineRun* run = nullptr;
    std::int64_t first_trip = -1;  ///< -1 for the caller's own strand.
    std::vector<Allocation> slots;
  };
  struct Slopes {
    std::int64_t a;
    std::int64_t b;
    double da;
    double db;
  };
  struct OldBytes {
    void* address;
    std::int64_t count;
    std::int64_t bytes;
  };

  void start(Strand& strand);
  /// Gives false, and stops the run, if `work` throws.
  template <typename Work>
  bool attempt(Work work) noexcept;
  bool poll(const Strand& strand) noexcept;
  bool spread(Strand& strand, const RoutineCode::Function& function, void* const* words, std::int64_t count);
  void on_threads(const RoutineCode::Function& function, void* const* words, std::int64_t count, int threads);

  const RoutineCode& code_;
  Strand main_;
  std::int64_t num_variables_;
  std::int64_t most_remembered_;
  std::vector<Slopes> slopes_;
  std::vector<OldBytes> old_bytes_;
  int untimed_ = 0;  ///< How many short loops have run since one was timed.
  std::atomic<std::int64_t> trips_on_threads_ = 0;
  std::mutex mutex_;
  std::exception_ptr error_;
  /// Trips after this one need not run. It is below every trip once the whole run is to stop.
  std::atomic<std::int64_t> last_needed_ = INT64_MAX;
};

}  // namespace frit::runtime
