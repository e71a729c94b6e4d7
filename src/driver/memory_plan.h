#pragma once

// The memory plan: an offset for each temporary, such that those never live at once can share memory.

#include <cstdint>
#include <vector>

namespace frit::driver {

/// Memory that is needed from launch `first` to launch `last`, both included.
struct Lifetime {
  std::int64_t bytes;
  int first;
  int last;
};

struct MemoryPlan {
  std::vector<std::int64_t> offsets;  ///< Of each temporary, in one block. Whole cache lines.
  std::int64_t bytes = 0;
};

[[nodiscard]] MemoryPlan plan_memory(const std::vector<Lifetime>& temporaries);

}  // namespace frit::driver
