#include <algorithm>

#include "frit/error.h"
#include "runtime/abi/status.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/matmul.h"
#include "runtime/cuda/module.h"
#include "runtime/executable.h"

namespace frit::runtime {
namespace {

const CudaCode& code_for(const CudaLaunch& launch, const Frame& frame) {
  Misaligned misaligned;
  for (const auto& [location, alignment] : launch.code.buffers) {
    if ((cuda::address_of(frame[location]) & (alignment - 1U)) == 0) continue;
    (location.kind == Location::Kind::Input ? misaligned.inputs : misaligned.outputs) = true;
  }
  if (launch.code.module && !misaligned.inputs && !misaligned.outputs) return launch.code;
  if (!launch.variant) throw ValueError("the program has code only for arrays that are aligned to 16 bytes");
  return launch.variant(misaligned);
}

}  // namespace

void run(const CudaWork& work, const Executable& executable, std::span<const void* const> inputs,
         std::span<void* const> outputs, Stream stream) {
  const cuda::Gpu& gpu = cuda::find_gpu(executable.device);
  // The memory is given back in the stream's order, and so only after the launches.
  const auto allocate = [&](std::size_t bytes) {
    return bytes == 0 ? nullptr : cuda::allocate(executable.device, bytes, stream);
  };
  const std::shared_ptr<void> temporaries = allocate(executable.temporary_bytes);
  const Frame frame{inputs, outputs, temporaries.get(), gpu.status_on_device};
  const auto matrices = [&](const CudaLaunch& launch) {
    return std::array{frame[launch.matrices[0]], frame[launch.matrices[1]], frame[launch.matrices[2]]};
  };

  // Whatever can run out of memory comes before the first launch, which may update an argument.
  std::size_t workspace_bytes = 0;
  for (const CudaLaunch& launch : work.launches) {
    const auto bytes = launch.library ? launch.library->workspace_bytes(matrices(launch)) : std::nullopt;
    workspace_bytes = std::max(
        workspace_bytes, bytes ? *bytes : cuda::Module::table_bytes(code_for(launch, frame).buffers.size()));
  }
  const std::shared_ptr<void> workspace = allocate(workspace_bytes);
  if (work.own_status) cuda::clear(executable.device, frame[*work.own_status], kStatusBytes, stream);

  for (const CudaLaunch& launch : work.launches) {
    if (launch.library && launch.library->run(matrices(launch), workspace.get(), stream)) continue;
    const CudaCode& code = code_for(launch, frame);
    std::vector<void*> buffers;
    buffers.reserve(code.buffers.size());
    for (const CudaCode::Buffer& buffer : code.buffers) buffers.push_back(frame[buffer.location]);
    code.module->launch(code.waves, buffers, stream, workspace.get());
  }
}

}  // namespace frit::runtime
