#pragma once

// How much of the machine this process may use. In a container that is less than the machine has.

#include <cstdint>
#include <optional>
#include <string>

namespace frit {

/// The bytes of a cache line. The sizes of the caches are in `Target::caches`.
inline constexpr std::int64_t kLineBytes = 64;

/// The CPUs in `CpuMask::of_process`, or fewer if a cgroup's quota says so. At least 1.
[[nodiscard]] int usable_cpus();

/// Bytes of physical memory, or fewer if a cgroup's limit says so.
[[nodiscard]] std::int64_t usable_memory();

/// The bytes that the process may still map under `ulimit -v` and `ulimit -d`. Nothing if neither is set.
[[nodiscard]] std::optional<std::int64_t> mappable_bytes();

/// Whether the process came from `fork`, and has not called `exec` since.
[[nodiscard]] bool is_forked();

/// The tightest limit that the process's cgroups and their ancestors set, under cgroup v1 or v2. Files that
/// are absent or malformed set none. `root` goes before every path, /proc included. A quota is rounded up.
[[nodiscard]] std::optional<std::int64_t> cgroup_cpu_limit(const std::string& root = "");
[[nodiscard]] std::optional<std::int64_t> cgroup_memory_limit(const std::string& root = "");

}  // namespace frit
