#pragma once

#include <string_view>

namespace frit {

/// The linker's hash of this library, LLVM included, as bytes. Empty if it was linked without one.
[[nodiscard]] std::string_view build_id();

}  // namespace frit
