#pragma once

// Runs one section by itself on synthetic data, so that the tuner can check and time its schedules.

#include <map>

#include "driver/pipeline.h"

namespace frit::driver {

class TestBed {
 public:
  TestBed(const kernel::Section& section, Device device);

  /// The schedule must be legal.
  [[nodiscard]] Program compile(const schedule::Part& part) const;
  /// Resets the arrays, runs the program once, and returns CPU copies of the arrays that it writes.
  [[nodiscard]] Tensors results(const Program& program);
  /// The seconds that one of `calls` runs takes.
  [[nodiscard]] double time(const Program& program, int calls);

 private:
  struct Buffer {
    Tensor first;  ///< The initial contents; on the CPU if the array is written.
    Tensor memory;
    std::int64_t origin;  ///< The element at index zero.
    bool is_written;
    bool is_read;
  };

  void run(const Program& program, int calls) const;

  Device device_;
  std::map<kernel::BufferId, Buffer> arrays_;
};

/// Whether the elements have the same bits, except that any two NaNs count as the same.
[[nodiscard]] bool are_same(const Tensors& a, const Tensors& b);

}  // namespace frit::driver
