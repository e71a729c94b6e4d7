#pragma once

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
  std::vector<std::int64_t> offsets;  ///< Of each temporary, in one block. Multiples of 64.
  std::int64_t bytes = 0;
};

/// Lets temporaries that are never needed at once share memory.
[[nodiscard]] MemoryPlan plan_memory(const std::vector<Lifetime>& temporaries);

}  // namespace frit::driver
