#pragma once

// The names by which the compiler and the loader find things in an object file.

#include <cstddef>
#include <string>
#include <string_view>

namespace frit::cpu {

[[nodiscard]] inline std::string function_symbol(std::size_t function) {
  return "frit_kernel_" + std::to_string(function);
}

/// An object file records its target as its source file's name: this prefix, then the target's name.
inline constexpr std::string_view kTargetPrefix = "frit target ";

}  // namespace frit::cpu
