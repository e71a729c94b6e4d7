#include "runtime/cuda_executable.h"

#include <algorithm>

#include "runtime/cuda/device.h"
#include "driver/cuda_code.h"

namespace frit::runtime {

using Kind = Location::Kind;

CudaKernel::CudaKernel(const cuda::Gpu& gpu, std::vector<Section> sections)
    : gpu_(gpu), sections_(std::move(sections)) {
  aligned_parameters_ = variants_[0].emplace(Variant{write_source({})}).source.parameters;
}

cuda::Source CudaKernel::write_source(Misaligned misaligned) const {
  std::vector<cuda::Section> sections;
  for (const auto& [lowered, buffers] : sections_) {
    std::vector<bool>& is_aligned = sections.emplace_back(lowered).is_aligned;
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      if (buffers[i].kind == Kind::Input) is_aligned[i] = !misaligned.inputs;
      if (buffers[i].kind == Kind::Output) is_aligned[i] = !misaligned.outputs;
    }
  }
  return cuda::write_source(sections);
}

Location CudaKernel::location(const cuda::Parameter& parameter) const {
  return sections_[parameter.section].buffers[parameter.buffer];
}

CudaKernel::Misaligned CudaKernel::misaligned_in(const Frame& frame) const {
  Misaligned misaligned;
  for (const cuda::Parameter& parameter : aligned_parameters_) {
    const Location where = location(parameter);
    if ((cuda::address_of(frame[where]) & (parameter.alignment - 1U)) == 0) continue;
    (where.kind == Kind::Input ? misaligned.inputs : misaligned.outputs) = true;
  }
  return misaligned;
}

void CudaKernel::load(const cuda::Gpu& gpu, const std::vector<Variant*>& variants) {
  std::vector<const cuda::Source*> sources;
  sources.reserve(variants.size());
  for (const Variant* variant : variants) sources.push_back(&variant->source);
  const auto modules = cuda_code(sources, gpu);
  for (std::size_t i = 0; i < variants.size(); ++i) {
    variants[i]->module = modules[i];
    std::string().swap(variants[i]->source.text);
  }
}

void CudaKernel::compile(std::span<CudaKernel* const> kernels) {
  std::vector<Variant*> variants;
  for (CudaKernel* kernel : kernels) variants.push_back(&*kernel->variants_[0]);
  if (!kernels.empty()) load(kernels[0]->gpu_, variants);
}

const CudaKernel::Variant& CudaKernel::compiled(Misaligned misaligned) const {
  const std::scoped_lock lock(mutex_);
  std::optional<Variant>& variant = variants_[(misaligned.inputs ? 1 : 0) + (misaligned.outputs ? 2 : 0)];
  if (!variant) variant = Variant{write_source(misaligned)};
  if (!variant->module) load(gpu_, {&*variant});
  return *variant;
}

std::size_t CudaKernel::prepare(const Frame& frame) const {
  return cuda::Module::table_bytes(compiled(misaligned_in(frame)).source.parameters.size());
}

void CudaKernel::launch(const Frame& frame, void* workspace, Stream stream) const {
  const auto& [source, module] = compiled(misaligned_in(frame));
  std::vector<void*> buffers;
  buffers.reserve(source.parameters.size());
  for (const cuda::Parameter& parameter : source.parameters) buffers.push_back(frame[location(parameter)]);
  module->launch(source.waves, buffers, stream, workspace);
}

void CudaExecutable::run(std::span<const void* const> inputs, std::span<void* const> outputs,
                         Stream stream) const {
  const cuda::Gpu& gpu = cuda::find_gpu(device);
  // Given back in the stream's order, and so only after the launches.
  const std::shared_ptr<void> temporaries =
      temporary_bytes == 0 ? nullptr : cuda::allocate(device, temporary_bytes, stream);
  const Frame frame{inputs, outputs, temporaries.get(), gpu.status_on_device};
  const auto addresses = [&](const std::array<Location, 3>& matrices) {
    return std::array{frame[matrices[0]], frame[matrices[1]], frame[matrices[2]]};
  };

  // Whatever can run out of memory comes before the first launch, which may update an argument.
  std::size_t workspace_bytes = 0;
  for (const auto& [kernel, library, matrices] : launches) {
    const auto bytes = library ? library->workspace_bytes(addresses(matrices)) : std::nullopt;
    workspace_bytes = std::max(workspace_bytes, bytes ? *bytes : kernel->prepare(frame));
  }
  const std::shared_ptr<void> workspace =
      workspace_bytes == 0 ? nullptr : cuda::allocate(device, workspace_bytes, stream);

  for (const auto& [kernel, library, matrices] : launches) {
    if (!library || !library->run(addresses(matrices), workspace.get(), stream))
      kernel->launch(frame, workspace.get(), stream);
  }
}

}  // namespace frit::runtime
