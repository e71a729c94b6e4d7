#pragma once

// Reading and replacing a strided box of a value, in a way that keeps a loop of such steps linear.

#include <vector>

#include "frit/ops.h"

namespace frit::graph {

/// `slice`, but a box within what was joined or assigned reads those pieces, and so does not need the whole.
/// To differentiate by `x` itself, take the box of a copy of it.
[[nodiscard]] Value part_of(const Value& x, const std::vector<Slice>& box);

/// `x` with `part` in the place of `box`, whose shape it has.
[[nodiscard]] Value with_part(const Value& x, std::vector<Slice> box, Value part);

}  // namespace frit::graph
