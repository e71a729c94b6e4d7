#pragma once

#include "sim/ascend/fault.h"

namespace frit::sim::npu::final_ir {

/// For what would go wrong on a processor, or has no stand-in here.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<const Args&...> pattern, const Args&... args) {
  fail(Code::CoreException, pattern, args...);
}

template <typename... Args>
void demand(bool holds, fmt::format_string<const Args&...> pattern, const Args&... args) {
  if (!holds) refuse(pattern, args...);
}

}  // namespace frit::sim::npu::final_ir
