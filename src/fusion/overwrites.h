#pragma once

// Decides when a result can be written in place, into an argument. That is safe only if each remaining read
// of the argument is at the written index, and no index check can still fail. Otherwise the write is
// deferred: the result goes to a temporary, which a later kernel copies.

#include <map>
#include <vector>

#include "graph/body.h"
#include "kernel/section.h"

namespace frit::fusion {

struct Kernel;

struct Overwrite {
  graph::NodeId argument;
  std::int64_t offset;  ///< Of the first element that is written.
  bool is_deferred;     ///< If so, the Copy node's operand is the temporary.
};

/// Keyed by the Copy node that does the writing. These nodes come last, and nothing reads them.
using Overwrites = std::map<graph::NodeId, Overwrite>;

/// Whether the section may raise an error.
[[nodiscard]] bool can_fail(const kernel::Section& section);

/// The section's writes that would be unsafe even if no other section read their arguments afterwards.
[[nodiscard]] std::vector<graph::NodeId> unsafe_overwrites(const kernel::Section& section,
                                                           const Overwrites& overwrites);

/// All the writes that are unsafe when the kernels run in order.
[[nodiscard]] std::vector<graph::NodeId> unsafe_overwrites(const std::vector<Kernel>& kernels,
                                                           const Overwrites& overwrites);

}  // namespace frit::fusion
