// Part of every test program.

#include <cstdlib>

namespace {

/// Tests count compiles, and must leave the user's cache alone.
[[maybe_unused]] const int without_disk_cache =
    setenv("FRIT_CACHE_DIR", "", 1);  // NOLINT(concurrency-mt-unsafe)

}  // namespace
