#pragma once

#include <string>

namespace frit {

/// The folder for what frit keeps between processes: FRIT_CACHE_DIR, or else `frit` in the user's cache
/// folder. It may not exist yet. Empty if FRIT_CACHE_DIR is set but empty, or if there is no home.
[[nodiscard]] std::string cache_root();

}  // namespace frit
