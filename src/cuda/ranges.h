#pragma once

// Range analysis, to narrow the loop IR's int64 indices: they cost at least double on a GPU's 32-bit units.

#include <cstdint>
#include <optional>
#include <vector>

#include "loop/ir.h"

namespace frit::cuda {

/// Both ends included.
struct Range {
  std::int64_t low = 0;
  std::int64_t high = 0;
};

/// Bounds on every lane of each 32- or 64-bit integer instruction that provably fits an int32 without having
/// wrapped, when the function runs one task below `tasks`.
[[nodiscard]] std::vector<std::optional<Range>> small_ranges(const loop::Function& function,
                                                             std::int64_t tasks);

}  // namespace frit::cuda
