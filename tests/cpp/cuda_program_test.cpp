// Whole programs on a GPU: what lies between the generated code and the caller.

#include "cuda_harness.h"
#include "driver/cuda_code.h"
#include "frit/frit.h"
#include "refusals.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/matmul.h"
#include "tensors.h"

namespace frit::test {
namespace {

class CudaProgram : public WithGpu {
 protected:
  Tensor whole_numbers(DType dtype, const Shape& shape) {
    return random_tensor(dice_, dtype, shape, dense_strides(shape), Contents::Whole);
  }

  /// A dense tensor on the GPU that starts `shift` elements past an aligned address.
  [[nodiscard]] Tensor shifted(const Tensor& x, std::int64_t shift) const {
    std::vector<Scalar> values(shift, Scalar(0));
    for (const Scalar value : elements(x)) values.push_back(value);
    const auto memory = std::make_shared<Tensor>(copy_to(tensor(x.dtype(), values), gpu));
    return {memory->data<char>() + shift * size_of(x.dtype()), x.dtype(), x.shape(), {}, memory, gpu};
  }

  [[nodiscard]] ::testing::AssertionResult agrees(const Program& program, const Tensors& inputs,
                                                  const Tensors& expected, std::int64_t shift = 0) const {
    Tensors there;
    for (const Tensor& input : inputs) there.push_back(shifted(input, shift));
    const Tensors results = program.run(there);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (auto verdict = same(copy_to(results[i], {}), expected[i]); !verdict) return verdict << " in " << i;
    }
    return ::testing::AssertionSuccess();
  }

 private:
  Dice dice_{3};
};

TEST_F(CudaProgram, MisalignedBuffersGetTheirOwnCodeOnce) {
  Graph graph;
  const Value x = graph.input("x", DType::F32, {1 << 16});
  graph.output(x * x);
  const Tensors inputs{whole_numbers(DType::F32, x.shape())};
  const Tensors expected = compile(graph).run(inputs);
  const Program program = compile(graph, {.device = gpu});
  const std::int64_t compiles = cache_info().compiles;
  EXPECT_TRUE(agrees(program, inputs, expected));
  EXPECT_EQ(cache_info().compiles, compiles);
  for (const int shift : {1, 2, 0}) EXPECT_TRUE(agrees(program, inputs, expected, shift));
  EXPECT_EQ(cache_info().compiles, compiles + 1);

  for (const int shift : {0, 1}) {
    const Tensor input = shifted(inputs[0], shift);
    const Tensor output = shifted(inputs[0], 3);
    program.run_unchecked(std::array<const void*, 1>{input.data()}, std::array{output.data()});
    EXPECT_TRUE(same(copy_to(output, {}), expected[0]));
  }
}

TEST_F(CudaProgram, CodeIsCachedAndOutlivesTheCache) {
  Graph graph;
  graph.output(-graph.input("x", DType::I16, {77}));
  const CacheInfo before = cache_info();
  static_cast<void>(compile(graph, {.device = gpu}));
  const Program program = compile(graph, {.device = gpu});
  EXPECT_EQ(cache_info().compiles, before.compiles + 1);
  EXPECT_EQ(cache_info().hits, before.hits + 1);
  clear_caches();
  const Tensors inputs{whole_numbers(DType::I16, {77})};
  EXPECT_TRUE(agrees(program, inputs, compile(graph).run(inputs)));
  EXPECT_REFUSED(Error, program.run(inputs), "cuda:0");
}

TEST_F(CudaProgram, PackedSectionsShareALaunch) {
  Graph graph;
  Tensors inputs;
  for (const std::int64_t size : {3000, 70, 3000, 70, 3000}) {
    const Value x = graph.input("x" + std::to_string(inputs.size()), DType::I32, {size});
    inputs.push_back(whole_numbers(DType::I32, {size}));
    graph.output(size == 70 ? sum(x) : x * x);
  }
  const Program program = compile(graph, {.device = gpu});
  EXPECT_EQ(program.num_launches(), 1);
  EXPECT_TRUE(agrees(program, inputs, compile(graph).run(inputs)));
}

TEST_F(CudaProgram, BuffersBeyondTheParameterSpaceGoThroughMemory) {
  const loop::Lowered lowered = grid_of(1, 1, [](loop::Builder& b, loop::Val id) {
    b.store(loop::kFirstBuffer, b.index(0), b.index(7), eq(id, 0));
  });
  const std::int64_t copies = cuda::kMaxDirectBuffers / 3 + 1;
  const cuda::Source source = cuda::write_source(std::vector(copies, cuda::SectionCode(lowered)));
  ASSERT_GT(source.parameters.size(), cuda::kMaxDirectBuffers);
  const Tensor result(DType::I64, {copies}, gpu);
  std::vector<void*> buffers;
  buffers.reserve(source.parameters.size());
  for (const cuda::BufferParameter& each : source.parameters)
    buffers.push_back(result.data<std::int64_t>() + each.section);
  const auto table = cuda::allocate(gpu, cuda::Module::table_bytes(buffers.size()), nullptr);
  driver::cuda_code({&source}, cuda::find_gpu(gpu))[0]->launch(source.waves, buffers, {}, nullptr,
                                                               table.get());
  EXPECT_TRUE(same(copy_to(result, {}), tensor(DType::I64, std::vector<Scalar>(copies, 7))));
}

TEST_F(CudaProgram, ABadIndexIsReportedByTheNextSynchronisationOnly) {
  Graph graph;
  const Value table = graph.input("x", DType::F32, {3});
  graph.output(take_along_axis(table, graph.input("i", DType::I64, {2}), 0));
  const Program program = compile(graph, {.device = gpu});
  const Tensor x = copy_to(tensor(DType::F32, {1, 2, 3}), gpu);
  const Tensors bad{x, copy_to(tensor(DType::I64, {0, 5}), gpu)};
  static_cast<void>(program.run(bad));
  EXPECT_REFUSED(IndexError, synchronize(gpu), "index 5 is out of bounds for an axis of size 3");
  EXPECT_REFUSED(IndexError, copy_to(program.run(bad)[0], {}), "index 5");
  const Tensor good = program.run({x, copy_to(tensor(DType::I64, {-1, 0}), gpu)})[0];
  EXPECT_TRUE(same(copy_to(good, {}), tensor(DType::F32, {3, 1})));
}

TEST_F(CudaProgram, ARunWaitsOnlyForItsChecksAndCanUseTheCallersMemory) {
  Graph graph;
  const Value x = graph.input("x", DType::F32, {3});
  const Value taken = take_along_axis(x, graph.input("i", DType::I64, {2}), 0);
  graph.output(-(taken * taken));
  const Program program = compile(graph, {.fusion = Fusion::None, .device = gpu});
  const Tensor table = copy_to(tensor(DType::F32, {1, 2, 3}), gpu);
  const Tensor result = copy_to(tensor(DType::F32, {0, 0}), gpu);
  ASSERT_GT(program.scratch_bytes(), 0);
  const auto scratch = cuda::allocate(gpu, program.scratch_bytes(), nullptr);
  const auto run = [&](std::int64_t index) {
    const Tensor indices = copy_to(tensor(DType::I64, {0, index}), gpu);
    program.run_unchecked(std::array<const void*, 2>{table.data(), indices.data()}, std::array{result.data()},
                          {.scratch = scratch.get(), .awaits_checks = true});
  };
  run(2);
  if (is_simulated()) {
    // The simulator runs only what is waited for, and nothing orders this stream after the run's.
    const Tensor early = copy_to(result, {}, cuda::find_gpu(gpu).side_stream);
    EXPECT_TRUE(same(early, tensor(DType::F32, {0, 0})));
  }
  EXPECT_TRUE(same(copy_to(result, {}), tensor(DType::F32, {-1, -9})));
  EXPECT_REFUSED(IndexError, run(5), "index 5");
  EXPECT_NO_THROW(synchronize(gpu));
}

TEST_F(CudaProgram, CublasTakesEveryLayout) {
  if (cuda::blas() == nullptr) GTEST_SKIP() << "cuBLASLt is not installed";
  const std::array<std::array<DType, 2>, 5> types{{{DType::F16, DType::F16},
                                                   {DType::BF16, DType::F32},
                                                   {DType::F32, DType::F32},
                                                   {DType::F64, DType::F64},
                                                   {DType::F16, DType::F32}}};
  constexpr std::int64_t kBatch = 2, kM = 3, kN = 5, kK = 7, kLeading = 8, kSize = 200;
  for (int layout = 0; layout < 16; ++layout) {
    const auto [in, out] = types[layout % types.size()];
    const auto matrix = [&](int which, DType dtype) -> runtime::LibraryMatmul::Matrix {
      const bool by_rows = (layout >> which & 1) != 0;
      const bool is_shared = which == 1 && layout >= 8;
      return {which,
              dtype,
              layout % 3 * which,
              by_rows ? kLeading : 1,
              by_rows ? 1 : kLeading,
              is_shared ? 0 : 64};
    };
    const runtime::LibraryMatmul call{matrix(0, in), matrix(1, in), matrix(2, out), kBatch, kM, kN, kK};
    const auto view = [](const Tensor& memory, const auto& m, std::int64_t rows, std::int64_t columns) {
      return Tensor(memory.data<char>() + m.offset * size_of(m.dtype), m.dtype, {kBatch, rows, columns},
                    {m.batch_stride, m.row_stride, m.column_stride});
    };
    const Tensors host{whole_numbers(in, {kSize}), whole_numbers(in, {kSize})};
    const Tensors operands{view(host[0], call.a, kM, kK), view(host[1], call.b, kK, kN)};
    Graph graph;
    const Value a = graph.input("a", in, operands[0].shape(), operands[0].strides());
    graph.output(matmul(a, graph.input("b", in, operands[1].shape(), operands[1].strides()), out));

    const Tensors there{shifted(host[0], layout % 2), copy_to(host[1], gpu), Tensor(out, {kSize}, gpu)};
    const auto prepared = cuda::Matmul::prepare(cuda::find_gpu(gpu), call);
    ASSERT_NE(prepared, nullptr);
    const std::array buffers{there[0].data(), there[1].data(), there[2].data()};
    const auto workspace = cuda::allocate(gpu, prepared->workspace_bytes(), nullptr);
    ASSERT_TRUE(prepared->run(buffers, workspace.get(), nullptr));
    const Tensor result = copy_to(there[2], {});
    EXPECT_TRUE(same(view(result, call.c, kM, kN), interpret(graph, operands)[0], {.absolute = 1e-30}))
        << "layout " << layout;
  }
}

}  // namespace
}  // namespace frit::test
