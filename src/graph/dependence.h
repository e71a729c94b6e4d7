#pragma once

// Which nodes of a graph depend on which.

#include <algorithm>
#include <vector>

#include "frit/graph.h"
#include "graph/body.h"

namespace frit::graph {

[[nodiscard]] inline std::vector<NodeId> ids_of(const Values& values) {
  std::vector<NodeId> ids;
  ids.reserve(values.size());
  for (const Value& value : values) ids.push_back(value.id());
  return ids;
}

/// For each node, whether it is or reads one of `origins`, however indirectly.
[[nodiscard]] inline std::vector<bool> downstream(const Body& body, const std::vector<NodeId>& origins) {
  std::vector<bool> reached(body.size());
  NodeId first = body.size();
  for (const NodeId origin : origins) {
    reached[origin] = true;
    first = std::min(first, origin);
  }
  for (NodeId id = first; id < body.size(); ++id) {
    for (const NodeId operand : body[id].operands) reached[id] = reached[id] || reached[operand];
  }
  return reached;
}

}  // namespace frit::graph
