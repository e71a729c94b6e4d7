// Memory, copies, threads and forks, on each kind of accelerator.

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "ascend_harness.h"
#include "cuda_harness.h"
#include "refusals.h"
#include "runtime/accelerator.h"
#include "tensors.h"

namespace frit::test {
namespace {

class Accelerator : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { skip_for_lack(device.is_cuda() ? lack_of_cuda() : lack_of_ascend()); }

  [[nodiscard]] int count() const { return runtime::accelerator_for(device).count(); }
  static Device numbered(int index) { return Device(text("{}:{}", GetParam(), index)); }

  const Device device{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Kinds, Accelerator, ::testing::Values("cuda", "ascend"),
                         [](const auto& instance) { return instance.param; });

TEST_P(Accelerator, OneThatIsNotThereIsRefused) {
  EXPECT_REFUSED(DeviceError, Tensor(DType::F32, {1}, numbered(count())), "numbered from 0");
}

TEST_P(Accelerator, CopiesKeepEveryViewsElements) {
  Dice dice(2);
  const Device last = numbered(count() - 1);
  for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{5, 7}}) {
    const Tensor x = random_tensor(dice, DType::I16, shape, random_strides(dice, shape), Contents::Wild);
    const Tensor there = copy_to(copy_to(copy_to(x, device), device), last);
    EXPECT_EQ(there.device(), last);
    EXPECT_TRUE(same(copy_to(there, {}), x));
  }
  const Tensor row = copy_to(tensor(DType::I32, {1, 2, 3, 4, 5}), device);
  const Tensor reversed(row.data<std::int32_t>() + 4, DType::I32, {3}, {-2}, {}, device);
  EXPECT_TRUE(same(copy_to(reversed, {}), tensor(DType::I32, {5, 3, 1})));
}

TEST_P(Accelerator, TheSourceOfAnUploadMayChangeAtOnce) {
  const Tensor x = tensor(DType::I32, {1, 2, 3});
  const Tensor there = copy_to(x, device);
  x.data<std::int32_t>()[0] = 9;
  EXPECT_TRUE(same(copy_to(there, {}), tensor(DType::I32, {1, 2, 3})));
}

TEST_P(Accelerator, FreedMemoryIsPooledUntilTheCachesAreCleared) {
  constexpr std::int64_t kBytes = 64 << 20;
  clear_caches();
  const std::int64_t before = cache_info().pooled_bytes;
  static_cast<void>(Tensor(DType::U8, {kBytes}, device));
  synchronize(device);
  EXPECT_GE(cache_info().pooled_bytes, kBytes);
  clear_caches();
  EXPECT_EQ(cache_info().pooled_bytes, before);
}

TEST_P(Accelerator, RunningOutOfMemoryIsSurvived) {
  EXPECT_REFUSED(MemoryError, Tensor(DType::U8, {std::int64_t{1} << 42}, device),
                 to_string(device) + " is out of memory");
  const Tensor x = tensor(DType::I32, {1, 2, 3});
  EXPECT_TRUE(same(copy_to(copy_to(x, device), {}), x));
}

TEST_P(Accelerator, AnyThreadMayRunAProgram) {
  const Program twice = compile(doubling(), {.device = device});
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] {
      const Tensor y = twice.run({copy_to(tensor(DType::I32, {i, 0, -i}), device)})[0];
      EXPECT_TRUE(same(copy_to(y, {}), tensor(DType::I32, {2 * i, 0, -2 * i})));
    });
  }
}

TEST_P(Accelerator, AForkedChildIsToldWhyItCannotGoOn) {
  auto inherited = std::make_unique<Tensor>(DType::F32, Shape{4}, device);
  const pid_t child = fork();
  if (child == 0) {
    inherited.reset();
    clear_caches();
    std::_Exit(refuses<DeviceError>([&] { synchronize(device); }, "a process that was forked after") ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Accelerators, ACopyGoesFromOneKindToAnother) {
  skip_for_lack(lack_of_cuda() + lack_of_ascend());
  if (IsSkipped() || HasFailure()) return;
  const Tensor x = tensor(DType::F64, {1, 2, 3});
  const Tensor there = copy_to(copy_to(copy_to(x, Device::cuda()), Device::ascend()), Device::cuda());
  EXPECT_TRUE(same(copy_to(there, {}), x));
}

}  // namespace
}  // namespace frit::test
