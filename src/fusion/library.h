#pragma once

// Chooses the matmuls to hand to a library such as cuBLASLt.

#include <map>

#include "graph/body.h"
#include "runtime/abi/library_matmul.h"

namespace frit::fusion {

/// Calls by their MatMul node. Each one's result is that node, or the cast that is its only user.
using LibraryCalls = std::map<graph::NodeId, runtime::LibraryMatmul>;

/// The matmuls that are large enough for a library to beat a fused kernel. Each operand needs a buffer: that
/// of the array that it is a view of, if the library accepts the strides, and otherwise its own.
[[nodiscard]] LibraryCalls find_library_calls(const graph::Body& body);

}  // namespace frit::fusion
