#include "loop/ops/philox.h"
#include "cpu/target.h"

#include <gtest/gtest.h>

#include <array>

#include "jit_harness.h"

namespace frit {
namespace {

using loop::Val;
using Block = std::array<std::uint32_t, 4>;

Block philox(Block c, std::uint32_t key_low, std::uint32_t key_high) {
  for (int round = 0; round < 10; ++round, key_low += 0x9E3779B9, key_high += 0xBB67AE85) {
    const std::uint64_t p = c[0] * std::uint64_t{0xD2511F53};
    const std::uint64_t q = c[2] * std::uint64_t{0xCD9E8D57};
    c = {static_cast<std::uint32_t>(q >> 32U) ^ c[1] ^ key_low, static_cast<std::uint32_t>(q),
         static_cast<std::uint32_t>(p >> 32U) ^ c[3] ^ key_high, static_cast<std::uint32_t>(p)};
  }
  return c;
}

TEST(Philox, TheReferenceGivesRandom123sKnownAnswers) {
  EXPECT_EQ(philox({0, 0, 0, 0}, 0, 0), (Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox({~0U, ~0U, ~0U, ~0U}, ~0U, ~0U), (Block{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0xa4093822, 0x299f31d0),
            (Block{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Philox, BothFormsMatchTheReferenceAcrossACarryInTheCounter) {
  constexpr std::uint64_t kFirst = (std::uint64_t{3} << 34U) - 20;
  constexpr std::uint32_t kStream = 0x80000007;
  constexpr std::size_t kCount = 128;
  std::vector<std::vector<std::uint64_t>> columns{
      {}, std::vector<std::uint64_t>(kCount, 0xa4093822), std::vector<std::uint64_t>(kCount, 0x299f31d0)};
  std::vector<std::uint64_t> expected;
  for (std::uint64_t i = kFirst; i < kFirst + kCount; ++i) {
    columns[0].push_back(i);
    const Block counter{static_cast<std::uint32_t>(i / 4), static_cast<std::uint32_t>(i >> 34U), kStream, 0};
    expected.push_back(philox(counter, 0xa4093822, 0x299f31d0)[i % 4]);
  }

  const std::vector<DType> inputs{DType::I64, DType::U32, DType::U32};
  for (const Target& target : cpu::runnable_targets()) {
    testing::Jit jit(target);
    std::vector<std::size_t> functions;
    for (const int lanes : {1, 8}) {
      functions.push_back(jit.add(inputs, lanes, [](std::span<const Val> x) {
        return loop::philox_at({x[1], x[2], kStream}, x[0]);
      }));
    }
    for (const int lanes : {4, 16, 32}) {
      functions.push_back(jit.add(inputs, lanes, [&](std::span<const Val> x) {
        const auto first = [](Val value) { return shuffle(value, value, {0}); };
        return loop::philox_run({first(x[1]), first(x[2]), kStream}, first(x[0]), lanes);
      }));
    }
    for (const std::size_t function : functions) {
      EXPECT_EQ(jit.run(function, columns), expected) << target.name << ", function " << function;
    }
  }
}

}  // namespace
}  // namespace frit
