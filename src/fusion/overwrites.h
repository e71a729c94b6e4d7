#pragma once

// Decides when a result can be written in place, into an argument. That is safe only if each remaining read
// of the argument is at the written index, and no index check can still fail. Otherwise the write is
// deferred: the result goes to a temporary, which a later kernel copies.
//
// A scatter into an argument can likewise take over the argument's memory, and so need not copy the elements
// that it leaves alone. Later kernels read the new contents from there, as attention does with its cache.

#include <map>
#include <vector>

#include "frit/runtime.h"
#include "graph/body.h"
#include "kernel/section.h"

namespace frit::fusion {

struct Kernel;

struct Overwrite {
  graph::NodeId argument;  ///< For a scatter that follows another, that one.
  Length offset;           ///< Of the first element that is written.
  bool is_deferred;        ///< If so, the Copy node's operand is the temporary.
};

/// Keyed by the node that does the writing: a Scatter, or a Copy, which comes last and which nothing reads.
using Overwrites = std::map<graph::NodeId, Overwrite>;

/// The scatters that turn an argument into its update, in order, each with the strides at which it sees the
/// argument's memory. Empty unless only they and views lie between the two.
[[nodiscard]] std::vector<std::pair<graph::NodeId, Lengths>> scatters_of(const graph::Body& body,
                                                                         const Update& update);

/// Whether the section may raise an error.
[[nodiscard]] bool can_fail(const kernel::Section& section);

/// The section's writes that would be unsafe even if no other section read their arguments afterwards.
[[nodiscard]] std::vector<graph::NodeId> unsafe_overwrites(const kernel::Section& section,
                                                           const Overwrites& overwrites);

/// All the writes that are unsafe when the kernels run in order.
[[nodiscard]] std::vector<graph::NodeId> unsafe_overwrites(const std::vector<Kernel>& kernels,
                                                           const Overwrites& overwrites);

}  // namespace frit::fusion
