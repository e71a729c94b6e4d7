#include "driver/cuda_code.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <vector>

#include "cuda/prelude.h"
#include "cuda/spelling.h"
#include "runtime/cuda/capture.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/module.h"
#include "support/arith.h"
#include "support/check.h"
#include "support/format.h"

namespace frit::driver {
namespace {

/// Each thread moves one word. The extents and strides travel in the places of buffers, so that a new view
/// seldom needs new code.
constexpr const char* kKernel = R"(
extern "C" __global__ void __launch_bounds__({0}) assign(const __grid_constant__ Arguments<{1}> arguments) {{
  const i64 word = (arguments.first_block + blockIdx.x) * {0} + threadIdx.x;
  if (word >= bit_cast<i64>(arguments.buffers[2])) return;
  {2} rest = word;
  i64 to = 0, from = 0;
#pragma unroll
  for (int axis = 3; axis < {1}; axis += 3) {{
    const {2} extent = bit_cast<i64>(arguments.buffers[axis]);
    const i64 index = axis + 3 < {1} ? rest % extent : rest;
    rest /= extent;
    to += index * bit_cast<i64>(arguments.buffers[axis + 1]);
    from += index * bit_cast<i64>(arguments.buffers[axis + 2]);
  }}
  write_global<{3}>(arguments.buffers[0], to, read_global<{3}>(arguments.buffers[1], from));
}}
)";

/// Strides are in bytes.
struct Axis {
  std::int64_t extent;
  std::int64_t to;
  std::int64_t from;
};

/// As few axes as possible, from the destination's fastest on. The first is a run of bytes in both views.
std::vector<Axis> merged_axes(const Tensor& to, const Tensor& from) {
  const std::int64_t bytes = size_of(to.dtype());
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < to.shape().size(); ++i) {
    if (to.shape()[i] > 1)
      axes.push_back({to.shape()[i], to.strides()[i] * bytes, from.strides()[i] * bytes});
  }
  std::ranges::sort(axes, {}, [](const Axis& axis) { return std::abs(axis.to); });
  std::vector<Axis> merged{{bytes, 1, 1}};
  for (const Axis& axis : axes) {
    Axis& last = merged.back();
    if (axis.to == last.extent * last.to && axis.from == last.extent * last.from) {
      last.extent *= axis.extent;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

/// The bytes of the widest word that is aligned everywhere.
int word_for(const Tensor& to, const Tensor& from, const std::vector<Axis>& axes) {
  std::uint64_t offsets = cuda::address_of(to.data()) | cuda::address_of(from.data()) | axes[0].extent;
  for (std::size_t i = 1; i < axes.size(); ++i) offsets |= axes[i].to | axes[i].from;
  return 1 << std::countr_zero(offsets | cuda::kWidestAccess);
}

}  // namespace

void assign_on_gpu(const Tensor& to, const Tensor& from, Stream stream) {
  check(to.device() == from.device() && to.dtype() == from.dtype() && to.shape() == from.shape(),
        "the two sides of an assignment differ");
  if (to.size() == 0) return;
  std::vector<Axis> axes = merged_axes(to, from);
  if (axes.size() == 1) return cuda::copy(to.device(), to.data(), from.data(), axes[0].extent, stream);

  const int word = word_for(to, from, axes);
  axes[0] = {axes[0].extent / word, word, word};
  const std::int64_t count = to.size() * size_of(to.dtype()) / word;
  std::vector<void*> arguments{to.data(), from.data(), cuda::pointer_to(count)};
  for (const Axis& axis : axes) {
    if (axis.extent == 1) continue;
    for (const std::int64_t number : {axis.extent, axis.to, axis.from})
      arguments.push_back(cuda::pointer_to(number));
  }

  const cuda::Gpu& gpu = cuda::find_gpu(to.device());
  const cuda::CaptureScope scope(gpu.device, stream);
  const cuda::Source source{
      .text = std::string(cuda::kPrelude) + text(kKernel, cuda::kBlockThreads, arguments.size(),
                                                 count <= UINT32_MAX ? "u32" : "u64", cuda::word_type(word)),
      .waves = {{.name = "assign", .blocks = ceil_div(count, cuda::kBlockThreads)}},
      .parameters = {}};
  cuda_code({&source}, gpu)[0]->launch(source.waves, arguments, {}, stream);
}

}  // namespace frit::driver
