// A GPU's memory and streams, and what frit says when a part of CUDA is missing.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "cuda_harness.h"
#include "frit/frit.h"
#include "refusals.h"
#include "runtime/cuda/device.h"
#include "tensors.h"

namespace frit::test {
namespace {

Graph doubling() {
  Graph graph;
  const Value x = graph.input("x", DType::I32, {3});
  graph.output(x + x);
  return graph;
}

TEST(CudaAbsence, ExplainNeedsNothing) {
  const Report report = explain(doubling(), {.device = Device::cuda(7)});
  EXPECT_EQ(report.target, "cuda");
  ASSERT_EQ(report.kernels.size(), 1);
  EXPECT_NE(report.kernels[0].source.find("__global__"), std::string::npos);
  EXPECT_REFUSED(ValueError, explain(doubling(), {.target = "avx2", .device = Device::cuda()}),
                 "is for a CPU");
}

TEST(CudaAbsence, AMissingDriverIsNamed) {
  if (lack_of(cuda::driver).empty()) GTEST_SKIP() << "there is a driver";
  EXPECT_REFUSED(DeviceError, Tensor(DType::F32, {1}, Device::cuda()), "driver is missing (libcuda.so.1");
  EXPECT_REFUSED(DeviceError, compile(doubling(), {.device = Device::cuda()}), "driver is missing");
  clear_caches();
  EXPECT_EQ(cache_info().pooled_bytes, 0);
}

TEST(CudaAbsence, AMissingNvrtcComesWithTheWayToGetIt) {
  if (lack_of(cuda::nvrtc).empty()) GTEST_SKIP() << "there is an NVRTC";
  EXPECT_REFUSED(DeviceError, cuda::nvrtc(), "pip install 'frit[cuda]'");
}

/// Expects `words` from a new process, in which the simulator has one setting changed.
void expect_refusal(const char* setting, const char* value, const char* words) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto attempt = [&] {
    setenv(setting, value, 1);
    std::fputs(lack_of([] { return compile(doubling(), {.device = Device::cuda()}); }).c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(attempt(), ::testing::ExitedWithCode(0), words);
}

TEST(CudaAbsence, WhatIsTooOldIsNamed) {
  if (!is_simulated()) GTEST_SKIP() << "needs the simulator";
  expect_refusal("FRIT_SIM_DEVICES", "0", "finds no GPU");
  expect_refusal("FRIT_SIM_DRIVER", "11080", "driver is for CUDA 11; update it");
  expect_refusal("FRIT_SIM_ARCHITECTURE", "75", "compute capability 7.5, and frit needs 8.0");
}

/// A stream such as another library might hand to frit, which does not wait for the default one.
class OwnStream {
 public:
  explicit OwnStream(Device device) : gpu_(cuda::find_gpu(device)) {
    constexpr unsigned kNonBlocking = 1;
    call("cuStreamCreate", &stream_, kNonBlocking);
  }
  ~OwnStream() { call("cuStreamDestroy_v2", stream_); }

  [[nodiscard]] Stream get() const { return stream_; }

 private:
  template <typename... Args>
  void call(const char* name, Args... args) {
    const cuda::ContextScope scope(gpu_);
    void* const function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    EXPECT_EQ(reinterpret_cast<int (*)(Args...)>(function)(args...), 0) << name;
  }

  const cuda::Gpu& gpu_;
  Stream stream_ = nullptr;
};

using CudaDevice = WithGpu;

TEST_F(CudaDevice, AGpuThatIsNotThereIsRefused) {
  EXPECT_REFUSED(DeviceError, Tensor(DType::F32, {1}, Device::cuda(cuda::count_gpus())), "numbered from 0");
}

TEST_F(CudaDevice, CopiesKeepEveryViewsElements) {
  Dice dice(2);
  const Device last = Device::cuda(cuda::count_gpus() - 1);
  for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{5, 7}}) {
    const Tensor x = random_tensor(dice, DType::I16, shape, random_strides(dice, shape), Contents::Wild);
    const Tensor there = copy_to(copy_to(copy_to(x, gpu), gpu), last);
    EXPECT_EQ(there.device(), last);
    EXPECT_TRUE(same(copy_to(there, {}), x));
  }
  const Tensor row = copy_to(tensor(DType::I32, {1, 2, 3, 4, 5}), gpu);
  const Tensor reversed(row.data<std::int32_t>() + 4, DType::I32, {3}, {-2}, {}, gpu);
  EXPECT_TRUE(same(copy_to(reversed, {}), tensor(DType::I32, {5, 3, 1})));
}

TEST_F(CudaDevice, TheSourceOfAnUploadMayChangeAtOnce) {
  const Tensor x = tensor(DType::I32, {1, 2, 3});
  const Tensor there = copy_to(x, gpu);
  x.data<std::int32_t>()[0] = 9;
  EXPECT_TRUE(same(copy_to(there, {}), tensor(DType::I32, {1, 2, 3})));
}

TEST_F(CudaDevice, WorkFollowsItsStreams) {
  const OwnStream first(gpu);
  const OwnStream second(gpu);
  const Program twice = compile(doubling(), {.device = gpu});
  const Tensor x = twice.run({copy_to(tensor(DType::I32, {1, 2, 3}), gpu, first.get())}, first.get())[0];
  cuda::order_streams(gpu, first.get(), second.get());
  const Tensor y = twice.run({x}, second.get())[0];
  EXPECT_TRUE(same(copy_to(y, {}, second.get()), tensor(DType::I32, {4, 8, 12})));
}

TEST_F(CudaDevice, FreedMemoryIsPooledUntilTheCachesAreCleared) {
  constexpr std::int64_t kBytes = 64 << 20;
  clear_caches();
  const std::int64_t before = cache_info().pooled_bytes;
  static_cast<void>(Tensor(DType::U8, {kBytes}, gpu));
  synchronize(gpu);
  EXPECT_GE(cache_info().pooled_bytes, kBytes);
  clear_caches();
  EXPECT_EQ(cache_info().pooled_bytes, before);
}

TEST_F(CudaDevice, RunningOutOfMemoryIsSurvived) {
  EXPECT_REFUSED(MemoryError, Tensor(DType::U8, {std::int64_t{1} << 42}, gpu), "cuda:0 is out of memory");
  const Tensor x = tensor(DType::I32, {1, 2, 3});
  EXPECT_TRUE(same(copy_to(copy_to(x, gpu), {}), x));
}

TEST_F(CudaDevice, AnyThreadMayRunAProgram) {
  const Program twice = compile(doubling(), {.device = gpu});
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] {
      const Tensor y = twice.run({copy_to(tensor(DType::I32, {i, 0, -i}), gpu)})[0];
      EXPECT_TRUE(same(copy_to(y, {}), tensor(DType::I32, {2 * i, 0, -2 * i})));
    });
  }
}

TEST_F(CudaDevice, AForkedChildIsToldWhyItCannotGoOn) {
  auto inherited = std::make_unique<Tensor>(DType::F32, Shape{4}, gpu);
  const pid_t child = fork();
  if (child == 0) {
    inherited.reset();
    clear_caches();
    std::_Exit(refuses<DeviceError>([&] { synchronize(gpu); }, "forked after CUDA started") ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace frit::test
