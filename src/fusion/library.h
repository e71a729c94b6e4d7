#pragma once

// The matmuls whose operands must lie in memory as matrices: those for a library such as cuBLASLt, and those
// for a matrix unit.

#include <map>
#include <vector>

#include "graph/body.h"
#include "runtime/abi/library_matmul.h"
#include "target/target.h"

namespace frit::fusion {

using LibraryMatmul = runtime::BasicLibraryMatmul<Length>;

struct LibraryCall {
  LibraryMatmul matmul;
  /// The MatMul node and the steps from it to the call's result: additions, reshapes and a last cast.
  std::vector<graph::NodeId> steps;
};

/// Calls by the node that is their result.
using LibraryCalls = std::map<graph::NodeId, LibraryCall>;

/// The matmuls that are large enough for a library to beat a fused kernel, each with as much of its
/// elementwise epilogue as the library computes with the same roundings. Where the target has a matrix atom
/// for the operands, that must be the whole epilogue, since a generated kernel is then fast enough to win by
/// saving a pass. A matmul that computes or reads attention's scores is never a call.
///
/// Each operand needs a buffer: that of the array that it is a view of, if the library accepts the strides,
/// and otherwise its own.
[[nodiscard]] LibraryCalls find_library_calls(const graph::Body& body, const Target& target);

/// The nodes to store, row-major, so that a matrix unit finds the operands of every matmul of floats in
/// memory.
[[nodiscard]] std::vector<graph::NodeId> find_matrices(const graph::Body& body);

}  // namespace frit::fusion
