#pragma once

// Lowers a section and its schedule to MLIR. The loop IR's lanes and masks would lose the tiles, so this
// starts from the schedule itself: grid loops make the tasks, which the cores take in turn; serial loops stay
// loops; and what the loops leave of each axis is the tile, on which each expression is a few whole-tile ops.

#include <string>
#include <vector>

#include "ascend/cube.h"
#include "loop/lowered.h"
#include "schedule/schedule.h"
#include "target/target.h"

namespace frit::ascend {

/// A flat array that a nest reads or writes.
struct Array {
  int buffer;           ///< Numbered as in loop/lowered.h.
  std::int64_t offset;  ///< In bytes, from the buffer's address.
  DType dtype;

  bool operator==(const Array&) const = default;
};

/// A check of computed indices against an axis of this `extent`. Each task leaves an int64 in `record`: an
/// index that was out of range, or else zero.
struct Check {
  Array record;
  std::int64_t extent;
};

/// The body of the loop over a nest's tasks. It calls `arrays[i]` "$i".
struct NestCode {
  std::string body;
  std::vector<Array> arrays;
  std::vector<Check> checks;
  std::int64_t tasks = 1;
  schedule::Extents
      tile{};  ///< The largest that the vector cores work on, or zero along an axis that it lacks.
  schedule::Extents cube_tile{};  ///< Likewise. Empty if the cube has no work.
  std::int64_t unified_bytes = 0;
  CubeBytes cube{};

  [[nodiscard]] bool fits() const;
};

struct SectionCode {
  loop::Lowered lowered;  ///< It has no functions.
  std::vector<NestCode> nests;
};

/// The code may not fit the chip. Throws `ScheduleError` for loops that tiles cannot follow.
[[nodiscard]] SectionCode lower(const kernel::Section& section, const schedule::Schedule& schedule,
                                const Target& target);

}  // namespace frit::ascend
