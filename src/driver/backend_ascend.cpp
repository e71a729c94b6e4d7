#include <deque>

#include "ascend/launches.h"
#include "ascend/support.h"
#include "ascend/target.h"
#include "driver/ascend_code.h"
#include "driver/backend.h"
#include "runtime/ascend/context.h"
#include "support/format.h"

namespace frit::driver {
namespace {

Target find_ascend_target(const CompileOptions& options) {
  if (!options.target.empty()) return ascend::target(options.target);
  return ascend::target(ascend::chip_name(options.device).value_or(std::string(ascend::kDefaultChip)));
}

void lower_to_tiles(const kernel::Section& section, const Target& target, const kernel::Varying& /*varying*/,
                    LoweredSection& result) {
  auto code = std::make_shared<ascend::SectionCode>(ascend::lower(section, result.part.schedule, target));
  for (const ascend::NestCode& nest : code->nests) result.tiles.push_back(describe(nest, target));
  result.lowered = code->lowered;
  result.tile_code = std::move(code);
}

std::vector<ascend::Launch> launches_of(const LoweredKernel& kernel, const Target& target) {
  std::vector<const ascend::SectionCode*> sections;
  for (const LoweredSection& section : kernel) sections.push_back(section.tile_code.get());
  return ascend::write_launches(sections, target);
}

std::string mlir_source(const LoweredKernel& kernel, const Target& target) {
  return join(launches_of(kernel, target), "\n",
              [](const ascend::Launch& launch) { return launch.source.text; });
}

runtime::Work link_for_ascend(const LoweredProgram& program) {
  runtime::AscendWork work;
  std::deque<ascend::Source> sources;
  std::vector<const ascend::Source*> needed;
  for (const LoweredKernel& kernel : program.kernels) {
    for (ascend::Launch& launch : launches_of(kernel, program.target)) {
      const auto place = [&](const ascend::Launch::Argument& argument) {
        return runtime::AscendLaunch::Array{kernel[argument.section].buffers[argument.array.buffer],
                                            argument.array.offset};
      };
      runtime::AscendLaunch& linked = work.launches.emplace_back(nullptr, launch.source.blocks);
      for (const ascend::Launch::Argument& argument : launch.arguments)
        linked.arrays.push_back(place(argument));
      for (const auto& [record, count, extent] : launch.checks)
        linked.checks.push_back({place(record), count, extent});
      needed.push_back(&sources.emplace_back(std::move(launch.source)));
    }
  }
  const auto binaries = ascend_code(needed, program.device, program.target.name);
  for (std::size_t i = 0; i < binaries.size(); ++i) work.launches[i].binary = binaries[i];
  return work;
}

}  // namespace

const Backend ascend_backend{
    find_ascend_target, ascend::check_support, lower_to_tiles, mlir_source, "mlir", nullptr, link_for_ascend};

}  // namespace frit::driver
