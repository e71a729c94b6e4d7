#pragma once

// The code of one launch on an Ascend processor, as the vendor's compiler takes it.

#include <string>

namespace frit::ascend {

/// An MLIR function in the upstream dialects. Its parameters are a lock, a workspace, flat arrays, the three
/// extents of the grid and the block's three numbers. Only the first axis of the grid is used.
struct Source {
  std::string name;
  std::string text;
  int blocks = 1;  ///< Cube cores if the function multiplies matrices, and otherwise vector cores.
};

}  // namespace frit::ascend
