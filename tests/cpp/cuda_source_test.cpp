// The CUDA C++ that the loop IR becomes: what NVRTC makes of it, and what it computes.

#include <cstring>

#include "cpu/compile.h"
#include "cpu/target.h"
#include "cuda/compile.h"
#include "cuda/occupancy.h"
#include "cuda/ranges.h"
#include "cuda_harness.h"
#include "driver/cuda_code.h"
#include "refusals.h"
#include "tensors.h"

namespace frit::test {
namespace {

using loop::Builder;
using loop::kAligned;
using loop::kReadOnly;
using loop::kScratch;
using loop::Opcode;
using loop::Val;

constexpr int kIn = loop::kFirstBuffer;
constexpr int kOut = kIn + 1;

int count(const std::string& haystack, const std::string& needle) {
  int found = 0;
  for (std::size_t at = 0; (at = haystack.find(needle, at)) != std::string::npos; ++at) ++found;
  return found;
}

Val unary(Opcode opcode, DType dtype, Val a) {
  return a.builder().emit({opcode, {dtype, a.lanes()}, {a.id(), loop::kNone, loop::kNone}});
}

const std::vector<DType> kDTypes{DType::I8,  DType::I16, DType::I32, DType::I64, DType::U8,
                                 DType::U16, DType::U32, DType::U64, DType::F32, DType::F64};

std::vector<Val> float_ops(Val x, Val y, Val z) {
  Builder& b = x.builder();
  const DType dtype = x.dtype();
  const Val exponent = round_even(min(max(y, -10.0), 10.0) * (dtype == DType::F32 ? 25.0 : 200.0));
  const Val tame = min(max(x, -100.0), 100.0);
  std::vector<Val> results{x / y,
                           sqrt(x),
                           floor(x),
                           ceil(x),
                           trunc(x),
                           round_even(x),
                           fma(x, y, z),
                           x * y + z,
                           scale(min(max(abs(x), 0.25), 4.0), exponent),
                           call(dtype == DType::F32 ? "fmodf" : "fmod", x, y),
                           convert(tame, DType::I8),
                           convert(tame * 1e7, DType::I64),
                           convert(abs(tame) * 4e7, DType::U32),
                           bitcast(-x, dtype == DType::F32 ? DType::U32 : DType::U64)};
  for (const double constant : {0.1, -3.0, -0.0, 1e-40, 1e-310, 3e38, kInf, kNaN})
    results.push_back(select(x < y, b.constant(dtype, constant), z));
  if (dtype == DType::F32) {
    results.push_back(unary(Opcode::HalfToFloat, dtype, unary(Opcode::FloatToHalf, DType::U16, x)));
  }
  return results;
}

std::vector<Val> integer_ops(Val x, Val y, Val z) {
  const DType dtype = x.dtype();
  const int width = 8 * size_of(dtype);
  const Val divisor = select(eq(y, 0) | eq(~y, 0), 7, y);
  const Val least = x.builder().constant(dtype, std::uint64_t{1} << (width - 1));
  std::vector<Val> results{x / divisor,
                           x % divisor,
                           x & y,
                           x | y,
                           x ^ least,
                           ~x,
                           x << (y & (width - 1)),
                           x >> (y & (width - 1)),
                           loop::lookup(DType::F32, {0.5, -1e-40, 3.0, kInf}, x),
                           loop::lookup(DType::I16, {-1, 2}, x)};
  // What stays within 32 bits, what only just does not, and what mixes the two.
  const Val small = convert(convert(x, DType::I16), dtype) % 30000;
  const Val natural = y & 0x7f;
  for (const Val each : {small * natural, small / (natural + 1), natural - (z & 0x7f), -small, small >> 3,
                         natural << (width - 8), natural << (width - 7), small >> (width - 1),
                         (natural | 5) ^ (z & 0x33), min(small, natural), select(small < natural, small, z),
                         small * natural * natural * natural * natural}) {
    results.push_back(each);
  }
  return results;
}

/// Every opcode that computes, on operands of one dtype.
std::vector<Val> all_ops(Val x, Val y, Val z) {
  Builder& b = x.builder();
  const DType dtype = x.dtype();
  std::vector<Val> results = is_float(dtype) ? float_ops(x, y, z) : integer_ops(x, y, z);
  const Val sum = b.variable(x);
  b.loop(b.index(0), convert(any(x < z), DType::I64) + 2, 1,
         [&](Val i) { b.when(i > 0, [&] { b.assign(sum, b.read(sum) + y); }); });
  for (const Val each :
       {x + y, x - y, x * y, -x, abs(x), min(x, y), max(x, y), b.read(sum), shuffle(x, y, {3, 0}),
        b.lane_index(dtype, 2), convert(x, DType::F32), convert(x, DType::F64), convert(x < y, dtype)}) {
    results.push_back(each);
  }
  for (const Val mask : {x <= y, eq(x, y), ne(x, z), ~(x < y) ^ (y < z)})
    results.push_back(convert(mask, DType::U8));
  if (!is_float(dtype)) {
    for (const DType other : {DType::I8, DType::U32, DType::I64}) results.push_back(convert(x, other));
  }
  const Val bytes = bitcast(x, DType::U8);
  results.push_back(shuffle(bytes, bytes, {1, bytes.lanes() - 1}));
  return results;
}

/// Buffer `kIn` has a row of 8-byte cells for each operand, and `kOut` one for each result. Element `i` is
/// the pair of lanes at the start of cells 2i and 2i + 1. Returns the dtype of each result.
std::vector<DType> apply_all_ops(Builder& b, Val element, DType dtype) {
  const auto place = [&](DType of, std::int64_t row) {
    return (element + row * cuda::kBlockThreads) * (16 / size_of(of));
  };
  const auto operand = [&](int row) { return b.load({dtype, 2}, kIn, place(dtype, row), {}, kAligned); };
  std::vector<DType> dtypes;
  for (const Val result : all_ops(operand(0), operand(1), operand(2))) {
    b.store(kOut, place(result.dtype(), std::ssize(dtypes)), splat(result, 2), {}, kAligned);
    dtypes.push_back(result.dtype());
  }
  return dtypes;
}

Tensor zeros(DType dtype, const Shape& shape) {
  Tensor result(dtype, shape);
  std::memset(result.data(), 0, result.size() * size_of(dtype));
  return result;
}

/// Runs one section, and returns what its last buffer then holds.
Tensor launch(const cuda::Source& source, const Tensors& buffers) {
  const Device gpu = Device::cuda();
  Tensors copies;
  std::vector<void*> addresses(loop::kFirstBuffer);
  for (const Tensor& buffer : buffers) addresses.push_back(copies.emplace_back(copy_to(buffer, gpu)).data());
  driver::cuda_code({&source}, cuda::find_gpu(gpu))[0]->launch(source.waves, addresses, {}, nullptr);
  return copy_to(copies.back(), {});
}

using CudaKernels = WithGpu;

TEST_F(CudaKernels, ComputeWhatTheCpuDoes) {
  Dice dice(1);
  for (const DType dtype : kDTypes) {
    SCOPED_TRACE(name_of(dtype));
    std::vector<DType> results;
    const loop::Lowered lowered =
        grid_of(1, 2, [&](Builder& b, Val t) { results = apply_all_ops(b, t, dtype); });
    const std::int64_t elements = 3 * cuda::kBlockThreads * 16 / size_of(dtype);
    const Tensor operands = random_tensor(dice, dtype, {elements}, {1}, Contents::Wild);
    const Tensor expected = zeros(DType::U8, {std::ssize(results), cuda::kBlockThreads, 16});
    const Tensor actual = launch(source_of(lowered), {operands, expected});

    Builder b(cuda::target());
    b.loop(b.task_begin(), b.task_end(), 1, [&](Val task) { apply_all_ops(b, task, dtype); });
    const Target host = cpu::find_target("host");
    if (!host.has_half_conversion) GTEST_SKIP() << "the comparison needs a CPU with FMA and half conversion";
    const cpu::Code code(cpu::compile_object(std::vector{b.finish()}, host), 1);
    const std::array<void*, 4> buffers{nullptr, nullptr, operands.data(), expected.data()};
    code.entry(0)(buffers.data(), nullptr, 0, cuda::kBlockThreads);

    for (std::size_t row = 0; row < results.size(); ++row) {
      const auto view = [&](const Tensor& all) {
        return Tensor(all.data<char>() + row * cuda::kBlockThreads * 16, results[row],
                      {cuda::kBlockThreads, 2}, {16 / size_of(results[row]), 1});
      };
      EXPECT_TRUE(same(view(actual), view(expected))) << "result " << row;
    }
  }
}

TEST_F(CudaKernels, TouchOnlyTheLanesThatAreOn) {
  for (const loop::Type type :
       {loop::Type{DType::U8, 16}, {DType::U16, 6}, {DType::F32, 8}, {DType::I64, 3}}) {
    SCOPED_TRACE(to_string(type));
    const std::int64_t size = 5 * type.lanes + 1;
    const loop::Lowered lowered = grid_of(1, 2, [&](Builder& b, Val thread) {
      const Val at = thread * type.lanes;
      const Val each = b.lane_index(DType::I64, type.lanes) + at;
      const Val whole = b.load(type, kIn, at, splat(thread < 5, type.lanes), kAligned | kReadOnly);
      const Val ragged = b.load(type, kIn, at, each < size, kAligned);
      const Val reversed = b.load(type, kIn, size - 1 - each, each < size);
      b.store(kOut, at, whole + ragged + reversed, each < size, kAligned);
    });
    std::vector<Scalar> input;
    std::vector<Scalar> expected;
    for (std::int64_t i = 0; i < size; ++i) {
      input.emplace_back(i + 1);
      expected.emplace_back((i < size - 1 ? i + 1 : 0) + size + 1);
    }
    EXPECT_TRUE(same(launch(source_of(lowered), {tensor(type.dtype, input), zeros(type.dtype, {size})}),
                     tensor(type.dtype, expected)));
  }
}

TEST_F(CudaKernels, ShareValuesThroughShufflesAndAllOfTheSharedMemory) {
  loop::Lowered lowered = grid_of(2, 1, [](Builder& b, Val id) {
    const Val own = convert(b.thread(), DType::I64);
    const std::int64_t last = cuda::kMaxSharedBytes / 8 - 1;
    const Val is_odd = b.exchange(ne(id & 1, 0), 1);
    b.store(kScratch, last - own,
            b.exchange(id << 32, 2) + convert(b.exchange(convert(is_odd, DType::I8), 4), DType::I64));
    b.barrier();
    b.store(kIn, id, b.load({DType::I64, 1}, kScratch, last - (own ^ 128)));
  });
  lowered.scratch_bytes = cuda::kMaxSharedBytes;
  std::vector<Scalar> expected;
  expected.reserve(2 * cuda::kBlockThreads);
  for (std::int64_t id = 0; id < 2 * cuda::kBlockThreads; ++id)
    expected.emplace_back(((id ^ 130) << 32) + (~id & 1));
  EXPECT_TRUE(same(launch(source_of(lowered), {zeros(DType::I64, {2 * cuda::kBlockThreads})}),
                   tensor(DType::I64, expected)));
}

TEST(CudaSource, NarrowsOnlyTheIndicesThatFit) {
  const loop::Lowered lowered = grid_of(1, 1, [](Builder& b, Val id) { b.store(kIn, id * 4 + 3, id); });
  const loop::Function& function = lowered.functions[0];
  const loop::InstId offset = function.insts.back().args[0];
  constexpr std::int64_t kMostTasks = (std::int64_t{1} << 31) / (4 * cuda::kBlockThreads);
  const std::optional<cuda::Range> range = cuda::small_ranges(function, kMostTasks)[offset];
  ASSERT_TRUE(range);
  EXPECT_EQ(range->low, 3);
  EXPECT_EQ(range->high, INT32_MAX);
  EXPECT_FALSE(cuda::small_ranges(function, kMostTasks + 1)[offset]);
}

TEST(CudaSource, EqualSectionsShareTheirCode) {
  const loop::Lowered one = grid_of(3, 1, [](Builder& b, Val id) { b.store(kIn, id, id); });
  const loop::Lowered other = grid_of(5, 1, [](Builder& b, Val id) { b.store(kIn, id, -id); });
  const cuda::Source source = cuda::write_source(
      std::vector{cuda::SectionCode(one), cuda::SectionCode(other), cuda::SectionCode(one)});
  EXPECT_EQ(count(source.text, "void section"), 2);
  ASSERT_EQ(source.waves.size(), 1);
  EXPECT_EQ(source.waves[0].blocks.value, 11);
  EXPECT_EQ(source.parameters.size(), 9);
}

using CudaPtx = WithNvrtc;

TEST_F(CudaPtx, EveryOpCompiles) {
  const loop::Lowered lowered = grid_of(1, 2, [](Builder& b, Val thread) {
    for (const DType dtype : {DType::I8, DType::U64, DType::F32, DType::F64}) apply_all_ops(b, thread, dtype);
    const Val x = b.load({DType::F32, 1}, kIn, thread);
    b.store(kOut, thread,
            b.exchange(call("sinf", x), 1) + convert(b.exchange(convert(x, DType::F64), 2), DType::F32));
  });
  EXPECT_TRUE(cuda::compile_image(source_of(lowered).text, 80).starts_with("\177ELF"));
}

TEST_F(CudaPtx, ArithmeticIsExactAndAlignedAccessesAreWide) {
  const loop::Lowered lowered = grid_of(1 << 24, 2, [](Builder& b, Val thread) {
    const Val mask = splat(thread < 4000000000.0, 8);
    const Val x = unary(Opcode::HalfToFloat, DType::F32,
                        b.load({DType::U16, 8}, kIn, thread * 8, mask, kAligned | kReadOnly));
    b.store(kOut, thread * 8, sqrt(x * x + 1.5) / x, mask, kAligned);
  });
  const auto [ptx, log, cubin] = cuda::inspect(source_of(lowered).text, 90);
  EXPECT_EQ(count(ptx, "ld.global"), 1);
  EXPECT_EQ(count(ptx, "ld.global.nc.v4"), 1);
  EXPECT_EQ(count(ptx, "st.global"), 2);
  EXPECT_EQ(count(ptx, "st.global.v4"), 2);
  for (const char* exact : {"mul.rn.f32", "add.rn.f32", "sqrt.rn.f32", "div.rn.f32"})
    EXPECT_EQ(count(ptx, exact), 8) << exact;
  for (const char* unwanted : {"fma.", ".ftz", ".approx", ".local"})
    EXPECT_EQ(count(ptx, unwanted), 0) << unwanted;
  EXPECT_EQ(count(log, " 0 bytes spill stores"), 1) << log;
}

/// The bounds that a kernel ends up with, if it carries so many accumulators through a loop.
std::string bounds_with_accumulators(int number) {
  const loop::Lowered lowered = grid_of(1, 2, [&](Builder& b, Val id) {
    const Val sums = b.variable(b.load({DType::F32, number}, kIn, id * number));
    b.loop(b.index(0), convert(b.load({DType::I32, 1}, kIn, id), DType::I64), 1, [&](Val i) {
      const Val step = b.load({DType::F32, 1}, kIn, i);
      b.assign(sums, fma(b.read(sums), step, step));
    });
    b.store(kOut, id * number, b.read(sums));
  });
  const std::string source = source_of(lowered).text;
  EXPECT_EQ(count(source, "__launch_bounds__(256, 2)"), 1);
  const cuda::Inspection code = cuda::inspect(source, 90);
  EXPECT_EQ(count(code.log, " 0 bytes spill stores"), 1) << code.log;
  return code.ptx.substr(code.ptx.find(".minnctapersm"), std::strlen(".minnctapersm 1"));
}

TEST_F(CudaPtx, AKernelIsHeldToTwoBlocksUnlessItWouldSpill) {
  EXPECT_EQ(bounds_with_accumulators(96), ".minnctapersm 2");
  EXPECT_EQ(bounds_with_accumulators(160), ".minnctapersm 1");
}

TEST(CudaSource, OnlyTheWavesThatSpillGetMoreRegisters) {
  const auto waves = [](int first, int second, int third) {
    return cuda::bounded_name("wave1", first) + "(); " + cuda::bounded_name("wave10", second) + "(); " +
           cuda::bounded_name("wave2", third) + "();";
  };
  const std::string log =
      "Compiling entry function 'wave10'\n 0 bytes spill stores\n In a callee: 20 bytes spill stores\n"
      "Compiling entry function 'wave1'\n 32 bytes stack frame, 0 bytes spill stores\n"
      "Compiling entry function 'wave2'\n 8 bytes spill stores\n";
  std::string source = waves(3, 3, 2);
  EXPECT_TRUE(cuda::loosen_where_spilled(source, log));
  EXPECT_EQ(source, waves(3, 2, 1));
  EXPECT_TRUE(cuda::loosen_where_spilled(source, log));
  EXPECT_FALSE(cuda::loosen_where_spilled(source, log));
  EXPECT_EQ(source, waves(3, 1, 1));
}

TEST_F(CudaPtx, TheMostParametersFitEveryDriver) {
  for (const std::size_t buffers : {cuda::kMaxDirectBuffers, cuda::kMaxDirectBuffers + 1}) {
    const loop::Lowered lowered = grid_of(1, buffers - loop::kFirstBuffer, [&](Builder& b, Val id) {
      b.store(static_cast<int>(buffers) - 1, id, id);
    });
    const std::string ptx = cuda::inspect(source_of(lowered).text, 80).ptx;
    EXPECT_EQ(count(ptx, buffers == cuda::kMaxDirectBuffers ? "param_0[4096]" : "param_0[16]"), 1);
  }
}

TEST_F(CudaPtx, AGpuThatIsNewerThanNvrtcGetsPtx) {
  const std::string source = source_of(grid_of(1, 1, [](Builder& b, Val id) { b.store(kIn, id, id); })).text;
  EXPECT_EQ(count(cuda::compile_image(source, 990), ".entry wave0"), 1);
  EXPECT_REFUSED(ValueError, cuda::inspect(source, 990), "cannot compile for sm_990");
  EXPECT_REFUSED(InternalError, cuda::compile_image("nonsense;", 80), "frit.cu(1)");
}

}  // namespace
}  // namespace frit::test
