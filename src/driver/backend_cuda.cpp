#include <algorithm>
#include <mutex>

#include "cuda/compile.h"
#include "cuda/target.h"
#include "driver/backend.h"
#include "driver/code_cache.h"
#include "driver/cuda_code.h"
#include "frit/error.h"
#include "runtime/cuda/matmul.h"
#include "support/arith.h"
#include "support/format.h"

namespace frit::driver {
namespace {

using runtime::CudaCode;
using runtime::Location;
using runtime::Misaligned;

/// What cuBLASLt asks of its workspace.
constexpr std::int64_t kWorkspaceAlignment = 256;

cuda::Source write_source(const LoweredKernel& kernel, Misaligned misaligned) {
  std::vector<cuda::SectionCode> sections;
  for (const LoweredSection& section : kernel) {
    std::vector<bool>& is_aligned = sections.emplace_back(section.lowered, section.is_guarded).is_aligned;
    for (std::size_t i = 0; i < section.buffers.size(); ++i) {
      if (section.buffers[i].kind == Location::Kind::Input) is_aligned[i] = !misaligned.inputs;
      if (section.buffers[i].kind == Location::Kind::Output) is_aligned[i] = !misaligned.outputs;
    }
  }
  return cuda::write_source(sections);
}

std::vector<runtime::Number> blocks_of_waves(const LoweredKernel& kernel, length::FormulaWriter& formula) {
  Lengths blocks;
  for (const LoweredSection& section : kernel) {
    const std::vector<loop::Grid>& grids = section.lowered.grids;
    blocks.resize(std::max(blocks.size(), grids.size()));
    for (std::size_t nest = 0; nest < grids.size(); ++nest) blocks[nest] += grids[nest].tasks;
  }
  return formula.numbers(blocks);
}

/// A source's waves and buffers. The caller supplies the module.
CudaCode outline_code(const LoweredKernel& kernel, const cuda::Source& source,
                      const std::vector<runtime::Number>& blocks) {
  CudaCode code{nullptr, source.waves, {}};
  for (std::size_t wave = 0; wave < blocks.size(); ++wave) code.waves[wave].blocks = blocks[wave];
  for (const auto& [section, buffer, alignment] : source.parameters)
    code.buffers.push_back({kernel[section].buffers[buffer], alignment});
  return code;
}

/// The variants of a kernel that go element by element through the inputs, the outputs or both, and the one
/// that stands in for cuBLASLt. Few runs need them, so each is compiled when one first does.
class Variants {
 public:
  Variants(const cuda::Gpu& gpu, const LoweredKernel& kernel, std::vector<runtime::Number> blocks)
      : gpu_(gpu), blocks_(std::move(blocks)) {
    for (const LoweredSection& section : kernel)
      kernel_.push_back({{}, section.lowered, section.buffers, {}, section.is_guarded});
  }

  const CudaCode& find(Misaligned misaligned) {
    const std::scoped_lock lock(mutex_);
    CudaCode& code = variants_[(misaligned.inputs ? 1 : 0) + (misaligned.outputs ? 2 : 0)];
    if (code.module) return code;
    const cuda::Source source = write_source(kernel_, misaligned);
    code = outline_code(kernel_, source, blocks_);
    code.module = cuda_code({&source}, gpu_)[0];
    return code;
  }

 private:
  const cuda::Gpu& gpu_;
  std::vector<runtime::Number> blocks_;
  LoweredKernel kernel_;  ///< It outlives the symbols of its lengths, so only their samples may be read.
  std::mutex mutex_;
  std::array<CudaCode, 4> variants_;
};

Location location_of(const LoweredSection& section, kernel::BufferId buffer) {
  const std::vector<kernel::BufferId>& own = section.lowered.buffers;
  return section.buffers.at(loop::kFirstBuffer + (std::find(own.begin(), own.end(), buffer) - own.begin()));
}

bool reports_bad_indices(const LoweredSection& section) {
  const auto reports = [&](const loop::Function& nest) {
    return section.stores_to(Location::Kind::Status, nest);
  };
  return section.is_guarded || std::ranges::any_of(section.lowered.functions, reports);
}

runtime::Work link_for_cuda(const LoweredProgram& program) {
  const cuda::Gpu& gpu = cuda::find_gpu(program.device);
  length::FormulaWriter& formula = *program.formula;
  runtime::CudaWork work{{}, program.own_status};
  std::vector<cuda::Source> sources(program.kernels.size());
  std::vector<const cuda::Source*> needed;
  std::size_t workspace_bytes = 0;
  for (std::size_t number = 0; number < program.kernels.size(); ++number) {
    const LoweredKernel& kernel = program.kernels[number];
    sources[number] = write_source(kernel, {});
    runtime::CudaLaunch& launch = work.launches.emplace_back();
    const std::vector<runtime::Number> blocks = blocks_of_waves(kernel, formula);
    launch.code = outline_code(kernel, sources[number], blocks);
    launch.variant = std::bind_front(&Variants::find, std::make_shared<Variants>(gpu, kernel, blocks));
    if (const auto& matmul = program.partition.kernels[number].library) {
      launch.library =
          cuda::Matmuls::prepare(gpu, matmul->converted([&](Length x) { return formula.number(x); }));
      for (const auto& matrix : matmul->matrices())
        launch.matrices.push_back(location_of(kernel[0], matrix.buffer));
    }
    if (!launch.library) needed.push_back(&sources[number]);
    if (std::ranges::any_of(kernel, reports_bad_indices)) work.checking_launches = number + 1;
    workspace_bytes = std::max({workspace_bytes, launch.library ? launch.library->workspace_bytes() : 0,
                                cuda::Module::table_bytes(launch.code.buffers.size())});
  }
  const Length offset = round_up(program.temporary_bytes, kWorkspaceAlignment);
  work.workspace_offset = formula.number(offset);
  work.scratch_bytes = formula.number(offset + workspace_bytes);
  if (needed.empty()) return work;
  const auto modules = cuda_code(needed, gpu);
  for (std::size_t i = 0; i < needed.size(); ++i)
    work.launches[needed[i] - sources.data()].code.module = modules[i];
  return work;
}

Target find_cuda_target(const CompileOptions& options) {
  if (!options.target.empty()) {
    throw ValueError(
        text("compile: the target '{}' is for a CPU, and the device is {}; leave the target empty",
             options.target, to_string(options.device)));
  }
  Target target = cuda::target(options.tf32);
  // Tuned schedules are stored under the name, and one for either kind of matmul does not suit the other.
  if (options.tf32) target.name += "+tf32";
  return target;
}

std::string cuda_source(const LoweredKernel& kernel, const Target& /*target*/) {
  return cuda::listing(write_source(kernel, {}));
}

}  // namespace

const Backend cuda_backend{find_cuda_target, nullptr,      lower_to_loops, cuda_source, "cu",
                           nullptr,          link_for_cuda};

std::vector<std::shared_ptr<const cuda::Module>> cuda_code(const std::vector<const cuda::Source*>& sources,
                                                           const cuda::Gpu& gpu) {
  const std::string compiler = cuda::compiler_for(gpu.architecture);
  std::vector<std::string> keys;
  keys.reserve(sources.size());
  for (const cuda::Source* source : sources) keys.push_back(compiler + ' ' + source->text);
  const auto compile = [&](std::size_t i) { return cuda::compile_image(sources[i]->text, gpu.architecture); };
  const auto load = [&](std::size_t i, const std::string& image) {
    return std::make_shared<const cuda::Module>(gpu, sources[i]->waves, image);
  };
  return find_or_compile<cuda::Module>(gpu.device, keys, {compile, load});
}

}  // namespace frit::driver
