#include "loop/builder.h"
#include "cpu/target.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "frit/error.h"
#include "jit_harness.h"

namespace frit::loop {
namespace {

class BuilderTest : public ::testing::Test {
 protected:
  Val input(DType dtype, int lanes = 1) { return b.load({dtype, lanes}, 0, b.index(0)); }
  void output(Val value) { b.store(1, b.index(0), value); }

  Builder b{Target{.has_half_conversion = true}};
};

std::ptrdiff_t count(const Function& function, std::size_t block, Opcode opcode) {
  return std::count_if(function.blocks[block].begin(), function.blocks[block].end(),
                       [&](InstId id) { return function.insts[id].opcode == opcode; });
}

TEST_F(BuilderTest, IntegerIdentitiesFoldAndFloatOnesDoNot) {
  const Val i = input(DType::I32);
  EXPECT_EQ((0 + i * 1).id(), i.id());
  EXPECT_EQ(((i + 5) - 2).id(), (i + 3).id());
  EXPECT_EQ((i * 0).constant(), Scalar(0));
  const Val x = input(DType::F32);
  EXPECT_EQ((x + 0).inst().opcode, Opcode::Add);
  EXPECT_EQ((x * 0).inst().opcode, Opcode::Mul);
  EXPECT_EQ(eq(x, x).inst().opcode, Opcode::Eq);
}

TEST_F(BuilderTest, RoundTripsFold) {
  const Val half = input(DType::U16, 8);
  EXPECT_EQ(bitcast(bitcast(half, DType::F64), DType::U16).id(), half.id());
  EXPECT_EQ(convert(convert(half, DType::I64), DType::U16).id(), half.id());
  EXPECT_NE(convert(convert(half, DType::U8), DType::U16).id(), half.id());
  const Val wide = b.emit({Opcode::HalfToFloat, {DType::F32, 8}, {half.id(), kNone, kNone}});
  EXPECT_EQ(b.emit({Opcode::FloatToHalf, half.type(), {wide.id(), kNone, kNone}}).id(), half.id());
}

TEST_F(BuilderTest, MasksThatAreAllSetOrAllClearDisappear) {
  const Val lane = b.lane_index(DType::I32, 8);
  const auto masked = [&](Val mask) { return b.load({DType::F32, 8}, 0, b.index(0), mask); };
  EXPECT_EQ(masked(lane < 8).inst().args[1], kNone);
  EXPECT_NE(masked(lane < 7).inst().args[1], kNone);
  EXPECT_EQ(masked(lane >= 8).constant(), Scalar(0.0F));
}

TEST_F(BuilderTest, AnOpOnSplatsIsDoneOnce) {
  const Val x = input(DType::F32);
  EXPECT_EQ((splat(x, 8) * 2).id(), splat(x * 2, 8).id());
}

TEST_F(BuilderTest, OnlyReadOnlyLoadsAreShared) {
  const auto load = [&](std::uint8_t flags) {
    return b.load({DType::F32, 4}, 0, b.index(0), {}, flags).id();
  };
  EXPECT_EQ(load(kReadOnly), load(kReadOnly));
  EXPECT_NE(load(0), load(0));
}

TEST_F(BuilderTest, InvariantsLeaveLoopsButNotBranches) {
  const Val x = input(DType::F32);
  b.loop(b.task_begin(), b.task_end(), 1, [&](Val i) {
    output(sqrt(x) + input(DType::F32));
    b.when(i < 3, [&] { output(floor(x)); });
  });
  const Function function = b.finish();
  EXPECT_EQ(count(function, 0, Opcode::Sqrt), 1);
  EXPECT_EQ(count(function, 1, Opcode::Load), 1);
  EXPECT_EQ(count(function, 2, Opcode::Floor), 1);
}

TEST_F(BuilderTest, AValueDoesNotOutliveItsBlock) {
  const Val x = input(DType::F32);
  Val inner;
  b.when(x < 1, [&] { inner = sqrt(x); });
  EXPECT_NE(sqrt(x).id(), inner.id());
  EXPECT_THROW(output(inner), InternalError);
}

TEST_F(BuilderTest, IllTypedInstructionsAreRefused) {
  const Val x = input(DType::F32, 4);
  EXPECT_THROW(x + input(DType::F64, 4), InternalError);
  EXPECT_THROW(x + input(DType::F32, 8), InternalError);
  EXPECT_THROW(x & x, InternalError);
  EXPECT_THROW(x + Val{}, InternalError);
  EXPECT_THROW(b.variable(x) + x, InternalError);
  EXPECT_THROW(shuffle(x, x, {8}), InternalError);
  EXPECT_THROW(input(DType::F16), InternalError);
  EXPECT_THROW(b.when(x < 0, [] {}), InternalError);
}

TEST_F(BuilderTest, WhatNoStoreNeedsIsDroppedAndTheRestPrints) {
  const Val used = b.variable(b.constant(DType::F32, 0, 4));
  const Val unused = b.variable(b.index(0));
  b.loop(b.index(0), b.index(9), 1, [&](Val i) { b.assign(unused, b.read(unused) + i); });
  b.loop(b.index(4), b.index(4), 1, [&](Val i) { output(i); });
  b.loop(b.index(0), b.index(8), 4,
         [&](Val i) { b.assign(used, b.read(used) + b.load({DType::F32, 4}, 0, i, {}, kReadOnly)); });
  b.loop(b.index(2), b.index(4), 4, [&](Val i) { b.store(1, i, b.read(used)); });
  const Function function = b.finish();
  EXPECT_EQ(function.blocks.size(), 2);
  EXPECT_EQ(count(function, 0, Opcode::Variable), 1);
  EXPECT_EQ(count(function, 0, Opcode::Store), 1);
  const std::string printed = to_string(function);
  EXPECT_NE(printed.find("= 0 to 8 step 4 {\n  %"), std::string::npos) << printed;
  EXPECT_NE(printed.find(": float32x4 = load buffer0["), std::string::npos) << printed;
}

TEST(Folding, ConstantsGiveWhatTheMachineGives) {
  using Binary = Val (*)(Val, Val);
  const std::vector<Binary> ops{
      [](Val x, Val y) { return x + y; },
      [](Val x, Val y) { return x - y; },
      [](Val x, Val y) { return x * y; },
      [](Val x, Val y) { return x / ((y & 15) + 1); },
      [](Val x, Val y) { return x % ((y & 15) + 1); },
      [](Val x, Val y) { return (x & y) + (x | 6) * (x ^ y); },
      [](Val x, Val y) { return (x << (y & 7)) + (x >> (y & 7)); },
      [](Val x, Val y) { return min(x, y) - max(abs(x), -y); },
      [](Val x, Val y) { return select(x < y, ~x, select(y <= 1, y, convert(eq(x, y), x.dtype()))); },
  };
  const Target target = cpu::find_target();
  for (const DType dtype : {DType::I8, DType::U16, DType::I64, DType::U64}) {
    std::vector<std::vector<std::uint64_t>> columns(2);
    const std::vector<Scalar> values{0, 1, -1, 7, -100, 1e30, -1e30};
    for (const Scalar x : values) {
      for (const Scalar y : values) {
        columns[0].push_back(x.cast(dtype).bits());
        columns[1].push_back(y.cast(dtype).bits());
      }
    }
    testing::Jit jit(target);
    for (const Binary op : ops)
      jit.add({dtype, dtype}, 1, [&](std::span<const Val> x) { return op(x[0], x[1]); });
    Builder b(target);
    for (std::size_t k = 0; k < ops.size(); ++k) {
      const std::vector<std::uint64_t> results = jit.run(k, columns);
      for (std::size_t i = 0; i < results.size(); ++i) {
        const auto operand = [&](int which) {
          return b.constant(dtype, Scalar::from_bits(dtype, columns[which][i]));
        };
        EXPECT_EQ(ops[k](operand(0), operand(1)).constant(), Scalar::from_bits(dtype, results[i]))
            << k << " " << i;
      }
    }
  }
}

}  // namespace
}  // namespace frit::loop
