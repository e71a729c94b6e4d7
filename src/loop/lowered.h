#pragma once

// A section as loop IR, which is what a code generator takes.

#include <cstdint>
#include <vector>

#include "kernel/section.h"
#include "loop/ir.h"

namespace frit::loop {

/// Buffer numbers. The workspace and the status come first, and the section's own buffers follow.
inline constexpr int kWorkspace = 0;
/// Two int64s, zero at first. A failed index check leaves the axis's length and the bad index there. On a
/// CPU, the runtime sets the first to -1 to stop a run.
inline constexpr int kStatus = 1;
inline constexpr int kFirstBuffer = 2;

/// The tasks of a nest.
struct Grid {
  static constexpr std::int64_t kMostVaryingTasks = INT32_MAX;

  Length tasks = 1;
  Length cycles = 0;  ///< A rough estimate, for all the tasks on one core.
  /// Where each task is a launch slot and their number varies: which of the buffers is that number.
  int parameter = -1;
};

struct Lowered {
  std::vector<Function> functions;  ///< One for each nest...
  std::vector<Grid> grids;          ///< ...and its grid.
  std::vector<kernel::BufferId> buffers;
  Lengths parameters{};        ///< Numbers passed at launch, in the slots after the buffers.
  Length scratch_bytes = 0;    ///< For each team of threads.
  Length workspace_bytes = 0;  ///< For what one nest leaves to the next.
};

}  // namespace frit::loop
