#pragma once

#include <stdexcept>

#include "support/format.h"

namespace frit::sim::npu::final_ir {

/// The module does something that would go wrong on a processor, or that has no stand-in here.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn, gnu::cold]] void refuse(fmt::format_string<const Args&...> pattern, const Args&... args) {
  throw Error(text(pattern, args...));
}

template <typename... Args>
void demand(bool holds, fmt::format_string<const Args&...> pattern, const Args&... args) {
  if (!holds) refuse(pattern, args...);
}

}  // namespace frit::sim::npu::final_ir
