#pragma once

// The matmuls whose operands must lie in memory as matrices: those for a library such as cuBLASLt, and those
// for a matrix unit.

#include <map>
#include <vector>

#include "graph/body.h"
#include "runtime/abi/library_matmul.h"

namespace frit::fusion {

/// Calls by their MatMul node. Each one's result is that node, or the cast that is its only user.
using LibraryCalls = std::map<graph::NodeId, runtime::LibraryMatmul>;

/// The matmuls that are large enough for a library to beat a fused kernel. Each operand needs a buffer: that
/// of the array that it is a view of, if the library accepts the strides, and otherwise its own.
[[nodiscard]] LibraryCalls find_library_calls(const graph::Body& body);

/// The nodes to store, row-major, so that a matrix unit finds the operands of every matmul of floats in
/// memory.
[[nodiscard]] std::vector<graph::NodeId> find_matrices(const graph::Body& body);

}  // namespace frit::fusion
