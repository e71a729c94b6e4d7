#pragma once

#include <array>
#include <cstddef>

namespace frit::sim {

/// A stack on which a function runs until it pauses. Switching makes no system call.
class Fiber {
 public:
  Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// Makes the next `resume` call `body`. Whatever was running is dropped, without unwinding.
  void restart(void (*body)());
  /// Runs the body until it pauses or returns.
  void resume();
  /// Called by the body, to return from `resume`.
  void pause();

 private:
  /// What `__builtin_setjmp` saves.
  using Registers = std::array<void*, 5>;

  /// Unoptimised code gives each value of a kernel a slot. Only the pages that are touched cost memory.
  static constexpr std::size_t kStackBytes = std::size_t{2} << 20;

  static void enter();

  std::byte* stack_;
  void (*body_)() = nullptr;
  Registers start_{};
  Registers paused_{};
  Registers caller_{};
};

}  // namespace frit::sim
