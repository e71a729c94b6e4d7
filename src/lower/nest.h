#pragma once

// Lowers one nest of a schedule to one function of the loop IR.

#include <map>
#include <unordered_map>

#include "loop/lowered.h"
#include "lower/array.h"
#include "lower/numbers.h"
#include "schedule/homes.h"
#include "target/target.h"

namespace frit::loop {

/// A value that a nest leaves in the workspace for later nests: whole, or as `pieces` partial results.
struct Handover {
  Arrays arrays;
  Number pieces;
};

/// What the nests of a section share.
struct Context {
  const kernel::Section& section;
  const Target& target;
  schedule::Homes homes;
  std::unordered_map<kernel::BufferId, int> buffers;
  Numbers numbers;
  std::map<kernel::ExprId, Handover> handovers{};
  Arena workspace{kWorkspace};
  Lowered lowered{};
};

/// Adds the nest's function and grid to `context.lowered`.
void lower_nest(Context& context, const schedule::Block& nest);

}  // namespace frit::loop
