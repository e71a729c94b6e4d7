#pragma once

// Runs MLIR that a test has written, on an NPU or under scripts/with-ascend-sim.

#include <string>
#include <vector>

#include "ascend/compile.h"
#include "devices.h"
#include "driver/ascend_code.h"
#include "frit/frit.h"
#include "runtime/executable.h"
#include "support/format.h"

namespace frit::test {

inline std::string lack_of_ascend() { return lack_of(ascend::count_npus) + lack_of(ascend::find_compiler); }

/// A kernel of the arrays %x and %y. `body` may use %block, %blocks, %c0 and %c1, and starts on line 3.
inline ascend::Source kernel_of(const std::string& body, int blocks = 1, const std::string& x = "f32",
                                const std::string& y = "f32", const std::string& mode = "aiv") {
  return {
      "k",
      text("func.func @k(%lock: memref<?xi8>, %work: memref<?xi8>, %x: memref<?x{}>, %y: memref<?x{}>, "
           "%nx: i32, %ny: i32, %nz: i32, %bx: i32, %by: i32, %bz: i32) attributes {{SyncBlockLockArgIdx = "
           "0 : i64, WorkspaceArgIdx = 1 : i64, global_kernel = \"local\", mix_mode = \"{}\"}} {{\n"
           "%block = arith.index_cast %bx : i32 to index  %blocks = arith.index_cast %nx : i32 to index  "
           "%c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index\n{}\nreturn\n}}\n",
           x, y, mode, body),
      blocks};
}

/// One line that reads `count` elements of `array`, from the index `at` on, into the tensor %`name`.
inline std::string load(const std::string& name, const std::string& array, const std::string& at, int count,
                        const std::string& type = "f32") {
  return text(
      "%g{0} = memref.reinterpret_cast {1} to offset: [{2}], sizes: [{3}], strides: [1] : memref<?x{4}> to "
      "{5}  "
      "%u{0} = memref.alloc() : memref<{3}x{4}>  memref.copy %g{0}, %u{0} : {5} to memref<{3}x{4}>  "
      "%{0} = bufferization.to_tensor %u{0} restrict writable : memref<{3}x{4}>\n",
      name, array, at, count, type, text("memref<{}x{}, strided<[1], offset: ?>>", count, type));
}

/// One line that writes the tensor %`name` to %y.
inline std::string store(const std::string& name, const std::string& at, int count,
                         const std::string& type = "f32") {
  return text(
      "%o{0} = memref.reinterpret_cast %y to offset: [{1}], sizes: [{2}], strides: [1] : memref<?x{3}> to "
      "{4}  "
      "bufferization.materialize_in_destination %{0} in writable %o{0} : (tensor<{2}x{3}>, {4}) -> ()\n",
      name, at, count, type, text("memref<{}x{}, strided<[1], offset: ?>>", count, type));
}

/// Each block doubles four floats.
inline ascend::Source doubling_kernel(int blocks) {
  return kernel_of("%c4 = arith.constant 4 : index  %at = arith.muli %block, %c4 : index\n" +
                       load("a", "%x", "%at", 4) + "%b = arith.addf %a, %a : tensor<4xf32>\n" +
                       store("b", "%at", 4),
                   blocks);
}

class WithNpu : public ::testing::Test {
 protected:
  void SetUp() override { skip_for_lack(lack_of_ascend()); }

  [[nodiscard]] std::shared_ptr<const ascend::Binary> binary_of(const ascend::Source& source) const {
    return driver::ascend_code({&source}, npu, ascend::find_npu(npu).chip)[0];
  }

  /// Queues the kernel on arrays that are on the NPU.
  void launch(const ascend::Source& source, const Tensor& x, const Tensor& y, Stream stream = nullptr) const {
    using Kind = runtime::Location::Kind;
    const runtime::AscendWork work{{{binary_of(source), source.blocks, {{{Kind::Input}}, {{Kind::Output}}}}}};
    const runtime::Executable executable{.device = npu};
    run(work,
        {executable, {}, std::vector<const void*>{x.data()}, std::vector{y.data()}, {.stream = stream}});
  }

  /// What the kernel leaves in a new %y, given `x`. Both are on the CPU.
  [[nodiscard]] Tensor result_of(const ascend::Source& source, const Tensor& x, std::int64_t count,
                                 DType dtype = DType::F32) const {
    const Tensor y(dtype, {count}, npu);
    launch(source, copy_to(x, npu), y);
    return copy_to(y, {});
  }

  const Device npu = Device::ascend();
};

}  // namespace frit::test
