#pragma once

// The memory plan: an offset for each temporary, such that those never live at once can share memory.

#include <vector>

#include "length/arith.h"

namespace frit::driver {

/// Memory that is needed from launch `first` to launch `last`, both included.
struct Lifetime {
  Length bytes;
  int first;
  int last;
};

struct MemoryPlan {
  Lengths offsets;  ///< Of each temporary, in one block. Whole cache lines.
  Length bytes = 0;
};

[[nodiscard]] MemoryPlan plan_memory(const std::vector<Lifetime>& temporaries);

}  // namespace frit::driver
