#pragma once

#include <map>

#include "graph/body.h"
#include "runtime/library_matmul.h"

namespace frit::fusion {

/// Calls by their MatMul node. Each one's result is that node, or the cast that is its only user.
using LibraryCalls = std::map<graph::NodeId, runtime::LibraryMatmul>;

/// The matmuls that are large enough for a library to beat a fused kernel. The buffers that they name have to
/// be stored: the array under an operand's views if the library can stride over it, and else the operand.
[[nodiscard]] LibraryCalls find_library_calls(const graph::Body& body);

}  // namespace frit::fusion
