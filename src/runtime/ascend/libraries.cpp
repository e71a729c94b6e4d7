#include "runtime/ascend/libraries.h"

#include <dlfcn.h>

#include <string>

#include "frit/error.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

/// CANN's libraries find each other only through the library path, so it is no use looking elsewhere.
void* open_library(const char* name) {
  if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL)) return library;
  throw DeviceError(
      text("ascend: CANN is missing ({}); install Huawei's NPU driver and CANN toolkit, and source the "
           "toolkit's set_env.sh",
           dlerror()));  // NOLINT(concurrency-mt-unsafe)
}

template <typename Pointer>
void bind(Pointer& pointer, void* library, const char* symbol) {
  pointer = reinterpret_cast<Pointer>(dlsym(library, symbol));
  if (pointer == nullptr) {
    throw DeviceError(text("ascend: {}; install a release of CANN that has it",
                           dlerror()));  // NOLINT(concurrency-mt-unsafe)
  }
}

api::Cann load_cann() {
  api::Cann functions;
#define FRIT_BIND(result, symbol, ...) bind(functions.symbol, library, #symbol);
  void* library = open_library("libascendcl.so");
  FRIT_ACL_FUNCTIONS(FRIT_BIND)
  library = open_library("libruntime.so");
  FRIT_RT_FUNCTIONS(FRIT_BIND)
#undef FRIT_BIND
  return functions;
}

}  // namespace

const api::Cann& cann() {
  static const api::Cann functions = load_cann();
  return functions;
}

void check_call(api::Status status, std::string_view name) {
  if (status == api::kSuccess) return;
  std::string message = text("ascend: {} failed with error {}", name, status);
  if (const char* const reason = cann().aclGetRecentErrMsg()) message += text(": {}", reason);
  if (status == api::kOutOfMemory || status == api::kBadAllocation) throw MemoryError(message);
  throw DeviceError(message);
}

}  // namespace frit::ascend
