#include "driver/cache_root.h"

#include <cstdlib>

#include "formats/files.h"

namespace frit {

std::string cache_root() {
  // A set-user-ID program must not let its caller choose where code is loaded from.
  if (const char* chosen = secure_getenv("FRIT_CACHE_DIR")) return formats::file_name(chosen);
  const auto is_absolute = [](const char* path) { return path != nullptr && *path == '/'; };
  if (const char* caches = secure_getenv("XDG_CACHE_HOME"); is_absolute(caches))
    return std::string(caches) + "/frit";
  if (const char* home = secure_getenv("HOME"); is_absolute(home)) return std::string(home) + "/.cache/frit";
  return {};
}

}  // namespace frit
