#include "support/machine.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace frit {
namespace {

constexpr const char* kV2Mount = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n";

/// A mock of /proc and /sys.
class Cgroup : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }

  void write(const std::string& name, const std::string& contents) const {
    const std::filesystem::path path = root + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << contents;
  }

  const std::string root = testing::TempDir() + "frit-cgroup-" + std::to_string(getpid());
};

TEST_F(Cgroup, MissingFilesSetNoLimit) {
  EXPECT_EQ(cgroup_cpu_limit(root), std::nullopt);
  EXPECT_EQ(cgroup_memory_limit(root), std::nullopt);
}

TEST_F(Cgroup, V2TakesTheTightestAncestor) {
  write("/proc/self/mountinfo", kV2Mount);
  write("/proc/self/cgroup", "0::/pods/a:b/job\n");
  write("/sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
  write("/sys/fs/cgroup/pods/a:b/cpu.max", "250000 100000\n");
  write("/sys/fs/cgroup/pods/a:b/job/cpu.max", "max 100000\n");
  write("/sys/fs/cgroup/other/cpu.max", "100000 100000\n");
  write("/sys/fs/cgroup/pods/memory.max", "4096\n");
  write("/sys/fs/cgroup/pods/a:b/job/memory.max", "max\n");
  EXPECT_EQ(cgroup_cpu_limit(root), 3);
  EXPECT_EQ(cgroup_memory_limit(root), 4096);
}

TEST_F(Cgroup, V2InANamespaceReadsTheMountPoint) {
  write("/proc/self/mountinfo", kV2Mount);
  write("/proc/self/cgroup", "0::/\n");
  write("/sys/fs/cgroup/cpu.max", "1000 100000\n");
  EXPECT_EQ(cgroup_cpu_limit(root), 1);
}

TEST_F(Cgroup, V1FindsEachControllerUnderAPartialMount) {
  write("/proc/self/mountinfo",
        "31 30 0:27 /docker/x /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "32 30 0:28 /docker/x /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"
        "33 30 0:29 / /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
  write("/proc/self/cgroup", "5:cpuset:/docker/x\n4:cpu,cpuacct:/docker/x/job\n3:memory:/m\n0::/\n");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
  write("/sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  write("/sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("/sys/fs/cgroup/memory/m/memory.limit_in_bytes", "8192\n");
  EXPECT_EQ(cgroup_cpu_limit(root), 2);
  EXPECT_EQ(cgroup_memory_limit(root), 8192);
}

TEST_F(Cgroup, PathsInMountinfoAreEscaped) {
  write("/proc/self/mountinfo", "30 23 0:26 /a\\134x2db.slice /my\\040groups rw - cgroup2 cgroup2 rw\n");
  write("/proc/self/cgroup", "0::/a\\x2db.slice/job\n");
  write("/my groups/cpu.max", "200000 100000\n");
  write("/my groups/job/memory.max", "4096\n");
  EXPECT_EQ(cgroup_cpu_limit(root), 2);
  EXPECT_EQ(cgroup_memory_limit(root), 4096);
}

TEST_F(Cgroup, MalformedFilesSetNoLimit) {
  write("/proc/self/mountinfo", std::string("nonsense\n\n") + kV2Mount);
  write("/proc/self/cgroup", "nonsense\n0::/\n");
  for (const char* contents : {"", "5", "x y", "100000 0", "99999999999999999999 1"}) {
    write("/sys/fs/cgroup/cpu.max", contents);
    EXPECT_EQ(cgroup_cpu_limit(root), std::nullopt) << contents;
  }
}

TEST(Machine, UsableCpusFollowTheAffinityMask) {
  const auto child = [] {
    cpu_set_t mask{};
    CPU_SET(sched_getcpu(), &mask);
    sched_setaffinity(0, sizeof mask, &mask);
    _exit(usable_cpus());
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(1), "");
}

}  // namespace
}  // namespace frit
