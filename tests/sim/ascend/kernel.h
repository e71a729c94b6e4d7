#pragma once

// A registered binary: its argument block, and the running of its blocks.

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "final/module.h"
#include "host_code.h"
#include "machine.h"

namespace frit::sim::npu {

/// What `rtGetC2cCtrlAddr` gives.
[[nodiscard]] std::uint64_t control_address(const Processor& processor);

struct Launch {
  std::uint32_t blocks = 0;
  const void* workspace = nullptr;
  std::vector<const void*> arrays{};
};

class Kernel {
 public:
  /// `binary` is what compiler.py writes: the MLIR, a line that describes its launches, and any final IR.
  Kernel(std::string binary, std::uint32_t magic);

  [[nodiscard]] const std::string& name() const { return code_->signature().name; }

  /// Fails unless the argument block is the one that the kernel takes.
  [[nodiscard]] Launch read_launch(const Processor& processor, std::uint32_t blocks,
                                   std::span<const std::byte> arguments) const;
  void run(const Processor& processor, const Launch& launch);

 private:
  using Clock = std::chrono::steady_clock;

  void optimise_if_slow(Clock::duration expected);

  std::string text_;
  std::size_t workspace_bytes_ = 0;  ///< For each block.
  std::unique_ptr<HostCode> code_;
  std::unique_ptr<final_ir::Module> final_;
  bool is_optimised_ = false;
  Clock::duration compile_time_{};
  Clock::duration run_time_{};
};

}  // namespace frit::sim::npu
