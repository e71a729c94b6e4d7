// A GPU's streams, and what frit says when a part of CUDA is missing.

#include <dlfcn.h>

#include "cuda_harness.h"
#include "frit/frit.h"
#include "refusals.h"
#include "runtime/cuda/device.h"
#include "tensors.h"

namespace frit::test {
namespace {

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

TEST_F(CudaDevice, WorkFollowsItsStreams) {
  const OwnStream first(gpu);
  const OwnStream second(gpu);
  const Program twice = compile(doubling(), {.device = gpu});
  const Tensor x = twice.run({copy_to(tensor(DType::I32, {1, 2, 3}), gpu, first.get())}, first.get())[0];
  cuda::order_streams(gpu, first.get(), second.get());
  const Tensor y = twice.run({x}, second.get())[0];
  EXPECT_TRUE(same(copy_to(y, {}, second.get()), tensor(DType::I32, {4, 8, 12})));
}

}  // namespace
}  // namespace frit::test
