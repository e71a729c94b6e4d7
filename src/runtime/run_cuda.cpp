#include <optional>

#include "frit/error.h"
#include "runtime/abi/status.h"
#include "runtime/cuda/capture.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/matmul.h"
#include "runtime/cuda/module.h"
#include "runtime/cuda/own_status.h"
#include "runtime/cuda/retire.h"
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

void run(const CudaWork& work, const Call& call) {
  const auto& [executable, slots, inputs, outputs, options] = call;
  const cuda::Gpu& gpu = cuda::find_gpu(executable.device);
  const Stream stream = options.stream;
  const cuda::CaptureScope scope(gpu.device, stream);
  if (scope.capture() == nullptr) cuda::drop_finished();

  // Whatever can run out of memory or needs new code comes before the first launch, which may update an
  // argument. The memory is given back in the stream's order, and so only after the launches.
  const std::shared_ptr<void> pooled = options.scratch == nullptr && slots[work.scratch_bytes] != 0
                                           ? cuda::allocate(gpu.device, slots[work.scratch_bytes], stream)
                                           : nullptr;
  char* const scratch = static_cast<char*>(pooled ? pooled.get() : options.scratch);
  Frame frame{inputs, outputs, scratch, gpu.status.on_device, slots};
  std::vector<void*> buffers;
  const auto matrices = [&](const CudaLaunch& launch) -> std::span<void* const> {
    buffers.clear();
    for (const Location location : launch.matrices) buffers.push_back(frame[location]);
    return buffers;
  };
  std::vector<std::shared_ptr<const cuda::Matmul>> libraries;
  libraries.reserve(work.launches.size());
  for (const CudaLaunch& launch : work.launches) {
    const auto& library = libraries.emplace_back(launch.library ? launch.library->at(slots) : nullptr);
    if (!library || !library->accepts(matrices(launch))) code_for(launch, frame);
  }
  std::optional<cuda::OwnStatus> awaited;
  if (options.awaits_checks && work.checking_launches != 0 && scope.capture() == nullptr)
    frame.status = awaited.emplace(gpu).on_device();

  if (work.own_status) cuda::clear(gpu.device, frame[*work.own_status], kStatusBytes, stream);
  char* const workspace = scratch + slots[work.workspace_offset];
  for (std::size_t number = 0; number < work.launches.size(); ++number) {
    const CudaLaunch& launch = work.launches[number];
    if (!libraries[number] || !libraries[number]->run(matrices(launch), workspace, stream)) {
      const CudaCode& code = code_for(launch, frame);
      buffers.clear();
      for (const CudaCode::Buffer& buffer : code.buffers) buffers.push_back(frame[buffer.location]);
      code.module->launch(code.waves, buffers, slots, stream, workspace);
    }
    if (awaited && number + 1 == work.checking_launches) awaited->mark(stream);
  }
  if (awaited) awaited->await();
}

}  // namespace frit::runtime
