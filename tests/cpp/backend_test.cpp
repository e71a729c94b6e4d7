#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <numeric>
#include <thread>

#include "cpu/target.h"
#include "frit/error.h"
#include "guarded_memory.h"
#include "jit_harness.h"

namespace frit {
namespace {

using loop::Builder;
using loop::Function;
using loop::Val;
using test::GuardedMemory;
using Column = std::vector<std::uint64_t>;

Function build(const Target& target, const std::function<void(Builder&)>& body) {
  Builder builder(target);
  body(builder);
  return builder.finish();
}

/// Verifies and loads the functions.
std::unique_ptr<cpu::Code> load(const std::vector<Function>& functions, const Target& target) {
  EXPECT_FALSE(cpu::llvm_source(functions, target).empty());
  return std::make_unique<cpu::Code>(cpu::compile_object(functions, target), functions.size());
}

/// Copies the lanes from `first` up to `last` of buffer 0 to buffer 1, and all that it loaded to buffer 2.
void masked_copy(Builder& b, loop::Type type, bool scattered, Val first, Val last) {
  const Val lane = b.lane_index(DType::I32, type.lanes);
  const Val mask = (lane >= convert(first, DType::I32)) & (lane < convert(last, DType::I32));
  const Val offset = scattered ? lane : b.index(0);
  const Val value = b.load(type, 0, offset, mask);
  b.store(1, offset, value, mask);
  b.store(2, b.index(0), value);
}

/// The lanes that are off lie in an unreadable page: those in front if there are any, else those behind.
void check_masked_copy(runtime::EntryPoint entry, loop::Type type, int first, int last) {
  const std::ptrdiff_t size = size_of(type.dtype);
  const GuardedMemory source(1);
  const GuardedMemory copy(1);
  const auto place = [&](const GuardedMemory& page) {
    return first > 0 ? page.begin() - first * size : page.end() - last * size;
  };
  std::iota(place(source) + first * size, place(source) + last * size, 1);
  std::vector<std::uint8_t> loaded(type.lanes * size, 0xff);
  std::vector<std::uint8_t> expected(loaded.size());
  std::iota(expected.begin() + first * size, expected.begin() + last * size, 1);

  const std::array<void*, 3> buffers{place(source), place(copy), loaded.data()};
  entry(buffers.data(), nullptr, first, last);
  EXPECT_EQ(loaded, expected) << "lanes " << first << " to " << last;
  EXPECT_TRUE(std::equal(source.begin(), source.end(), copy.begin())) << "lanes " << first << " to " << last;
}

TEST(Backend, MaskedAccessesTouchOnlyTheirLanes) {
  const std::vector<loop::Type> types{{DType::U8, 1},   {DType::U8, 8},  {DType::U8, 128}, {DType::U16, 2},
                                      {DType::U16, 16}, {DType::F32, 2}, {DType::F32, 8},  {DType::I32, 24},
                                      {DType::F64, 1},  {DType::I64, 16}};
  for (const Target& target : cpu::runnable_targets()) {
    for (const loop::Type type : types) {
      SCOPED_TRACE(target.name + " " + to_string(type));
      const int lanes = type.lanes;
      const std::vector<std::pair<int, int>> fixed{
          {0, lanes - 1}, {0, std::min(lanes, 3)}, {lanes / 2, lanes}};
      std::vector<Function> functions;
      for (const bool scattered : {false, true}) {
        functions.push_back(build(target, [&](Builder& b) {
          masked_copy(b, type, scattered && lanes <= 24, b.task_begin(), b.task_end());
        }));
      }
      for (const auto& range : fixed) {
        functions.push_back(build(target, [&](Builder& b) {
          masked_copy(b, type, false, b.index(range.first), b.index(range.second));
        }));
      }
      const auto code = load(functions, target);
      for (int cut = 0; cut <= lanes; ++cut) {
        for (const std::size_t function : {0, 1}) {
          check_masked_copy(code->entry(function), type, 0, cut);
          check_masked_copy(code->entry(function), type, cut, lanes);
        }
      }
      for (std::size_t i = 0; i < fixed.size(); ++i)
        check_masked_copy(code->entry(2 + i), type, fixed[i].first, fixed[i].second);
    }
  }
}

TEST(Backend, VariablesCarryValuesThroughLoopsAndBranches) {
  const Target target = cpu::find_target();
  const auto code =
      load({build(target,
                  [](Builder& b) {
                    const Val total = b.variable(b.index(100));
                    b.loop(b.task_begin(), b.task_end(), 1, [&](Val i) {
                      const Val odd = b.variable(b.index(0));
                      b.loop(b.index(3), i, 2, [&](Val j) {
                        b.when(ne(j, 5), [&] { b.assign(odd, b.read(odd) + j); });
                        b.when(eq(j, 5), [&] { b.assign(total, b.read(total) + 1); }, loop::kUnlikely);
                      });
                      b.store(0, i * 2 + 1, b.read(odd));
                    });
                    b.store(0, b.index(0), b.read(total));
                  })},
           target);
  std::array<std::int64_t, 18> out{};
  void* const buffer = out.data();
  code->entry(0)(&buffer, nullptr, 2, 9);
  EXPECT_EQ(out, (std::array<std::int64_t, 18>{103, 0, 0, 0, 0, 0, 0, 0, 0, 3, 0, 3, 0, 3, 0, 3, 0, 10}));
}

TEST(Backend, OffsetsMayMixTheCountersOfSeveralLoops) {
  const Target target = cpu::find_target();
  const auto code = load({build(target,
                                [](Builder& b) {
                                  const Val stride = b.task_end();
                                  b.loop(b.task_begin(), b.task_end(), 1, [&](Val i) {
                                    b.loop(b.index(0), b.index(3), 1, [&](Val j) {
                                      b.store(0, ((i + 1) << 2) - j - 2, convert(i * 10 + j, DType::I16));
                                      b.when(eq(j, 1), [&] {
                                        b.store(0, -i + stride * (j + 3) + 1, convert(i + 50, DType::I16));
                                      });
                                    });
                                  });
                                })},
                         target);
  std::array<std::int16_t, 10> out{};
  void* const buffer = out.data();
  code->entry(0)(&buffer, nullptr, 0, 2);
  EXPECT_EQ(out, (std::array<std::int16_t, 10>{2, 1, 0, 0, 12, 11, 10, 0, 51, 50}));
}

template <typename T>
void check_scale(DType dtype, int limit) {
  std::vector<Column> columns(2);
  Column expected;
  for (const T a : {T{0.25}, T{-0.7}, T{1}, T{1.5}, std::nextafter(T{4}, T{0})}) {
    for (int exponent = -limit; exponent <= limit; ++exponent) {
      columns[0].push_back(Scalar(a).bits());
      columns[1].push_back(Scalar(static_cast<T>(exponent)).bits());
      expected.push_back(Scalar(std::ldexp(a, exponent)).bits());
    }
  }
  const std::uint64_t nan = Scalar(T{NAN}).bits();
  for (const Target& target : cpu::runnable_targets()) {
    for (const int lanes : {1, 2, 8, 32}) {
      testing::Jit jit(target);
      jit.add({dtype, dtype}, lanes, [](std::span<const Val> x) { return scale(x[0], x[1]); });
      EXPECT_TRUE(jit.run(0, columns) == expected) << target.name << ", lanes " << lanes;
      for (const std::uint64_t bits : jit.run(0, {{nan, nan}, {nan, Scalar(T{1e30}).bits()}})) {
        EXPECT_TRUE(std::isnan(Scalar::from_bits(dtype, bits).to_double())) << target.name;
      }
    }
  }
}

TEST(Backend, ScaleRoundsOnceOverItsWholeRange) {
  check_scale<float>(DType::F32, 252);
  check_scale<double>(DType::F64, 2044);
}

TEST(Backend, LookupWrapsItsIndexForEverySizeOfTable) {
  Column indices;
  for (int i = -70; i < 300; ++i) indices.push_back(Scalar(i).bits());
  for (const Target& target : cpu::runnable_targets()) {
    testing::Jit jit(target);
    std::vector<Column> expected;
    for (const DType dtype : {DType::U8, DType::F32, DType::F64}) {
      for (const int size : {1, 4, 16, 32, 64, 256}) {
        std::vector<Scalar> table;
        table.reserve(size);
        for (int i = 0; i < size; ++i) table.push_back(Scalar(0.7 * i + 1).cast(dtype));
        for (const int lanes : {1, 4, 32}) {
          jit.add({DType::I32}, lanes, [&](std::span<const Val> x) { return lookup(dtype, table, x[0]); });
          expected.emplace_back();
          for (const std::uint64_t index : indices) expected.back().push_back(table[index % size].bits());
        }
      }
    }
    for (std::size_t i = 0; i < expected.size(); ++i)
      EXPECT_EQ(jit.run(i, {indices}), expected[i]) << target.name << " " << i;
  }
}

TEST(Backend, ShufflesPickLanesOfAnyNumberAndType) {
  for (const Target& target : cpu::runnable_targets()) {
    for (const DType dtype : {DType::U8, DType::U32, DType::F64}) {
      for (const int lanes : {1, 3, 16, 48}) {
        std::vector<Column> columns(2);
        std::vector<std::int64_t> picks;
        Column expected;
        for (int i = 0; i < lanes; ++i) {
          columns[0].push_back(i);
          columns[1].push_back(lanes + i);
          picks.push_back((7 * i + 1) % (2 * lanes));
          expected.push_back(picks.back());
        }
        testing::Jit jit(target);
        jit.add({dtype, dtype}, lanes, [&](std::span<const Val> x) { return shuffle(x[0], x[1], picks); });
        EXPECT_EQ(jit.run(0, columns), expected) << target.name;
      }
    }
  }
}

TEST(Backend, ProductsAndSumsAreNotContracted) {
  const std::uint64_t x = Scalar(1 + 0x1p-12F).bits();
  const std::uint64_t square = Scalar(1 + 0x1p-11F).bits();
  for (const Target& target : cpu::runnable_targets()) {
    testing::Jit jit(target);
    jit.add({DType::F32, DType::F32}, 8, [](std::span<const Val> v) { return v[0] * v[0] - v[1]; });
    jit.add({DType::F32, DType::F32}, 8, [](std::span<const Val> v) { return fma(v[0], v[0], -v[1]); });
    EXPECT_EQ(jit.run(0, {{x}, {square}}), Column{0}) << target.name;
    EXPECT_EQ(jit.run(1, {{x}, {square}}), Column{Scalar(0x1p-24F).bits()}) << target.name;
  }
}

/// A little of everything that needs more than one LLVM instruction. It writes 2 * (sqrt(x) + 1), or -1 for x
/// = 0.
Function sampler(const Target& target) {
  return build(target, [](Builder& b) {
    b.loop(b.task_begin(), b.task_end(), 16, [&](Val i) {
      b.prefetch(DType::U16, 0, i + 4096);
      const Val mask = b.lane_index(DType::I32, 16) < convert(b.task_end() - i, DType::I32);
      const Val x = b.load({DType::U16, 16}, 0, i, mask, loop::kReadOnly);
      const Val root = loop::call("sqrtf", convert(x, DType::F32));
      const Val result = b.variable(scale(root + 1, lookup(DType::F32, {1.0, 1.0}, x)));
      b.when(any(eq(x, 0)), [&] { b.assign(result, select(eq(x, 0), -1, b.read(result))); });
      b.store(loop::kScratch, i, b.read(result), {}, loop::kStreaming);
    });
  });
}

bool sampler_works(const Target& target) {
  const std::vector functions{sampler(target)};
  const cpu::Code code(cpu::compile_object(functions, target), 1);
  std::array<std::uint16_t, 2> input{4, 9};
  alignas(64) std::array<float, 16> out{};
  void* const buffer = input.data();
  code.entry(0)(&buffer, out.data(), 0, 2);
  return out[0] == 6 && out[1] == 8 && out[15] == -1;
}

TEST(Backend, EveryTargetCompilesAndEitherRunsOrIsRefused) {
  for (const char* name : {"sse2", "x86-64-v2", "avx2", "avx512", "aarch64"}) {
    SCOPED_TRACE(name);
    const Target target = cpu::find_target(name);
    const std::vector functions{sampler(target)};
    EXPECT_NE(cpu::llvm_source(functions, target).find("sqrtf"), std::string::npos);
    EXPECT_NE(cpu::assembly(functions, target).find("sqrtf"), std::string::npos);
    if (cpu::runs_here(target)) {
      EXPECT_TRUE(sampler_works(target));
    } else {
      EXPECT_THROW(cpu::Code(cpu::compile_object(functions, target), 1), ValueError);
    }
  }
  EXPECT_THROW((void)cpu::find_target("pentium"), ValueError);
}

TEST(Backend, MachineCodeDoesNotDependOnEarlierCompiles) {
  for (const char* name : {"avx2", "avx512", "aarch64"}) {
    const Target target = cpu::find_target(name);
    const std::vector one{sampler(target)};
    const std::vector others(2, build(target, [](Builder& b) {
                               masked_copy(b, {DType::F64, 4}, true, b.index(0), b.task_end());
                             }));
    const std::string first = cpu::compile_object(one, target);
    EXPECT_NE(cpu::compile_object(others, target), first);
    EXPECT_EQ(cpu::compile_object(one, target), first) << name;
  }
}

TEST(Backend, AMissingLibraryFunctionIsAnErrorAndNotAnAbort) {
  testing::Jit jit(cpu::find_target());
  jit.add({DType::F32}, 1, [](std::span<const Val> x) { return loop::call("no_such_function", x[0]); });
  EXPECT_THROW(jit.run(0, {{0}}), InternalError);
}

TEST(Backend, AMatmulTileStaysInRegisters) {
  for (const char* name : {"avx2", "avx512"}) {
    const Target target = cpu::find_target(name);
    const int lanes = target.vector_bytes / 4;
    const int columns = target.vector_registers / 8;
    const std::vector functions{build(target, [&](Builder& b) {
      std::vector<Val> sums(6 * static_cast<std::size_t>(columns));
      for (Val& sum : sums) sum = b.variable(b.constant(DType::F32, 0, lanes));
      b.loop(b.task_begin(), b.task_end(), 1, [&](Val k) {
        for (int i = 0; i < std::ssize(sums); ++i) {
          const Val left = b.load({DType::F32, 1}, 0, k * 6 + i / columns, {}, loop::kReadOnly);
          const Val right =
              b.load({DType::F32, lanes}, 1, (k * columns + i % columns) * lanes, {}, loop::kReadOnly);
          b.assign(sums[i], fma(left, right, b.read(sums[i])));
        }
      });
      for (int i = 0; i < std::ssize(sums); ++i) b.store(2, b.index(i) * lanes, b.read(sums[i]));
    })};
    const std::string code = cpu::assembly(functions, target);
    EXPECT_EQ(code.find("%rsp"), std::string::npos) << code;
    EXPECT_EQ(code.find("vmovaps"), std::string::npos) << code;
  }
}

TEST(Backend, AChildForkedWhileThreadsCompileCanCompile) {
  const Target target = cpu::find_target();
  ASSERT_TRUE(sampler_works(target));
  std::atomic<bool> done = false;
  std::vector<std::thread> threads(3);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      while (!done) EXPECT_TRUE(sampler_works(target));
    });
  }
  for (int i = 0; i < 8; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(sampler_works(target) ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  done = true;
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace frit
