// Compiling, loading and launching Ascend kernels, and what frit says when a part of CANN is missing.

#include <sys/stat.h>
#include <sys/wait.h>

#include <chrono>
#include <filesystem>

#include "ascend_harness.h"
#include "frit/frit.h"
#include "refusals.h"
#include "runtime/ascend/libraries.h"
#include "support/interrupt.h"
#include "support/subprocess.h"
#include "tensors.h"

namespace frit::test {
namespace {

/// Sets an environment variable while it lives.
class Setting {
 public:
  Setting(const char* name, const std::string& value) : name_(name) {
    if (const char* const old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ~Setting() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

TEST(AscendAbsence, AMissingCannComesWithTheWayToGetIt) {
  if (lack_of(ascend::cann).empty()) GTEST_SKIP() << "there is a CANN";
  EXPECT_REFUSED(DeviceError, Tensor(DType::F32, {1}, Device::ascend()), "CANN is missing (libascendcl.so");
  EXPECT_REFUSED(DeviceError, synchronize(Device::ascend()), "source the toolkit's set_env.sh");
  EXPECT_EQ(ascend::chip_name(Device::ascend()), std::nullopt);
}

TEST(AscendAbsence, AMachineWithNoNpuIsNamed) {
  if (!is_simulated()) GTEST_SKIP() << "needs the simulator";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Setting none("FRIT_SIM_DEVICES", "0");
  const auto attempt = [] {
    static_cast<void>(ascend::chip_name(Device::ascend()));
    std::fputs(lack_of(ascend::count_npus).c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(attempt(), ::testing::ExitedWithCode(0), "CANN finds no NPU");
}

/// Runs a shell script in place of the vendor's compiler, with temporary files in a folder of the test's own.
class AscendCompiler : public ::testing::Test {
 protected:
  void install(const std::string& script, const std::string& name = "bishengir-compile") const {
    tools.write(name, "#!/bin/sh\n" + script);
    chmod((tools.path() + '/' + name).c_str(), S_IRWXU);
  }

  static ascend::Image compile() { return ascend::compile_image(doubling_kernel(1), "Ascend910B1"); }

  void TearDown() override { EXPECT_TRUE(std::filesystem::is_empty(scratch.path())); }

  const TemporaryFolder tools;
  const TemporaryFolder scratch;
  const Setting temporaries{"TMPDIR", scratch.path()};
  const Setting chosen{"FRIT_ASCEND_COMPILER", ""};
  const Setting cann{"ASCEND_HOME_PATH", ""};
  const Setting path{"PATH", tools.path()};
};

TEST_F(AscendCompiler, AMissingOneComesWithTheWayToGetIt) {
  EXPECT_REFUSED(DeviceError, compile(), "pip install 'frit[ascend]'");
  const Setting wrong("FRIT_ASCEND_COMPILER", tools.path());
  EXPECT_REFUSED(DeviceError, compile(), "which is not a program");
}

TEST_F(AscendCompiler, CannsComesBeforeThatOnThePath) {
  std::filesystem::create_directory(tools.path() + "/bin");
  install("");
  install("", "bin/bishengir-compile");
  EXPECT_EQ(ascend::find_compiler(), tools.path() + "/bishengir-compile");
  const Setting home("ASCEND_HOME_PATH", tools.path());
  EXPECT_EQ(ascend::find_compiler(), tools.path() + "/bin/bishengir-compile");
}

TEST_F(AscendCompiler, TheKeyChangesWithEitherProgramAndTheChip) {
  install("");
  const std::string first = ascend::compiler_for("Ascend910B1");
  EXPECT_EQ(ascend::compiler_for("Ascend910B1"), first);
  EXPECT_NE(ascend::compiler_for("Ascend910B4"), first);
  install("", "hivmc");
  const std::string second = ascend::compiler_for("Ascend910B1");
  EXPECT_NE(second, first);
  install("# another release");
  EXPECT_NE(ascend::compiler_for("Ascend910B1"), second);
}

TEST_F(AscendCompiler, TheLaunchIsReadFromItsOutput) {
  install(R"(/bin/mkdir temps; printf binary > kernel.o; echo '
  func.func @k_infer_workspace_shape_function() -> index {
    %c8192 = arith.constant 8192 : index
    return %c8192 : index
  }
  func.func @k_infer_task_type_function() -> i8 {
    %c32_i8 = arith.constant 32 : i8
    return %c32_i8 : i8
  }' > temps/module.hivm.opt.mlir)");
  const ascend::Image image = ascend::Image::from_bytes(compile().to_bytes());
  EXPECT_EQ(image.elf, "binary");
  EXPECT_EQ(image.workspace_bytes, 8192);
  EXPECT_FALSE(image.is_vector_only);
}

TEST_F(AscendCompiler, EachFailureIsExplained) {
  install("echo 'ub overflow' >&2; exit 3");
  EXPECT_REFUSED(InternalError, compile(), "refuses the kernel k (exit status 3):\nub overflow");
  install("kill -KILL $$");
  EXPECT_REFUSED(InternalError, compile(), "(signal 9)");
  install("exit 0");
  EXPECT_REFUSED(InternalError, compile(), "it wrote no binary");
  const Setting nowhere("TMPDIR", tools.path() + "/nowhere");
  EXPECT_REFUSED(DeviceError, compile(), "nowhere");
}

TEST_F(AscendCompiler, AnInterruptEndsIt) {
  install("/bin/sleep 60");
  static constexpr InterruptHook kHook{[] { return true; }, [] { throw LimitError("interrupted"); }};
  const auto start = std::chrono::steady_clock::now();
  set_interrupt_hook(&kHook);
  EXPECT_REFUSED(LimitError, compile(), "interrupted");
  set_interrupt_hook(nullptr);
  EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(30));
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST_F(AscendCompiler, TheRealOneSaysWhatItLacks) {
  const std::string package = std::getenv("FRIT_SIM_VENDOR") != nullptr ? std::getenv("FRIT_SIM_VENDOR") : "";
  if (package.empty()) GTEST_SKIP() << "needs scripts/with-ascend-sim --vendor";
  const Setting real("FRIT_ASCEND_COMPILER", package + "/ascendnpuir/bin/bishengir-compile");
  EXPECT_REFUSED(DeviceError, compile(), "needs hivmc, which comes with CANN");
  EXPECT_REFUSED(DeviceError, ascend::compile_image(doubling_kernel(1), "Ascend1"), "does not know the chip");
  const ascend::Source large = kernel_of(load("a", "%x", "%c0", 1 << 20) + store("a", "%c0", 1 << 20));
  EXPECT_REFUSED(InternalError, ascend::compile_image(large, "Ascend910B1"), "ub overflow");
}

using AscendLaunch = WithNpu;

TEST_F(AscendLaunch, EveryBlockRuns) {
  const Tensor x = tensor(DType::F32, {1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_TRUE(same(result_of(doubling_kernel(2), x, 8), tensor(DType::F32, {2, 4, 6, 8, 10, 12, 14, 16})));
}

TEST_F(AscendLaunch, ACompiledGraphRunsForAnotherChipOfTheFamily) {
  Graph graph;
  const Value x = graph.input("x", DType::F32, {4});
  graph.output(x - max(x));
  const CompileOptions options{.target = "Ascend910B3", .device = npu};
  const Tensor input = copy_to(tensor(DType::F32, {1, 7, 3, 4}), npu);
  EXPECT_EQ(explain(graph, options).target, "Ascend910B3");
  EXPECT_TRUE(
      same(copy_to(compile(graph, options).run({input})[0], {}), tensor(DType::F32, {-6, 0, -4, -3})));
  EXPECT_THROW((void)explain(graph, {.target = "Ascend310P1", .device = npu}), ValueError);
}

TEST_F(AscendLaunch, AKernelOfBothKindsOfCoreGetsItsWorkspace) {
  const ascend::Source source = kernel_of(R"(
    %c256 = arith.constant 256 : index  %at = arith.muli %block, %c256 : index
    %zero = arith.constant 0.0 : f32
    %g = memref.reinterpret_cast %x to offset: [%at], sizes: [16, 16], strides: [16, 1]
        : memref<?xf32> to memref<16x16xf32, strided<[16, 1], offset: ?>>
    %o = memref.reinterpret_cast %y to offset: [%at], sizes: [16, 16], strides: [16, 1]
        : memref<?xf32> to memref<16x16xf32, strided<[16, 1], offset: ?>>
    %u = memref.alloc() : memref<16x16xf32>
    memref.copy %g, %u : memref<16x16xf32, strided<[16, 1], offset: ?>> to memref<16x16xf32>
    %a = bufferization.to_tensor %u restrict writable : memref<16x16xf32>
    %e = tensor.empty() : tensor<16x16xf32>
    %z = linalg.fill ins(%zero : f32) outs(%e : tensor<16x16xf32>) -> tensor<16x16xf32>
    %p = linalg.matmul ins(%a, %a : tensor<16x16xf32>, tensor<16x16xf32>) outs(%z : tensor<16x16xf32>)
        -> tensor<16x16xf32>
    %q = arith.mulf %p, %p : tensor<16x16xf32>
    bufferization.materialize_in_destination %q in writable %o
        : (tensor<16x16xf32>, memref<16x16xf32, strided<[16, 1], offset: ?>>) -> ())",
                                          3, "f32", "f32", "mix");
  EXPECT_GT(binary_of(source)->workspace_bytes(3), 0);
  const Tensor x(DType::F32, {768});
  std::fill_n(x.data<float>(), 768, 0.5F);
  const Tensor y = result_of(source, x, 768);
  EXPECT_EQ(std::count(y.data<float>(), y.data<float>() + 768, 16.0F), 768);
}

TEST_F(AscendLaunch, EqualSourcesCompileOnce) {
  clear_caches();
  const ascend::Source source = doubling_kernel(1);
  const std::int64_t before = cache_info().compiles;
  const auto binaries = driver::ascend_code({&source, &source}, npu, ascend::find_npu(npu).chip);
  EXPECT_EQ(binaries[0], binaries[1]);
  EXPECT_EQ(binary_of(source), binaries[0]);
  EXPECT_EQ(cache_info().compiles, before + 1);
}

TEST_F(AscendLaunch, QueuedWorkOutlivesItsCodeAndItsInput) {
  const Tensor y(DType::F32, {4}, npu);
  launch(doubling_kernel(1), copy_to(tensor(DType::F32, {1, 2, 3, 4}), npu), y);
  const Tensor next = copy_to(tensor(DType::F32, {0, 0, 0, 0}), npu);
  launch(doubling_kernel(1), y, next);
  clear_caches();
  EXPECT_TRUE(same(copy_to(next, {}), tensor(DType::F32, {4, 8, 12, 16})));
}

TEST_F(AscendLaunch, FreedMemoryServesOnlyItsOwnStream) {
  Stream own = nullptr;
  const ascend::ContextScope scope(ascend::find_npu(npu));
  FRIT_CANN_CALL(aclrtCreateStream, &own);
  const Tensor y(DType::F32, {4}, npu, own);
  launch(doubling_kernel(1), copy_to(tensor(DType::F32, {1, 2, 3, 4}), npu, own), y, own);
  const Tensor other = copy_to(tensor(DType::F32, {0, 0, 0, 0}), npu);
  EXPECT_TRUE(same(copy_to(y, {}, own), tensor(DType::F32, {2, 4, 6, 8})));
}

TEST_F(AscendLaunch, ACopyMayStartAtAnyElement) {
  const Tensor y(DType::F32, {4}, npu);
  launch(doubling_kernel(1), copy_to(tensor(DType::F32, {1, 2, 3, 4}), npu), y);
  const Tensor tail(y.data<float>() + 1, DType::F32, {3}, {}, {}, npu);
  EXPECT_TRUE(same(copy_to(copy_to(tail, npu), {}), tensor(DType::F32, {4, 6, 8})));
}

TEST_F(AscendLaunch, TheCallersContextIsKept) {
  if (ascend::count_npus() < 2) GTEST_SKIP() << "needs two NPUs";
  const ascend::Npu& other = ascend::find_npu(Device::ascend(1));
  const ascend::ContextScope scope(other);
  EXPECT_TRUE(same(result_of(doubling_kernel(1), tensor(DType::F32, {1, 2, 3, 4}), 4),
                   tensor(DType::F32, {2, 4, 6, 8})));
  ascend::api::Context current = nullptr;
  FRIT_CANN_CALL(aclrtGetCurrentContext, &current);
  EXPECT_EQ(current, other.context);
}

}  // namespace
}  // namespace frit::test
