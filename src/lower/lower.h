#pragma once

#include <cstdint>
#include <vector>

#include "kernel/varying.h"
#include "loop/ir.h"
#include "schedule/schedule.h"
#include "target/target.h"

namespace frit::loop {

/// The functions' first two buffers; the section's own follow.
inline constexpr int kWorkspace = 0;
/// Two int64s, zero at first. An index out of range leaves the axis's length in the first and itself in the
/// second.
inline constexpr int kStatus = 1;
inline constexpr int kFirstBuffer = 2;

struct Grid {
  std::int64_t tasks = 1;
  std::int64_t cycles = 0;  ///< A rough estimate, for all the tasks on one core.
};

struct Lowered {
  std::vector<Function> functions;  ///< One for each nest...
  std::vector<Grid> grids;          ///< ...and its grid.
  std::vector<kernel::BufferId> buffers;
  std::vector<std::int64_t> parameters{};  ///< The varying numbers, which follow the buffers.
  std::int64_t scratch_bytes = 0;          ///< For each thread, or on a GPU each team.
  std::int64_t workspace_bytes = 0;        ///< For what one nest leaves to the next.
};

/// Turns a section and its schedule into loops over explicit vectors. No byte outside a buffer is touched.
[[nodiscard]] Lowered lower(const kernel::Section& section, const schedule::Schedule& schedule,
                            const Target& target, const kernel::Varying& varying = {});

}  // namespace frit::loop
