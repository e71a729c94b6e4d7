#pragma once

#include "target/target.h"

namespace frit::cuda {

/// One target serves every GPU from sm_80 on, so that a program is the same on all of them, and can be
/// explained where there is none.
[[nodiscard]] inline Target gpu_target() {
  return {.name = "cuda",
          .triple = {},
          .cpu = {},
          .features = {},
          .team_size = kGpuTeamSize,
          .vector_bytes = 16,
          .vector_registers = 32,
          .has_fma = true,
          .has_half_conversion = true,
          .has_lane_masks = true,
          .has_matmul_library = true};
}

}  // namespace frit::cuda
