#pragma once

// Runs, on the host, the last IR that the vendor's open compiler makes of a kernel. That IR shows each of the
// compiler's rewrites, its split between cube and vector cores, and the addresses that it planned.
//
// What remains in it is scalar arithmetic, views, branches, flags and calls to a device library, so it is
// interpreted: that takes less time than compiling it, and every access is checked.

#include <span>
#include <string_view>
#include <vector>

#include "steps.h"

namespace frit::sim::npu::final_ir {

class Module {
 public:
  /// `module` is in MLIR's generic form, with loops lowered to branches and views to
  /// `memref.reinterpret_cast`. Fails if one of its ops or library routines has no stand-in.
  explicit Module(std::string_view module);
  Module(const Module&) = delete;

  /// Runs one of `blocks` blocks on the lock, the workspace and the kernel's own arrays. Fails at an access
  /// out of bounds, a layout that a routine would mishandle, or a deadlock.
  void run_block(std::span<const std::span<std::byte>> arrays, int block, int blocks) const;

 private:
  std::vector<Function> functions_;
  std::vector<std::vector<Step>> steps_;  ///< For each op of each function.
};

}  // namespace frit::sim::npu::final_ir
