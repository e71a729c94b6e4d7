#pragma once

// A section as loop IR, which is what a code generator takes.

#include <cstdint>
#include <vector>

#include "kernel/section.h"
#include "loop/ir.h"

namespace frit::loop {

/// The functions' first two buffers; the section's own follow.
inline constexpr int kWorkspace = 0;
/// Two int64s, zero at first. An index out of range leaves the axis's length in the first and itself in the
/// second.
inline constexpr int kStatus = 1;
inline constexpr int kFirstBuffer = 2;

/// The tasks of a nest.
struct Grid {
  std::int64_t tasks = 1;
  std::int64_t cycles = 0;  ///< A rough estimate, for all the tasks on one core.
};

struct Lowered {
  std::vector<Function> functions;  ///< One for each nest...
  std::vector<Grid> grids;          ///< ...and its grid.
  std::vector<kernel::BufferId> buffers;
  std::vector<std::int64_t> parameters{};  ///< The varying numbers, which follow the buffers.
  std::int64_t scratch_bytes = 0;          ///< For each team of threads.
  std::int64_t workspace_bytes = 0;        ///< For what one nest leaves to the next.
};

}  // namespace frit::loop
