#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "kernel_abi.h"

namespace frit::sim {

struct Kernel {
  std::string name;
  const KernelInfo* info = nullptr;
  Runtime* runtime = nullptr;
  /// Keeps the code loaded.
  std::shared_ptr<void> library;
};

struct Launch {
  Kernel kernel;
  Dim3 grid;
  Dim3 block;
  std::size_t shared_bytes;
  std::vector<std::vector<std::byte>> parameters;
};

/// Runs blocks, warps and lanes in an order drawn from `FRIT_SIM_SEED`. Each warp runs alone until it reaches
/// a barrier. Throws a `Fault` that names the kernel, the thread and what it did wrong.
void execute(Launch& launch, int device);

}  // namespace frit::sim
