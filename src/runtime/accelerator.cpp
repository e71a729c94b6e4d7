#include "runtime/accelerator.h"

#include <array>
#include <utility>

#include "runtime/ascend/context.h"
#include "runtime/ascend/device.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/retire.h"
#include "support/check.h"

namespace frit::runtime {
namespace {

/// In the order of `Device::Kind`.
constexpr std::array<Accelerator, 2> kAccelerators{{
    {.count = cuda::count_gpus,
     .allocate = cuda::allocate,
     .retire = cuda::retire,
     .pooled_bytes = cuda::pooled_bytes,
     .release_pooled_memory = cuda::release_pooled_memory,
     .upload = cuda::upload,
     .download = cuda::download,
     .copy = cuda::copy,
     .synchronize = cuda::synchronize_device},
    {.count = ascend::count_npus,
     .allocate = ascend::allocate,
     .retire = ascend::retire,
     .pooled_bytes = ascend::pooled_bytes,
     .release_pooled_memory = ascend::release_pooled_memory,
     .upload = ascend::upload,
     .download = ascend::download,
     .copy = ascend::copy,
     .synchronize = ascend::synchronize_device},
}};

}  // namespace

const Accelerator& accelerator_for(Device device) {
  check(!device.is_cpu(), "the CPU is taken for an accelerator");
  return kAccelerators[static_cast<std::size_t>(device.kind()) - 1];
}

std::span<const Accelerator> all_accelerators() { return kAccelerators; }

}  // namespace frit::runtime
