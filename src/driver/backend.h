#pragma once

// All that the driver knows of a kind of device. To add a kind, supply a `Backend` and an alternative of
// `runtime::Work`. The other phases see only the `Target` that the back end returns.

#include <span>
#include <string>
#include <string_view>

#include "driver/pipeline.h"

namespace frit::driver {

struct Backend {
  /// Throws `ValueError` if the options name a target that the device does not have.
  Target (*find_target)(const CompileOptions& options);
  /// Throws `UnsupportedError` if the graph, of primitives, needs what the device lacks. Null if it lacks
  /// nothing.
  void (*check_support)(const graph::Body& primitives);
  /// Fills in the rest of `result`, given its schedule.
  void (*lower)(const kernel::Section& section, const Target& target, const kernel::Varying& varying,
                LoweredSection& result);
  /// A kernel's generated code, for people to read, and the extension of a file that holds it.
  std::string (*source)(const LoweredKernel& kernel, const Target& target);
  std::string_view source_extension;
  /// Null if the assembly depends on the device that runs the code.
  std::string (*assembly)(std::span<const loop::Function> functions, const Target& target);
  /// Compiles the kernels, or finds them in the cache, and lists their launches.
  runtime::Work (*link)(const LoweredProgram& program);
};

extern const Backend cpu_backend;
extern const Backend cuda_backend;
extern const Backend ascend_backend;

[[nodiscard]] inline const Backend& backend_for(Device device) {
  switch (device.kind()) {
    case Device::Kind::Cuda: return cuda_backend;
    case Device::Kind::Ascend: return ascend_backend;
    case Device::Kind::Cpu: break;
  }
  return cpu_backend;
}

/// `Backend::lower`, for a device whose code is translated from the loop IR.
inline void lower_to_loops(const kernel::Section& section, const Target& target,
                           const kernel::Varying& varying, LoweredSection& result) {
  result.lowered = loop::lower(section, result.part.schedule, target, varying);
}

}  // namespace frit::driver
