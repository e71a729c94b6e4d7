#pragma once

// The strides of an argument whose extents vary.

#include "frit/length.h"

namespace frit::length {

/// Where an axis steps over exactly the next faster one, this assumes that it always does, and gives its
/// stride in those terms. So a dense array, in any order of its axes, needs no symbols but those of its
/// extents. An axis without a second element gets its row-major stride.
[[nodiscard]] Lengths related_strides(const Lengths& shape, Lengths strides);

}  // namespace frit::length
