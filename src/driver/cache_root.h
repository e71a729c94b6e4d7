#pragma once

// Where frit keeps files between processes.

#include <string>

namespace frit {

/// FRIT_CACHE_DIR, or else `frit` in the user's cache folder. It may not exist yet. Empty if FRIT_CACHE_DIR
/// is set but empty, or if there is no home.
[[nodiscard]] std::string cache_root();

}  // namespace frit
