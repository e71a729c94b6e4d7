#pragma once

// Under `with-ascend-sim --vendor` a launch runs twice. The MLIR as it was written runs first, for the checks
// of races and views. Its results are then discarded, and the vendor's final IR gives those that the program
// sees.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "final/module.h"
#include "memory.h"

namespace frit::sim::npu {

class Rerun {
 public:
  /// Remembers what the arrays hold before the first run.
  Rerun(const std::vector<Place>& arrays, std::span<std::byte> workspace);

  /// Puts that back, and runs `blocks` of `module` in their order.
  void run(const final_ir::Module& module, std::span<const std::uint32_t> blocks,
           std::string_view name) const;

 private:
  std::vector<std::span<std::byte>> arguments_;
  std::vector<std::vector<std::byte>> contents_;  ///< Of each argument.
};

}  // namespace frit::sim::npu
