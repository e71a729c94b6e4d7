// The runtime by itself: this program links no part of the compiler, and writes its executables by hand.

#include "runtime/executable.h"

#include <gtest/gtest.h>

#include <numeric>

#include "frit/error.h"
#include "frit/runtime.h"

namespace frit::runtime {
namespace {

using Kind = Location::Kind;

constexpr std::int64_t kLength = 1000;

/// Task i sets out[i] = in[i] * factor.
void scale(void* const* buffers, void* /*scratch*/, std::int64_t begin, std::int64_t end) {
  const auto factor = std::bit_cast<std::int64_t>(buffers[2]);
  for (std::int64_t i = begin; i < end; ++i)
    static_cast<std::int64_t*>(buffers[1])[i] = static_cast<const std::int64_t*>(buffers[0])[i] * factor;
}

/// Reports index 7 on an axis of length 5.
void miss(void* const* buffers, void* /*scratch*/, std::int64_t /*begin*/, std::int64_t /*end*/) {
  static_cast<std::int64_t*>(buffers[0])[0] = 5;
  static_cast<std::int64_t*>(buffers[0])[1] = 7;
}

Program program_of(CpuWork work) {
  Executable executable;
  executable.parameters = {{"x", DType::I64, {kLength}, {1}}};
  executable.results = {{DType::I64, {kLength}}};
  executable.temporary_bytes = kLength * size_of(DType::I64);
  executable.work = std::move(work);
  return Program(std::make_shared<const Executable>(std::move(executable)));
}

/// Doubles x into a temporary, and triples that into the result. Each wave is long enough to be threaded.
Program times_six() {
  constexpr std::int64_t kCycles = 1'000'000;
  CpuWork work;
  work.buffers = {{Kind::Input, 0},     {Kind::Temporary, 0}, {Kind::Number, 2},
                  {Kind::Temporary, 0}, {Kind::Output, 0},    {Kind::Number, 3}};
  work.waves.push_back({{{scale, 0, 0, kLength}}, kCycles});
  work.waves.push_back({{{scale, 3, 0, kLength}}, kCycles});
  return program_of(std::move(work));
}

TEST(Executable, RunsItsWavesInOrder) {
  const Tensor x(DType::I64, {kLength});
  std::iota(x.data<std::int64_t>(), x.data<std::int64_t>() + kLength, 0);
  for (const int threads : {1, 3}) {
    set_num_threads(threads);
    const Tensors results = times_six().run({x});
    for (std::int64_t i = 0; i < kLength; ++i) ASSERT_EQ(results[0].data<std::int64_t>()[i], 6 * i);
  }
}

TEST(Executable, ChecksArgumentsAgainstItsSignature) {
  EXPECT_THROW((void)times_six().run({Tensor(DType::I64, {kLength + 1})}), ShapeError);
  EXPECT_THROW((void)times_six().run({Tensor(DType::F32, {kLength})}), TypeError);
}

TEST(Executable, RaisesWhatAKernelLeavesInItsStatus) {
  CpuWork work;
  work.buffers = {{Kind::Status}};
  work.waves.push_back({{{miss, 0, 0, 1}}});
  EXPECT_THROW((void)program_of(std::move(work)).run({Tensor(DType::I64, {kLength})}), IndexError);
}

}  // namespace
}  // namespace frit::runtime
