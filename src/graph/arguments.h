#pragma once

// What a graph requires of its arguments, and of the updates that write into them.

#include <vector>

#include "graph/body.h"
#include "runtime/arguments.h"

namespace frit::graph {

[[nodiscard]] std::vector<runtime::Parameter> parameters(const Body& body);

/// Throws unless each result fits inside the argument that it updates, that argument's elements are distinct,
/// and no result or argument is in two updates.
void check_updates(const Body& body, const std::vector<Update>& updates);

}  // namespace frit::graph
