#pragma once

// What a graph requires of its arguments, and of the updates that write into them.

#include <vector>

#include "frit/graph.h"
#include "graph/body.h"
#include "runtime/arguments.h"

namespace frit::graph {

[[nodiscard]] std::vector<runtime::Parameter> parameters(const Body& body);

/// Throws unless each result fits inside the argument that it updates, that argument's elements are distinct,
/// and no result or argument is in two updates.
void check_updates(const Body& body, const std::vector<Update>& updates);

/// The element of its argument at which an update starts.
[[nodiscard]] Length offset_of(const Update& update, const Lengths& strides);

/// The offsets of a node's lowest and highest elements in memory, from its first.
[[nodiscard]] std::pair<Length, Length> reach_of(const Body& body, NodeId id);

/// The graph, or if its lengths vary, a copy in which each is pinned.
[[nodiscard]] Graph fixed(const Graph& graph);

}  // namespace frit::graph
