#pragma once

// Declares what the library exports from frit's own lists, so that the compiler compares the two.

#include "extra_api.h"
#include "runtime/cuda/api.h"

namespace frit::cuda::api {

#define FRIT_SIM_DECLARE(result, symbol, ...) \
  extern "C" __attribute__((visibility("default"))) result symbol(__VA_ARGS__);

FRIT_DRIVER_FUNCTIONS(FRIT_SIM_DECLARE)
FRIT_SIM_EXTRA_FUNCTIONS(FRIT_SIM_DECLARE)
FRIT_NVRTC_FUNCTIONS(FRIT_SIM_DECLARE)
FRIT_BLAS_FUNCTIONS(FRIT_SIM_DECLARE)

#undef FRIT_SIM_DECLARE

}  // namespace frit::cuda::api
