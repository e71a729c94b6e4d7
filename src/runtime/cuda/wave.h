#pragma once

// What generated CUDA code and the runtime that launches it agree on.

#include <cstdint>
#include <string>

#include "runtime/abi/formula.h"

namespace frit::cuda {

/// The threads of a block. Every kernel has as many, so that any sections can share a launch.
inline constexpr int kBlockThreads = 256;
/// The bytes of the widest load or store of one thread.
inline constexpr int kWidestAccess = 16;
/// Shared memory that a block may use. Every GPU from sm_80 on offers this much.
inline constexpr int kMaxSharedBytes = 96 << 10;
/// This many addresses and the first block's number fill the 4096 bytes of kernel parameters that every
/// driver allows. More addresses are passed through memory.
inline constexpr std::size_t kMaxDirectBuffers = 511;

/// One `__global__` function, which holds the nth nest of each section of a kernel. Waves run in turn.
struct Wave {
  std::string name;
  runtime::Number blocks = 0;
  int shared_bytes = 0;
};

}  // namespace frit::cuda
