// What the simulator's interpreter of the vendor's final IR catches. ascend_sim_test.cpp runs it on real
// kernels.

#include <gtest/gtest.h>

#include <cmath>

#include "sim/ascend/fault.h"
#include "sim/ascend/final/module.h"

namespace frit::test {
namespace {

/// Builds one entry function in MLIR's generic form, on an array %x of floats.
class Listing {
 public:
  explicit Listing(const char* core = "AIV") : core_(core) {}

  std::string op(const std::string& rest) {
    std::string name = text("%{}", count_++);
    body_ += text("{} = {}\n", name, rest);
    return name;
  }

  std::string number(int value) {
    return op(text(R"("arith.constant"() <{{value = {} : i64}}> : () -> i64)", value));
  }

  std::string buffer(int address, int floats) {
    return op(text(R"("hivm.hir.pointer_cast"({}) : (i64) -> memref<{}xf32, #hivm.address_space<ub>>)",
                   number(address), floats));
  }

  std::string slice(const std::string& of, int offset, int size) {
    return op(text(
        R"("memref.reinterpret_cast"({}) <{{static_offsets = array<i64: {}>, static_sizes = array<i64: {}>, )"
        "static_strides = array<i64: 1>}}> : (memref<?xf32>) -> memref<?xf32>",
        of, offset, size));
  }

  void call(const char* routine, const std::vector<std::string>& arguments) {
    body_ += text("\"func.call\"({}) <{{callee = @{}}}> : () -> ()\n", join(arguments, ", "), routine);
  }

  void load(const std::string& to, int count) {
    call("load_gm_to_ubuf_1d_float", {slice("%x", 0, count), to, number(0), number(0), number(0)});
  }

  void store(const std::string& from) { call("store_ubuf_to_gm_1d_float", {from, "%x", number(0)}); }

  void flag(const char* verb) {
    body_ += text("\"hivm.hir.sync_block_{}\"() <{{static_flag_id = 3 : i64}}> : () -> ()\n", verb);
  }

  [[nodiscard]] std::string function() const {
    return text(
        "\"func.func\"() ({{\n^bb0(%f: i64, %x: memref<?xf32>, %nx: i32, %ny: i32, %nz: i32):\n{}"
        "\"func.return\"() : () -> ()\n}}) {{hacc.entry, hivm.func_core_type = #hivm.func_core_type<{}>}}\n",
        body_, core_);
  }

 private:
  const char* core_;
  std::string body_;
  int count_ = 0;
};

class FinalIr : public ::testing::Test {
 protected:
  /// The fault's message, or nothing.
  std::string run(const std::string& module) {
    const std::span<std::byte> arrays[] = {std::as_writable_bytes(std::span(x))};
    try {
      sim::npu::final_ir::Module(module).run_block(arrays, 0, 1);
    } catch (const sim::npu::Fault& fault) {
      return fault.message;
    }
    return "";
  }

  void expect_fault(const std::string& module, const char* words) {
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, run(module));
  }

  std::vector<float> x = {-1, 2, -3, 4, -5, 6, -7, 8};
  Listing k;
};

TEST_F(FinalIr, MemoryStartsAsPoisonAndALoadPadsItsLastBlock) {
  x.resize(9);
  const std::string tile = k.buffer(64, 9);
  k.load(tile, 3);
  k.store(tile);
  ASSERT_EQ(run(k.function()), "");
  EXPECT_EQ(std::vector(x.begin(), x.end() - 1), (std::vector<float>{-1, 2, -3, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(std::isnan(x[8]));
}

TEST_F(FinalIr, ScratchThatOverlapsALiveBufferSpoilsIt) {
  for (const int scratch : {32, 64}) {
    Listing listing;
    const std::string tile = listing.buffer(32, 8);
    listing.load(tile, 8);
    listing.call("vabs_1d_float", {tile, listing.buffer(0, 8), listing.buffer(scratch, 8)});
    listing.store(tile);
    x[1] = 2;
    ASSERT_EQ(run(listing.function()), "");
    EXPECT_EQ(std::isnan(x[1]), scratch == 32);
  }
}

TEST_F(FinalIr, ARoutineMayNotLeaveItsBuffer) {
  x.resize(9);
  k.load(k.buffer(0, 8), 9);
  expect_fault(k.function(), "in a buffer of 32 bytes is out of bounds");
}

TEST_F(FinalIr, AStoreMayNotLeaveItsArray) {
  k.store(k.buffer(0, 9));
  expect_fault(k.function(), "in @store_ubuf_to_gm_1d_float: a view of 32-bit elements with sizes [9]");
}

TEST_F(FinalIr, ABufferMustFitItsMemory) {
  k.buffer(192 * 1024 - 32, 9);
  expect_fault(k.function(), "ub cannot hold a buffer of 64 bytes");
}

TEST_F(FinalIr, AScalarLoopThatGivesOtherResultsIsRefused) {
  const std::string unaligned = k.slice(k.buffer(0, 8), 1, 4);
  k.call("vadd_1d_float", {unaligned, unaligned, unaligned});
  ASSERT_EQ(run(k.function()), "");
  k.call("vsqrt_1d_float", {unaligned, unaligned});
  expect_fault(k.function(), "in @vsqrt_1d_float: unaligned rows go to a scalar loop");
}

TEST_F(FinalIr, WhatHasNoStandInIsNamed) {
  k.call("vrec_1d_float", {});
  expect_fault(k.function(), "no stand-in for the library routine vrec_1d_float");
  Listing other;
  other.op(R"("math.erf"(%x) : (f32) -> f32)");
  expect_fault(other.function(), R"(no stand-in for the op in: %0 = "math.erf")");
}

TEST_F(FinalIr, EachWaitNeedsASetOfItsOwn) {
  Listing cube("AIC");
  cube.flag("wait");
  cube.flag("set");
  k.flag("set");
  k.flag("wait");
  ASSERT_EQ(run(cube.function() + k.function()), "");
  k.flag("wait");
  expect_fault(cube.function() + k.function(), "deadlock");
}

}  // namespace
}  // namespace frit::test
