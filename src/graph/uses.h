#pragma once

// Counts how often each node is an output, or an operand of a node that an output needs. Dead nodes get 0.

#include <vector>

#include "graph/body.h"

namespace frit::graph {

[[nodiscard]] inline std::vector<int> count_uses(const Body& body) {
  std::vector<int> uses(body.size());
  for (const NodeId output : body.outputs()) ++uses[output];
  for (NodeId id = body.size(); id-- > 0;) {
    if (uses[id] == 0) continue;
    for (const NodeId operand : body[id].operands) ++uses[operand];
  }
  return uses;
}

}  // namespace frit::graph
