#pragma once

#include <cstdint>
#include <string>

namespace frit {

/// Sets how many threads run a kernel, the caller's included. Results do not depend on it.
void set_num_threads(int count);

/// Unless set: FRIT_NUM_THREADS, or else what the affinity mask and the cgroup's CPU quota allow.
[[nodiscard]] int get_num_threads();

struct CacheInfo {
  std::int64_t compiles = 0;      ///< Kernels that this process has turned into machine code.
  std::int64_t hits = 0;          ///< Kernels that it found in memory.
  std::int64_t kernels = 0;       ///< Kernels in memory now.
  std::int64_t pooled_bytes = 0;  ///< Freed memory that is kept for reuse, on all devices.
  std::int64_t disk_hits = 0;     ///< Kernels that it loaded from the disk cache.
  std::string disk_folder{};      ///< Empty if the disk cache is turned off or unusable.
  std::int64_t disk_bytes = 0;
};

[[nodiscard]] CacheInfo cache_info();

/// Drops cached kernels and pooled memory. Existing programs keep working, and the disk cache stays.
void clear_caches();

}  // namespace frit
