#pragma once

#include <cstdint>
#include <string>

namespace frit {

/// What the compiler knows of the machine that a kernel is for.
struct Target {
  std::string name;    ///< "x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4" or "aarch64".
  std::string triple;  ///< These three are resolved, never "native", and together identify the machine code.
  std::string cpu;
  std::string features;

  /// How many threads the work should be cut for. It never affects the order of a sum.
  int threads = 1;
  /// How many threads run one task together: 1 on a CPU, and a block on a GPU.
  int team_size = 1;
  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
  bool has_half_conversion = false;  ///< Converts between float16 and float32 in one instruction.
  bool has_lane_masks = false;       ///< Loads, stores and arithmetic take a mask at no cost.
  bool has_pair_dot = false;         ///< Adds two products of bfloat16 in the time of one FMA.
  bool has_matmul_library = false;  ///< Large matmuls are left alone in their sections, for a library to run.

  [[nodiscard]] bool is_gpu() const { return team_size > 1; }
};

/// The bytes of a cache line.
inline constexpr std::int64_t kLineBytes = 64;

/// The threads of a block, in every GPU kernel, so that any sections can share a launch.
inline constexpr int kGpuTeamSize = 256;
/// Shared memory that a block may use. Every GPU from sm_80 on offers this much.
inline constexpr int kGpuScratchBytes = 96 << 10;

}  // namespace frit
