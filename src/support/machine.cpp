#include "support/machine.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "support/affinity.h"
#include "support/arith.h"
#include "support/recent.h"

namespace frit {
namespace {

using Limit = std::optional<std::int64_t>;
using Words = std::vector<std::string_view>;

/// Empty if the file cannot be read.
std::string read_file(const std::string& path) {
  std::string contents;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  std::array<char, 1024> buffer{};
  while (const std::size_t count = file ? std::fread(buffer.data(), 1, buffer.size(), file.get()) : 0)
    contents.append(buffer.data(), count);
  return contents;
}

Words split(std::string_view line, char separator) {
  Words words;
  for (std::size_t end = 0; end != std::string_view::npos; line.remove_prefix(end + 1)) {
    end = line.find(separator);
    words.push_back(line.substr(0, end));
  }
  return words;
}

bool lists(std::string_view comma_separated, std::string_view name) {
  const Words words = split(comma_separated, ',');
  return std::find(words.begin(), words.end(), name) != words.end();
}

/// The kernel writes "max" or -1 where there is no limit.
Limit positive_number(std::string_view word) {
  std::int64_t value = 0;
  std::from_chars(word.data(), word.data() + word.size(), value);
  return value > 0 ? Limit(value) : std::nullopt;
}

/// A path in mountinfo has a backslash and three octal digits for each space, tab, newline and backslash.
std::string unescaped(std::string_view field) {
  std::string path;
  while (!field.empty()) {
    unsigned char code = 0;
    const bool is_escape = field.size() >= 4 && field[0] == '\\' &&
                           std::from_chars(&field[1], field.data() + 4, code, 8).ptr == field.data() + 4;
    path.push_back(is_escape ? static_cast<char>(code) : field[0]);
    field.remove_prefix(is_escape ? 4 : 1);
  }
  return path;
}

/// The process's group in the v1 hierarchy of `controller`, or in the v2 hierarchy if that is empty.
std::optional<std::string_view> own_group(std::string_view memberships, std::string_view controller) {
  for (const std::string_view line : split(memberships, '\n')) {  // id:controllers:path
    const Words fields = split(line, ':');
    if (fields.size() >= 3 && lists(fields[1], controller)) {
      return line.substr(fields[0].size() + fields[1].size() + 2);
    }
  }
  return std::nullopt;
}

/// The directories of every visible group that can limit the process through `controller`.
std::vector<std::string> group_directories(const std::string& root, std::string_view controller) {
  const std::string memberships = read_file(root + "/proc/self/cgroup");
  const std::string mounts = read_file(root + "/proc/self/mountinfo");
  std::vector<std::string> directories;
  for (const std::string_view line : split(mounts, '\n')) {
    // id parent device mounted-group mount-point options [tags...] - type source controllers
    const Words fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (type != "cgroup2" && !(type == "cgroup" && lists(fields.back(), controller))) continue;
    const auto group = own_group(memberships, type == "cgroup2" ? "" : controller);
    if (!group) continue;

    // A container often mounts only its own part of the hierarchy.
    const std::string mounted = fields[3] == "/" ? "" : unescaped(fields[3]);
    if (!(std::string(*group) + '/').starts_with(mounted + '/')) continue;
    std::string directory = root + unescaped(fields[4]);
    for (const std::string_view name : split(group->substr(mounted.size()), '/')) {
      directory.append(name).push_back('/');
      directories.push_back(directory);
    }
  }
  return directories;
}

Limit tighter(Limit a, Limit b) { return a && (!b || *a < *b) ? a : b; }

Limit cpus_of_quota(std::string_view quota, std::string_view period) {
  const Limit allowed = positive_number(quota);
  const Limit elapsed = positive_number(period);
  return allowed && elapsed ? Limit(ceil_div(*allowed, *elapsed)) : std::nullopt;
}

std::int64_t read_memory() {
  const std::int64_t physical = std::max<std::int64_t>(sysconf(_SC_PHYS_PAGES), 0) * sysconf(_SC_PAGESIZE);
  return std::min(physical, cgroup_memory_limit().value_or(physical));
}

/// A container can be resized while it runs. Reading its limits takes some hundreds of microseconds.
constexpr std::chrono::seconds kCgroupLifetime{5};
constinit Recent recent_quota([] { return cgroup_cpu_limit().value_or(INT64_MAX); }, kCgroupLifetime);
constinit Recent recent_memory(read_memory, kCgroupLifetime);

/// Tells of a fork from before this library was loaded: the kernel's flag PF_FORKNOEXEC.
std::int64_t read_fork_flag() {
  constexpr std::int64_t kForkedWithoutExec = 0x40;
  const std::string stat = read_file("/proc/self/stat");
  // pid (name) state parent group session terminal foreground flags
  const Words fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
  return fields.size() > 7 ? positive_number(fields[7]).value_or(0) & kForkedWithoutExec : 0;
}

std::atomic<bool> has_forked = read_fork_flag() != 0;

[[maybe_unused]] const int machine_fork_handler = pthread_atfork(nullptr, nullptr, [] {
  has_forked = true;
  recent_quota.forget();
  recent_memory.forget();
});

}  // namespace

Limit cgroup_cpu_limit(const std::string& root) {
  Limit limit;
  for (const std::string& directory : group_directories(root, "cpu")) {
    const std::string v2 = read_file(directory + "cpu.max");
    const Words words = split(v2, ' ');
    if (words.size() == 2) limit = tighter(limit, cpus_of_quota(words[0], words[1]));
    limit = tighter(limit, cpus_of_quota(read_file(directory + "cpu.cfs_quota_us"),
                                         read_file(directory + "cpu.cfs_period_us")));
  }
  return limit;
}

Limit cgroup_memory_limit(const std::string& root) {
  Limit limit;
  for (const std::string& directory : group_directories(root, "memory")) {
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      limit = tighter(limit, positive_number(read_file(directory + name)));
    }
  }
  return limit;
}

int usable_cpus() {
  return static_cast<int>(std::clamp<std::int64_t>(CpuMask::of_process().count(), 1, recent_quota.get()));
}

std::int64_t usable_memory() { return recent_memory.get(); }

Limit mappable_bytes() {
  Limit room;
  // Each limit, and the field of /proc/self/statm that counts the pages under it.
  for (const auto& [resource, field] : {std::pair(RLIMIT_AS, 0U), std::pair(RLIMIT_DATA, 5U)}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur > INT64_MAX) continue;
    const std::string statm = read_file("/proc/self/statm");
    const Words fields = split(statm, ' ');
    const std::int64_t pages = fields.size() > field ? positive_number(fields[field]).value_or(0) : 0;
    const std::int64_t left = static_cast<std::int64_t>(limit.rlim_cur) - pages * sysconf(_SC_PAGESIZE);
    room = tighter(room, std::max<std::int64_t>(left, 0));
  }
  return room;
}

bool is_forked() { return has_forked; }

}  // namespace frit
