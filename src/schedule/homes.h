#pragma once

// Where the values of a schedule's steps live between the leaf that computes them and the leaves that read
// them.

#include <map>
#include <vector>

#include "schedule/schedule.h"

namespace frit::schedule {

/// The blocks from a nest down to a leaf.
using Path = std::vector<const Block*>;

/// What lowering needs to know of one step.
struct Home {
  Path path;  ///< To the leaf that holds the step.
  /// Whether another leaf reads the value. If none does, it needs no memory.
  bool is_read = false;
  /// The block whose tile of it is kept in scratch, or null if the whole of it is kept in the workspace.
  const Block* block = nullptr;
  /// The partial results that a reduction leaves, one for each piece that the grid cuts its axes into.
  std::int64_t pieces = 1;
  /// Its axes as they lie in memory, the fastest last, and the lanes in which it is written.
  std::vector<AxisId> axes{};
  int lanes = 1;
  std::int64_t panel = 0;
  std::int64_t padding = 0;
  bool is_transposed = false;
  /// Whether every reader finds the value in the registers where it was computed, so that it needs no memory.
  bool is_resident = false;
  /// The paths of the leaves that read it.
  std::vector<Path> readers{};
};

struct Homes {
  std::map<const Step*, Home> of;
  /// What each leaf computes, operands first.
  std::map<const Block*, std::vector<ExprId>> bodies;
};

[[nodiscard]] Homes find_homes(const Section& section, const Schedule& schedule);

}  // namespace frit::schedule
