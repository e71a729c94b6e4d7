#pragma once

// A number that the system may change at any time, and that is too slow to ask for at every use.

#include <atomic>
#include <chrono>
#include <cstdint>

namespace frit {

/// It has no lock and no guarded initialiser, so a fork can come at any point.
class Recent {
 public:
  constexpr Recent(std::int64_t (*read)(), std::chrono::milliseconds lifetime)
      : read_(read), lifetime_(lifetime) {}

  /// What `read` returned within the lifetime.
  [[nodiscard]] std::int64_t get() { return Clock::now() < expiry_.load() ? value_.load() : refresh(); }

  std::int64_t refresh() {
    const std::int64_t value = read_();
    value_ = value;
    expiry_ = Clock::now() + lifetime_;
    return value;
  }

  void forget() { expiry_ = Clock::time_point(); }

 private:
  using Clock = std::chrono::steady_clock;

  std::int64_t (*read_)();
  std::chrono::milliseconds lifetime_;
  std::atomic<std::int64_t> value_ = 0;
  std::atomic<Clock::time_point> expiry_{};
};

}  // namespace frit
