// The Ascend simulator is the only check of a kernel's values, so it must notice each kind of mistake.

#include <sys/resource.h>

#include <cfenv>
#include <csignal>
#include <numeric>
#include <set>

#include "ascend_harness.h"
#include "refusals.h"
#include "runtime/ascend/libraries.h"
#include "tensors.h"

namespace frit::test {
namespace {

class AscendSimulator : public WithNpu {
 protected:
  void SetUp() override {
    if (!is_simulated()) GTEST_SKIP() << "needs the simulator";
    WithNpu::SetUp();
  }

  void expect_fault(const std::string& body, const std::string& words, int blocks = 1) const {
    EXPECT_REFUSED(DeviceError, result_of(kernel_of(body, blocks), eight, 8), words);
  }

  /// Loads the kernel as if the compiler had described it otherwise.
  [[nodiscard]] ascend::Binary load_changed(const std::function<void(ascend::Image&)>& change,
                                            const std::string& mode = "aiv") const {
    ascend::Image image = ascend::compile_image(kernel_of("", 1, "f32", "f32", mode), "Ascend910B1");
    change(image);
    return {ascend::find_npu(npu), "k", image};
  }

  const Tensor eight = tensor(DType::F32, {1, 2, 3, 4, 5, 6, 7, 8});
};

TEST_F(AscendSimulator, TheHostCannotTouchDeviceMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(*Tensor(DType::F32, {1}, npu).data<volatile float>() = 1, ::testing::KilledBySignal(SIGSEGV),
              "");
}

TEST_F(AscendSimulator, NothingStartsAsZeros) {
  const Tensor poison = tensor(DType::F32, {kNaN, kNaN});
  EXPECT_TRUE(same(result_of(kernel_of(""), eight, 2), poison));
  for (const std::string fresh :
       {"%a = tensor.empty() : tensor<2xf32>\n",
        "%u = memref.alloc() : memref<2xf32>  %a = bufferization.to_tensor %u restrict : memref<2xf32>\n"}) {
    const Tensor y = copy_to(tensor(DType::F32, {0, 0}), npu);
    launch(kernel_of(fresh + store("a", "%c0", 2)), y, y);
    EXPECT_TRUE(same(copy_to(y, {}), poison));
  }
}

TEST_F(AscendSimulator, AnAccessPastAnAllocationIsAFault) {
  expect_fault(load("a", "%x", "%c1", 8) + store("a", "%c0", 8),
               "line 3: a read out of bounds: 32 bytes at offset 4 of array 0's allocation of 32 bytes");
  expect_fault(load("a", "%x", "%c0", 8) + store("a", "%c1", 8), "line 4: a write out of bounds");
  expect_fault("%at = arith.constant -1 : index\n" + load("a", "%x", "%at", 2), "at offset -4");
  expect_fault(
      "%c8 = arith.constant 8 : index  %v = memref.load %x[%c8] : memref<?xf32>\n"
      "memref.store %v, %y[%c0] : memref<?xf32>",
      "overrun an axis of 8");
}

TEST_F(AscendSimulator, ACopyPastABufferIsAFault) {
  const auto copy = [](int read, int written) {
    return text(
        R"(%n = arith.constant {0} : index  %m = arith.constant {1} : index
        %u = memref.alloc() : memref<4xf32>
        %g = memref.reinterpret_cast %x to offset: [0], sizes: [%n], strides: [1] : memref<?xf32> to {2}
        %v = memref.subview %u[0] [%m] [1] : memref<4xf32> to {2}
        memref.copy %g, %v : {2} to {2})",
        read, written, "memref<?xf32, strided<[1]>>");
  };
  expect_fault(copy(5, 5), "5 elements from 0 in steps of 1 overrun an axis of 4");
  expect_fault(copy(3, 2), "a copy of 3 elements into 2");
  expect_fault(copy(-1, -1), "-1 elements");
}

TEST_F(AscendSimulator, BlocksThatShareAnElementRace) {
  expect_fault(load("a", "%x", "%block", 2) + store("a", "%c0", 2), "a race", 2);
  expect_fault("%at = arith.subi %c1, %block : index\n" + load("a", "%x", "%c0", 1) +
                   load("b", "%y", "%at", 1) + store("a", "%block", 1),
               "a race", 2);
}

TEST_F(AscendSimulator, BlocksRunInAVaryingOrder) {
  // A scalar store is not watched for races, so the last block's number stays.
  const ascend::Source source = kernel_of("memref.store %bx, %y[%c0] : memref<?xi32>", 16, "f32", "i32");
  std::set<std::int32_t> last;
  for (int i = 0; i < 20; ++i) last.insert(*result_of(source, eight, 1, DType::I32).data<std::int32_t>());
  EXPECT_GT(last.size(), 3);
}

TEST_F(AscendSimulator, AWrongLaunchIsRefused) {
  const Tensor x = copy_to(eight, npu);
  const std::vector<void*> arrays{x.data(), x.data()};
  const auto launch_and_wait = [&](const ascend::Binary& binary, const std::vector<void*>& pointers) {
    binary.launch(1, pointers, nullptr, nullptr);
    synchronize(npu);
  };
  const ascend::Binary right = load_changed([](ascend::Image& /*image*/) {});
  launch_and_wait(right, arrays);
  EXPECT_REFUSED(DeviceError, launch_and_wait(right, {x.data()}), "takes 56 bytes of arguments, not 48");
  EXPECT_REFUSED(DeviceError, launch_and_wait(right, {x.data(), eight.data()}),
                 "not allocated on this device");
  EXPECT_REFUSED(DeviceError, launch_and_wait(right, {x.data(), x.data<char>() + 2}), "not aligned");
  EXPECT_REFUSED(DeviceError, load_changed([](auto& image) { image.is_vector_only = false; }), "magic");
  EXPECT_REFUSED(DeviceError, launch_and_wait(load_changed([](auto& /*image*/) {}, "mix"), arrays),
                 "workspace");
}

TEST_F(AscendSimulator, EachFieldOfTheArgumentsIsChecked) {
  const ascend::ContextScope scope(ascend::find_npu(npu));
  const std::string elf = ascend::compile_image(kernel_of(""), "Ascend910B1").elf;
  const ascend::api::DeviceBinary binary{
      .magic = ascend::api::kVectorMagic, .data = elf.data(), .length = elf.size()};
  ascend::api::BinaryHandle handle = nullptr;
  FRIT_CANN_CALL(rtDevBinaryRegister, &binary, &handle);
  FRIT_CANN_CALL(rtFunctionRegister, handle, &binary, "fields", "k", 0);
  std::uint64_t control = 0;
  std::uint32_t length = 0;
  FRIT_CANN_CALL(rtGetC2cCtrlAddr, &control, &length);
  const auto launch_with = [&](std::array<std::uint64_t, 7> words) {
    FRIT_CANN_CALL(rtKernelLaunch, &binary, 2, words.data(), sizeof words, nullptr, nullptr);
  };
  constexpr std::uint64_t kOneHigh = std::uint64_t{1} << 32;
  EXPECT_REFUSED(DeviceError, launch_with({0, 0, 0, 0, 0, kOneHigh + 2, 1}), "control address");
  EXPECT_REFUSED(DeviceError, launch_with({control, 8, 0, 0, 0, kOneHigh + 2, 1}), "takes no lock");
  EXPECT_REFUSED(DeviceError, launch_with({control, 0, 0, 0, 0, kOneHigh + 3, 1}), "has the grid (3, 1, 1)");
  launch_with({control, 0, 0, 0, 0, kOneHigh + 2, 1});
  FRIT_CANN_CALL(rtDevBinaryUnRegister, handle);
  EXPECT_REFUSED(DeviceError, synchronize(npu), "unregistered while it was queued");
}

TEST_F(AscendSimulator, QueuedWorkWaitsUntilItIsWaitedFor) {
  const Tensor y = copy_to(tensor(DType::F32, {0, 0, 0, 0}), npu);
  launch(doubling_kernel(1), copy_to(eight, npu), y);
  float first = -1;
  const ascend::ContextScope scope(ascend::find_npu(npu));
  FRIT_CANN_CALL(aclrtMemcpy, &first, 4, y.data(), 4, ascend::api::kDeviceToHost);
  EXPECT_EQ(first, 0);
  EXPECT_EQ(*copy_to(y, {}).data<float>(), 2);
}

TEST_F(AscendSimulator, InvalidMlirIsQuoted) {
  expect_fault("%a = arith.addf %block, %block : f32",
               "line 3: use of value '%block' expects different type");
  expect_fault("%a = arith.constant 1.0 : f64", "there is no f64");
}

TEST_F(AscendSimulator, ALongLoopKeepsWhatItYieldsAndFreesTheRest) {
  const auto peak_kilobytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  // Each trip swaps its two tiles through new buffers, 2 GB of them in all.
  const ascend::Source source = kernel_of(R"(
    %trips = arith.constant 60001 : index  %one = arith.constant 1.0 : f32
    %e = tensor.empty() : tensor<4096xf32>
    %ones = linalg.fill ins(%one : f32) outs(%e : tensor<4096xf32>) -> tensor<4096xf32>
    %a, %b = scf.for %i = %c0 to %trips step %c1 iter_args(%p = %ones, %q = %ones)
        -> (tensor<4096xf32>, tensor<4096xf32>) {
      %next = arith.addf %ones, %p : tensor<4096xf32>
      scf.yield %q, %next : tensor<4096xf32>, tensor<4096xf32>
    }
    )" + store("b", "%c0", 4096));
  const auto binary = binary_of(source);
  const std::int64_t before = peak_kilobytes();
  EXPECT_EQ(result_of(source, eight, 4096).data<float>()[4095], 30002);
  EXPECT_LT(peak_kilobytes() - before, 200'000);
}

TEST_F(AscendSimulator, SixteenBitOpsEachRoundToNearestWhateverTheHostsMode) {
  constexpr int kCount = 1 << 16;
  for (const auto& [dtype, type] : {std::pair(DType::F16, "f16"), std::pair(DType::BF16, "bf16")}) {
    const Tensor x(dtype, {kCount});
    std::iota(x.data<std::uint16_t>(), x.data<std::uint16_t>() + kCount, 0);
    Graph graph;
    const Value a = graph.input("x", dtype, {kCount});
    graph.output(maximum((a * a + a) / (a + a + a), a * a));
    const Tensor expected = interpret(graph, {x})[0];
    const std::string formula = text(
        "%b = arith.mulf %a, %a : {0}  %c = arith.addf %b, %a : {0}  %d = arith.addf %a, %a : {0}\n"
        "%e = arith.addf %d, %a : {0}  %f = arith.divf %c, %e : {0}  %g = arith.maximumf %f, %b : {0}\n",
        text("tensor<{}x{}>", kCount, type));
    const ascend::Source source = kernel_of(
        load("a", "%x", "%c0", kCount, type) + formula + store("g", "%c0", kCount, type), 1, type, type);
    // A kernel is compiled again, with optimisation, once it has run for long.
    for (int round = 0; round < 200; ++round) {
      std::fesetround(FE_UPWARD);
      const Tensor y = result_of(source, x, kCount, dtype);
      std::fesetround(FE_TONEAREST);
      EXPECT_TRUE(round % 199 != 0 || same(y, expected)) << type << " in round " << round;
    }
  }
}

TEST_F(AscendSimulator, AnIntegerDivisionNeverTraps) {
  const ascend::Source source =
      kernel_of(load("a", "%x", "%c0", 3, "i32") + load("b", "%x", "%c1", 3, "i32") +
                    "%q = arith.divsi %a, %b : tensor<3xi32>\n" + store("q", "%c0", 3, "i32"),
                1, "i32", "i32");
  EXPECT_EQ(
      result_of(source, tensor(DType::I32, {7, 0, INT32_MIN, -1}), 3, DType::I32).data<std::int32_t>()[1], 0);
}

class AscendVendor : public WithNpu {
 protected:
  void SetUp() override {
    const char* const package = std::getenv("FRIT_SIM_VENDOR");
    if (package == nullptr || *package == 0) GTEST_SKIP() << "needs scripts/with-ascend-sim --vendor";
    WithNpu::SetUp();
  }
};

TEST_F(AscendVendor, ATileThatIsTooLargeIsRefused) {
  EXPECT_REFUSED(InternalError,
                 binary_of(kernel_of(load("a", "%x", "%c0", 1 << 20) + store("a", "%c0", 1 << 20))),
                 "ub overflow");
}

TEST_F(AscendVendor, ARoutineThatTheLibraryLacksIsNamed) {
  ascend::Source source = kernel_of(R"(
    %g = memref.reinterpret_cast %x to offset: [0], sizes: [16, 16], strides: [16, 1] : memref<?xi32> to !M
    %o = memref.reinterpret_cast %y to offset: [0], sizes: [16, 16], strides: [16, 1] : memref<?xi32> to !M
    %u = memref.alloc() : !M  memref.copy %g, %u : !M to !M
    %a = bufferization.to_tensor %u restrict writable : !M
    %zero = arith.constant 0 : i32  %e = tensor.empty() : !T
    %z = linalg.fill ins(%zero : i32) outs(%e : !T) -> !T
    %p = linalg.matmul ins(%a, %a : !T, !T) outs(%z : !T) -> !T
    bufferization.materialize_in_destination %p in writable %o : (!T, !M) -> ())",
                                    1, "i32", "i32", "mix");
  source.text.insert(0, "!M = memref<16x16xi32>  !T = tensor<16x16xi32>\n");
  EXPECT_REFUSED(InternalError, binary_of(source), "the device's library has no mma_tile_int32_t_to_int32_t");
}

TEST_F(AscendVendor, TileOpsThatAreLeftAreQuoted) {
  ascend::Source source = doubling_kernel(1);
  source.text.replace(source.text.find("global_kernel"), 6, "common");
  EXPECT_REFUSED(InternalError, binary_of(source), "left tile ops");
}

TEST_F(AscendVendor, TheCompilersRewritesShowInTheResults) {
  // -0 + 0 is 0, but the compiler drops the addition.
  const ascend::Source kernel =
      kernel_of(load("a", "%x", "%c0", 4) +
                "%zero = arith.constant 0.0 : f32  %e = tensor.empty() : tensor<4xf32>\n"
                "%z = linalg.fill ins(%zero : f32) outs(%e : tensor<4xf32>) -> tensor<4xf32>\n"
                "%b = arith.addf %a, %z : tensor<4xf32>\n" +
                store("b", "%c0", 4));
  const Tensor x = tensor(DType::F32, {-0.0, 1, 2, 3});
  EXPECT_TRUE(same(result_of(kernel, x, 4), x));
}

TEST_F(AscendVendor, CubeAndVectorCoresReuseTheirWorkspaceInALoop) {
  // Each of two blocks takes six 16x16 matrices a, and stores twice |a| |a|.
  ascend::Source kernel = kernel_of(R"(%c12 = arith.constant 12 : index  %c256 = arith.constant 256 : index
    scf.for %i = %block to %c12 step %blocks {
      %at = arith.muli %i, %c256 : index  %zero = arith.constant 0.0 : f32
      %from = memref.reinterpret_cast %x to offset: [%at], sizes: [16, 16], strides: [16, 1]
          : memref<?xf32> to !G
      %to = memref.reinterpret_cast %y to offset: [%at], sizes: [16, 16], strides: [16, 1]
          : memref<?xf32> to !G
      %u = memref.alloc() : !M  memref.copy %from, %u : !G to !M
      %a = bufferization.to_tensor %u restrict writable : !M
      %size = math.absf %a : !T  %e = tensor.empty() : !T
      %zeros = linalg.fill ins(%zero : f32) outs(%e : !T) -> !T
      %product = linalg.matmul ins(%size, %size : !T, !T) outs(%zeros : !T) -> !T
      %sum = arith.addf %product, %product : !T
      bufferization.materialize_in_destination %sum in writable %to : (!T, !G) -> ()
    })",
                                    2, "f32", "f32", "mix");
  kernel.text.insert(0,
                     "!G = memref<16x16xf32, strided<[16, 1], offset: ?>>  !M = memref<16x16xf32>  "
                     "!T = tensor<16x16xf32>\n");
  constexpr int kCount = 12 * 256;
  const auto a = [](int i) { return i * i % 23 - 11; };
  std::vector<Scalar> x, expected;
  for (int i = 0; i < kCount; ++i) {
    int sum = 0;
    for (int k = 0; k < 16; ++k) sum += std::abs(a(i / 16 * 16 + k) * a(i / 256 * 256 + k * 16 + i % 16));
    x.emplace_back(a(i));
    expected.emplace_back(2 * sum);
  }
  EXPECT_TRUE(same(result_of(kernel, tensor(DType::F32, x), kCount), tensor(DType::F32, expected)));
}

}  // namespace
}  // namespace frit::test
