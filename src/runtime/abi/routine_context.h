#pragma once

// What the code of a routine (loop/routine.h) is given in place of scratch memory.

#include <array>
#include <cstdint>

namespace frit::runtime {

/// A trip takes from 0.1 ns to a microsecond, and a poll 30 ns.
inline constexpr std::int64_t kTripsPerPoll = 1 << 16;

/// No function here throws. The code returns at once when one gives true or null.
struct RoutineContext {
  /// The number of the check that failed, or 0, and the two words that it left.
  std::array<std::int64_t, 3> failure{};
  /// A function that ends well adds the trips that it has made since it last polled.
  std::int64_t trips = 0;
  /// Whether the run is to stop. It is asked after each `kTripsPerPoll` trips.
  bool (*poll)(RoutineContext*) = nullptr;
  /// At least this many bytes, which stay valid until the same slot is asked for again.
  void* (*reserve)(RoutineContext*, std::int64_t slot, std::int64_t bytes) = nullptr;
  /// Runs the trips of the routine's function number `function`, in any order and on any threads.
  bool (*spread)(RoutineContext*, std::int64_t function, void* const* words, std::int64_t count) = nullptr;
  /// Notes a float with these slopes along two earlier ones, and gives its number. 0 stands for a constant.
  std::int64_t (*record)(RoutineContext*, std::int64_t a, double da, std::int64_t b, double db) = nullptr;
  /// Notes the bytes at an address, so that a run which fails can put them back.
  void (*remember)(RoutineContext*, void* address, std::int64_t bytes) = nullptr;
};

}  // namespace frit::runtime
