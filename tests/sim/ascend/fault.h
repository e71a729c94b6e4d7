#pragma once

#include <string>

#include "support/format.h"

namespace frit::sim::npu {

/// CANN's result codes.
enum class Code {
  Success = 0,
  Uninitialised = 100001,
  AlreadyInitialised = 100002,
  InvalidParameter = 107000,
  InvalidDevice = 107001,
  NoContext = 107002,
  StreamOfOtherContext = 107003,
  OutOfMemory = 207001,
  CoreException = 507015,
};

/// Thrown inside the simulator, and turned into a result code and a message at the entry point.
struct Fault {
  Code code;
  std::string message;
};

template <typename... Args>
[[noreturn, gnu::cold]] void fail(Code code, fmt::format_string<const Args&...> pattern,
                                  const Args&... args) {
  throw Fault{code, text(pattern, args...)};
}

}  // namespace frit::sim::npu
