#pragma once

// Functions of the driver that frit does not call, but that tests need in order to play another library's
// part. `cuDevicePrimaryCtxReset_v2` only clears a fault: unlike the real one, it keeps memory, streams and
// modules.

#include "runtime/cuda/api.h"

namespace frit::sim {

inline constexpr unsigned kStreamNonBlocking = 1;

}  // namespace frit::sim

// clang-format off
#define FRIT_SIM_EXTRA_FUNCTIONS(F)                               \
  F(Status, cuGetExportTable, const void**, const void*)          \
  F(Status, cuCtxGetCurrent, Context*)                            \
  F(Status, cuCtxSetCurrent, Context)                             \
  F(Status, cuDevicePrimaryCtxReset_v2, int)                      \
  F(Status, cuStreamCreate, Stream*, unsigned)                    \
  F(Status, cuStreamDestroy_v2, Stream)                           \
  F(Status, cuEventQuery, Event)                                  \
  F(Status, cuEventSynchronize, Event)                            \
  F(Status, cuEventElapsedTime, float*, Event, Event)             \
  F(Status, cuMemAlloc_v2, Address*, std::size_t)                 \
  F(Status, cuMemFree_v2, Address)                                \
  F(Status, cuMemFreeHost, void*)
// clang-format on
