#include "support/allocator.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <limits>
#include <thread>
#include <vector>

#include "frit/error.h"

namespace frit {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20U;

std::uintptr_t address(const Allocation& block) { return reinterpret_cast<std::uintptr_t>(block.get()); }

class Allocator : public testing::Test {
  void SetUp() override { release_pooled_memory(); }
};

// Allocates before the tests start and frees after they end.
const Allocation static_block = allocate(kMiB);

TEST_F(Allocator, BlocksAreAlignedAndWritable) {
  for (const std::size_t bytes : {0UL, 1UL, 63UL, 65535UL, 65536UL, 65537UL, 2 * kMiB - 1, 5 * kMiB + 1}) {
    const Allocation block = allocate(bytes);
    ASSERT_NE(block, nullptr);
    EXPECT_EQ(address(block) % (bytes < 2 * kMiB ? 64 : 2 * kMiB), 0) << bytes;
    std::memset(block.get(), 0xff, bytes);
  }
}

TEST_F(Allocator, NearSizesReuseTheLatestBlock) {
  Allocation older = allocate(3 * kMiB);
  Allocation newer = allocate(3 * kMiB);
  const std::uintptr_t expected = address(newer);
  older.reset();
  newer.reset();
  EXPECT_EQ(pooled_bytes(), 6 * kMiB);
  EXPECT_EQ(address(allocate(3 * kMiB - 1000)), expected);
  release_pooled_memory();
  EXPECT_EQ(pooled_bytes(), 0);
}

TEST_F(Allocator, OnlyTheMemoryOfOneCallTakesALargerBlock) {
  Allocation large = allocate(16 * kMiB);
  Allocation middle = allocate(8 * kMiB);
  const std::uintptr_t expected = address(middle);
  middle.reset();
  large.reset();
  EXPECT_EQ(address(allocate(3 * kMiB, Lifetime::Call)), expected);
  EXPECT_EQ(pooled_bytes(), 24 * kMiB);
  EXPECT_NE(address(allocate(3 * kMiB)), expected);
}

TEST_F(Allocator, TheOldestBlockMakesWay) {
  Allocation oldest = allocate(pool_capacity() / 2);
  Allocation middle = allocate(pool_capacity() / 4);
  Allocation newest = allocate(pool_capacity() / 3);
  const std::size_t kept = middle.get_deleter().bytes + newest.get_deleter().bytes;
  oldest.reset();
  middle.reset();
  newest.reset();
  EXPECT_EQ(pooled_bytes(), kept);
  allocate(pool_capacity() + 1).reset();
  EXPECT_EQ(pooled_bytes(), kept);
}

TEST_F(Allocator, TheCountOfPooledBlocksIsBounded) {
  std::vector<Allocation> blocks(1000);
  for (Allocation& block : blocks) block = allocate(kMiB / 16);
  blocks.clear();
  EXPECT_LT(pooled_bytes(), 500 * kMiB / 16);
}

TEST_F(Allocator, AnImpossibleRequestThrows) {
  EXPECT_THROW(allocate(std::numeric_limits<std::size_t>::max()).reset(), MemoryError);
  EXPECT_THROW(allocate(std::size_t{1} << 59U).reset(), MemoryError);
}

/// Leaves the process no more address space than it has mapped now.
void freeze_address_space() {
  rlim_t pages = 0;
  std::FILE* status = std::fopen("/proc/self/statm", "r");
  ASSERT_EQ(std::fscanf(status, "%lu", &pages), 1);
  std::fclose(status);
  const rlimit limit{.rlim_cur = pages * getpagesize(), .rlim_max = pages * getpagesize()};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

TEST_F(Allocator, EmptiesThePoolBeforeGivingUp) {
  const auto child = [] {
    allocate(64 * kMiB).reset();
    freeze_address_space();
    const Allocation block = allocate(32 * kMiB);
    _exit(pooled_bytes() == 0 ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

TEST_F(Allocator, ThreadsGetDistinctBlocks) {
  std::vector<std::jthread> threads(4);
  for (int id = 0; id < 4; ++id) {
    threads[id] = std::jthread([id] {
      for (int i = 0; i < 200; ++i) {
        const Allocation block = allocate(kMiB);
        auto* mark = static_cast<volatile int*>(block.get());
        *mark = id;
        std::this_thread::yield();
        ASSERT_EQ(*mark, id);
      }
    });
  }
}

TEST_F(Allocator, WorksInAChildForkedWhileAnotherThreadAllocates) {
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) allocate(kMiB).reset();
  });
  for (int i = 0; i < 20; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(allocate(kMiB) ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace frit
