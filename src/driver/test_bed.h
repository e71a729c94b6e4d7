#pragma once

// Runs one section by itself, on made-up data, under any of its schedules.

#include <map>

#include "driver/pipeline.h"

namespace frit::driver {

class TestBed {
 public:
  TestBed(const kernel::Section& section, Device device);

  /// The schedule must be legal.
  [[nodiscard]] Program compile(const schedule::Part& part) const;
  /// What a run from the first contents of the arrays leaves in those that it writes, on the CPU.
  [[nodiscard]] Tensors results(const Program& program);
  /// The seconds that one of `calls` runs takes.
  [[nodiscard]] double time(const Program& program, int calls);

 private:
  struct Array {
    Tensor first;  ///< On the CPU, if it is written.
    Tensor memory;
    std::int64_t origin;  ///< The element at index zero.
    bool is_written;
    bool is_read;
  };

  void run(const Program& program, int calls) const;

  Device device_;
  std::map<kernel::BufferId, Array> arrays_;
};

/// Whether the elements are the same, bit for bit but for a NaN's.
[[nodiscard]] bool are_same(const Tensors& a, const Tensors& b);

}  // namespace frit::driver
