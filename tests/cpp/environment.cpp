// Part of every test program.

#include <cstdlib>

namespace {

/// Tests count compiles, and must leave the user's cache alone.
[[maybe_unused]] const int without_disk_cache =
    setenv("FRIT_CACHE_DIR", "", 1);  // NOLINT(concurrency-mt-unsafe)

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
/// LLVM's headers poison memory that its archives, built without the sanitizer, then reuse.
extern "C" const char* __asan_default_options() {
  return "allow_user_poisoning=0:allocator_may_return_null=1";
}
extern "C" const char* __ubsan_default_options() { return "print_stacktrace=1"; }
extern "C" const char* __tsan_default_options() { return "die_after_fork=0:allocator_may_return_null=1"; }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
