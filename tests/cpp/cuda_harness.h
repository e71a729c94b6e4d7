#pragma once

// What the tests of the CUDA back end share. Those that run kernels need a GPU or scripts/with-cuda-sim.

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "cuda/source.h"
#include "cuda/target.h"
#include "devices.h"
#include "loop/builder.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/libraries.h"

namespace frit::test {

inline std::string lack_of_cuda() { return lack_of(cuda::count_gpus) + lack_of(cuda::nvrtc); }

class WithGpu : public ::testing::Test {
 protected:
  void SetUp() override { skip_for_lack(lack_of_cuda()); }

  const Device gpu = Device::cuda();
};

class WithNvrtc : public ::testing::Test {
 protected:
  void SetUp() override {
    if (is_simulated()) GTEST_SKIP() << "the simulator makes no PTX";
    if (const std::string lack = lack_of(cuda::nvrtc); !lack.empty()) GTEST_SKIP() << lack;
  }
};

/// Takes the number of this thread in the whole grid.
using ThreadBody = std::function<void(loop::Builder&, loop::Val)>;

/// One nest of `blocks` blocks, over `buffers` buffers from `loop::kFirstBuffer` on.
inline loop::Lowered grid_of(std::int64_t blocks, std::size_t buffers, const ThreadBody& body) {
  loop::Builder builder(cuda::target());
  body(builder, builder.task_begin() * cuda::kBlockThreads + convert(builder.thread(), DType::I64));
  return {{builder.finish()}, {{blocks}}, std::vector<kernel::BufferId>(buffers)};
}

inline cuda::Source source_of(const loop::Lowered& lowered) {
  return cuda::write_source(std::vector{cuda::SectionCode(lowered)});
}

}  // namespace frit::test
