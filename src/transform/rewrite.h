#pragma once

// The traversal that graph rewrites share: it copies a graph, passing each node through a rule.

#include <functional>

#include "frit/graph.h"
#include "graph/body.h"

namespace frit::transform {

/// Adds to `result` what replaces the source's node `id`, and returns it. `node` is a copy of that node whose
/// operands are already nodes of `result`.
using Rule = std::function<graph::NodeId(const Graph& result, graph::NodeId id, graph::Node node)>;

/// Builds a new graph in one sweep: every input as it is, and `rule` of each other node that is not dead.
[[nodiscard]] Graph rewrite(const Graph& source, const Rule& rule);

[[nodiscard]] Graph without_dead_nodes(const Graph& source);

}  // namespace frit::transform
