// NVRTC's entry points.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <span>

#include "entry_points.h"
#include "host_compiler.h"
#include "image.h"

namespace frit::cuda::api {
namespace {

constexpr Status kNvrtcInvalidInput = 3;
constexpr Status kNvrtcInvalidOption = 5;

constexpr std::array kArchitectures{75, 80, 86, 87, 89, 90, 100, 120};

/// Reads "sm_80" or "compute_80" from the options. The architecture stays 0 if there is none.
sim::Image read_target(std::span<const char* const> options) {
  sim::Image image;
  for (const std::string_view option : options) {
    if (!option.starts_with("--gpu-architecture=") && !option.starts_with("-arch=")) continue;
    image.is_ptx = option.find("=compute_") != std::string_view::npos;
    image.architecture = std::atoi(option.data() + option.rfind('_') + 1);
  }
  return image;
}

Status give_size(const std::string& value, std::size_t* size) {
  *size = value.size() + 1;
  return kSuccess;
}

Status give_text(const std::string& value, char* bytes) {
  std::memcpy(bytes, value.c_str(), value.size() + 1);
  return kSuccess;
}

}  // namespace

struct OpaqueCompilation {
  std::string source;
  std::string log;
  std::string cubin;  ///< Empty for a virtual architecture.
  std::string ptx;
};

Status nvrtcVersion(int* major, int* minor) {
  // No real release has this number, so a cache keyed by it keeps the simulator's code apart.
  *major = 13;
  *minor = 99;
  return kSuccess;
}

const char* nvrtcGetErrorString(Status status) {
  switch (status) {
    case kSuccess: return "NVRTC_SUCCESS";
    case kNvrtcInvalidInput: return "NVRTC_ERROR_INVALID_INPUT";
    case kNvrtcInvalidOption: return "NVRTC_ERROR_INVALID_OPTION";
    case kNvrtcCompilationFailed: return "NVRTC_ERROR_COMPILATION";
    default: return "NVRTC_ERROR unknown";
  }
}

Status nvrtcGetNumSupportedArchs(int* count) {
  *count = kArchitectures.size();
  return kSuccess;
}

Status nvrtcGetSupportedArchs(int* architectures) {
  std::copy(kArchitectures.begin(), kArchitectures.end(), architectures);
  return kSuccess;
}

Status nvrtcCreateProgram(Compilation* program, const char* source, const char* /*name*/, int header_count,
                          const char* const* /*headers*/, const char* const* /*header_names*/) {
  if (source == nullptr || header_count != 0) return kNvrtcInvalidInput;
  *program = new OpaqueCompilation{source, {}, {}, {}};
  return kSuccess;
}

Status nvrtcDestroyProgram(Compilation* program) {
  delete *program;
  *program = nullptr;
  return kSuccess;
}

Status nvrtcCompileProgram(Compilation program, int count, const char* const* options) {
  sim::Image image = read_target({options, static_cast<std::size_t>(count)});
  if (std::count(kArchitectures.begin(), kArchitectures.end(), image.architecture) == 0) {
    program->log = "--gpu-architecture is missing or names no supported architecture";
    return kNvrtcInvalidOption;
  }
  const sim::Compiled compiled = sim::compile_for_host(program->source);
  program->log = compiled.log;
  if (compiled.path.empty()) return kNvrtcCompilationFailed;
  image.path = compiled.path;
  if (!image.is_ptx) program->cubin = image.write();
  image.is_ptx = true;
  program->ptx = image.write();
  return kSuccess;
}

Status nvrtcGetProgramLogSize(Compilation program, std::size_t* size) {
  return give_size(program->log, size);
}
Status nvrtcGetProgramLog(Compilation program, char* log) { return give_text(program->log, log); }
Status nvrtcGetPTXSize(Compilation program, std::size_t* size) { return give_size(program->ptx, size); }
Status nvrtcGetPTX(Compilation program, char* ptx) { return give_text(program->ptx, ptx); }

Status nvrtcGetCUBINSize(Compilation program, std::size_t* size) {
  *size = 0;
  return program->cubin.empty() ? kSuccess : give_size(program->cubin, size);
}

Status nvrtcGetCUBIN(Compilation program, char* cubin) {
  return program->cubin.empty() ? kSuccess : give_text(program->cubin, cubin);
}

}  // namespace frit::cuda::api
