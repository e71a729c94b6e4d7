#pragma once

// Identifies this build of frit, so that caches never mix the code of two builds.

#include <string_view>

namespace frit {

/// The linker's hash of this library, LLVM included, as bytes. Empty if it was linked without one.
[[nodiscard]] std::string_view build_id();

}  // namespace frit
