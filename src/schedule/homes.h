#pragma once

// Finds each step's home: where its value lives between the leaf that computes it and those that read it.

#include <map>
#include <optional>
#include <vector>

#include "schedule/schedule.h"

namespace frit::schedule {

/// The blocks from a nest down to a leaf.
using Path = std::vector<const Block*>;

/// The block around the last one, or null.
[[nodiscard]] inline const Block* parent_of(const Path& path) {
  return path.size() < 2 ? nullptr : path.end()[-2];
}

/// What lowering needs to know of one step.
struct Home {
  const Step* step;
  Path path;  ///< To the leaf that holds the step.
  /// Whether another leaf reads the value. If none does, it needs no memory.
  bool is_read = false;
  /// Scratch memory holds the value for one tile of this block. If null, the workspace holds all of it.
  const Block* block = nullptr;
  /// How many partial results a reduction leaves: one for each piece that grid loops cut its axes into.
  Length pieces = 1;
  /// The value's axes in memory order, the fastest last. `lanes` is the width of the vectors that write it.
  std::vector<AxisId> axes{};
  int lanes = 1;
  /// Whether every reader finds the value in the registers where it was computed, so that it needs no memory.
  bool is_resident = false;
  /// The paths of the leaves that read it.
  std::vector<Path> readers{};

  /// For an operand of matrix atoms: their dtype, in which it is kept.
  std::optional<DType> factor{};
  /// Scratch memory holds this many tiles of a value that is copied ahead.
  int copies = 1;
  /// For a sum beside a running maximum: the step of that.
  const Step* maximum = nullptr;

  /// Whether it has to lie in scratch memory, where other values may overflow into the workspace.
  [[nodiscard]] bool is_pinned() const { return (factor || copies > 1) && !is_resident; }
};

struct Homes {
  std::map<const Step*, Home> of;
  /// What each leaf computes, operands first.
  std::map<const Block*, std::vector<ExprId>> bodies;
};

[[nodiscard]] Homes find_homes(const Section& section, const Schedule& schedule);

}  // namespace frit::schedule
