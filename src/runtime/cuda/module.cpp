#include "runtime/cuda/module.h"

#include <algorithm>
#include <array>

#include "runtime/cuda/capture.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/libraries.h"
#include "runtime/cuda/retire.h"
#include "support/check.h"

namespace frit::cuda {
namespace {

constexpr std::int64_t kMaxGridBlocks = INT32_MAX;

/// A kernel has to ask for more dynamic shared memory than this.
constexpr int kDefaultSharedBytes = 48 << 10;

/// A kernel's parameter. The prelude's `Arguments<N>` and `ArgumentTable` are both prefixes of it, and the
/// driver copies only as much as the kernel declares.
struct Arguments {
  std::int64_t first_block;
  std::array<void*, kMaxDirectBuffers> buffers;
};

}  // namespace

void Module::Unload::operator()(api::Module module) const {
  const auto unload = [on = gpu](api::Module unused) {
    release_on(*on, [&] { FRIT_CUDA_CALL(cuModuleUnload, unused); });
  };
  // Its kernels may still be queued, on streams that nobody here remembers.
  release_on(*gpu, [&] { retire(gpu->device, {module, unload}, 0, true); });
}

Module::Module(const Gpu& gpu, std::span<const Wave> waves, const std::string& image)
    : gpu_(gpu), module_(nullptr, {&gpu}) {
  check_may_load();
  const ContextScope scope(gpu);
  api::Module module = nullptr;
  FRIT_CUDA_CALL(cuModuleLoadData, &module, image.c_str());
  module_.reset(module);
  for (const Wave& wave : waves) {
    check(wave.shared_bytes <= kMaxSharedBytes, "a kernel takes more shared memory than a GPU may have");
    api::Function& function = functions_.emplace_back();
    FRIT_CUDA_CALL(cuModuleGetFunction, &function, module, wave.name.c_str());
    if (wave.shared_bytes > kDefaultSharedBytes)
      FRIT_CUDA_CALL(cuFuncSetAttribute, function, api::kMaxDynamicSharedBytes, wave.shared_bytes);
  }
}

void Module::launch(std::span<const Wave> waves, std::span<void* const> buffers, const runtime::Slots& slots,
                    Stream stream, void* table) const {
  if (const std::shared_ptr<Capture> capture = Capture::of(gpu_, stream)) capture->hold(shared_from_this());
  Arguments arguments;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  if (buffers.size() <= kMaxDirectBuffers) {
    std::copy(buffers.begin(), buffers.end(), arguments.buffers.begin());
  } else {
    upload(gpu_.device, table, buffers.data(), buffers.size_bytes(), stream);
    arguments.buffers[0] = table;
  }
  void* parameter = &arguments;
  const ContextScope scope(gpu_);
  for (std::size_t i = 0; i < waves.size(); ++i) {
    const Wave& wave = waves[i];
    for (std::int64_t first = 0; first < slots[wave.blocks]; first += kMaxGridBlocks) {
      arguments.first_block = first;
      const auto blocks = static_cast<unsigned>(std::min(slots[wave.blocks] - first, kMaxGridBlocks));
      FRIT_CUDA_CALL(cuLaunchKernel, functions_[i], blocks, 1, 1, kBlockThreads, 1, 1, wave.shared_bytes,
                     stream, &parameter, nullptr);
    }
  }
}

}  // namespace frit::cuda
