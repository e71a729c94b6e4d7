// Kernels for each CPU target, on an emulated processor that has that target's features and no later ones.

#include <gtest/gtest.h>

#include <cstdlib>
#include <optional>
#include <sstream>

#include "cpu/compile.h"
#include "cpu/target.h"
#include "emulator.h"
#include "frit/frit.h"
#include "random_graph.h"

namespace frit::test {
namespace {

using enum DType;

struct Machine {
  const char* target;
  const char* architecture;  ///< Null if qemu cannot emulate it.
  const char* processor;
  bool is_thorough = false;  ///< The x86 levels run natively in the other suites, and get only a sample here.
};

constexpr std::array<Machine, 5> kMachines{{
    {"aarch64", "aarch64", "cortex-a53", true},
    {"x86-64", "x86_64", "Opteron_G1"},
    {"x86-64-v2", "x86_64", "Nehalem"},
    {"x86-64-v3", "x86_64", "Haswell,check=off"},
    {"x86-64-v4", nullptr, nullptr},
}};

class OtherCpus : public ::testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (machine_.architecture != nullptr) emulator_.emplace(machine_.architecture, machine_.processor);
  }

  void TearDown() override {
    if (!emulator_ && !is_native_) GTEST_SKIP() << "compiled only: neither this machine nor qemu can run it";
  }

  /// Nothing if the kernels can only be compiled.
  std::optional<Tensors> run(const Graph& graph, const Tensors& inputs, CompileOptions options = {},
                             bool generalised = false) {
    options.target = machine_.target;
    const driver::LoweredProgram lowered =
        driver::lower_program(graph, options, [&](const kernel::Outline& outline) {
          return std::vector<bool>(outline.numbers.size(), generalised);
        });
    if (emulator_) return emulator_->run(graph, lowered, inputs);
    if (is_native_) return Program(driver::link(graph.body(), lowered)).run(inputs);
    for (const driver::LoweredKernel& kernel : lowered.kernels) {
      for (const driver::LoweredSection& section : kernel)
        EXPECT_FALSE(cpu::compile_object(section.lowered.functions, lowered.target).empty());
    }
    return std::nullopt;
  }

  void check_seeds(Family family, const Limits& limits) {
    int first = 0;
    int count = machine_.is_thorough ? 60 : 8;
    if (const char* chosen = std::getenv("FRIT_TEST_SEEDS")) std::istringstream(chosen) >> first >> count;
    for (int seed = first; seed < first + count; ++seed) {
      SCOPED_TRACE(::testing::Message() << "seed " << seed);
      const RandomCase made = random_case(seed, family, limits);
      const Tensors expected = interpret(made.graph, made.inputs);
      const CompileOptions options{.fusion = seed % 5 == 0 ? Fusion::None : Fusion::Full,
                                   .updates = made.updates};
      if (const auto results = run(made.graph, made.inputs, options, seed % 3 == 0)) {
        EXPECT_TRUE(made.agree(*results, expected));
      }
    }
  }

  /// Every value of a 16-bit dtype, or a sample. The length leaves a tail.
  Tensor operands(Dice& dice, DType dtype) const {
    const bool is_exhaustive = machine_.is_thorough && size_of(dtype) == 2;
    Tensor x = random_tensor(dice, dtype, {is_exhaustive ? 65539 : 4099}, {1}, Contents::Wild);
    if (is_exhaustive) std::iota(x.data<std::uint16_t>(), x.data<std::uint16_t>() + x.size(), dice.bits());
    return x;
  }

  void expect_same(const Graph& graph, const Tensors& inputs, const Tensors& expected,
                   Tolerance tolerance = {}) {
    const std::optional<Tensors> results = run(graph, inputs, {.fusion = Fusion::None});
    for (std::size_t i = 0; results && i < expected.size(); ++i)
      EXPECT_TRUE(same((*results)[i], expected[i], tolerance))
          << " in result " << i << " of " << name_of(inputs[0].dtype());
  }

 private:
  const Machine& machine_ = kMachines[GetParam()];
  const bool is_native_ = cpu::runs_here(cpu::find_target(machine_.target));
  std::optional<emulation::Emulator> emulator_;
};

INSTANTIATE_TEST_SUITE_P(, OtherCpus, ::testing::Range(0, static_cast<int>(kMachines.size())),
                         [](const auto& machine) {
                           std::string name = kMachines[machine.param].target;
                           std::replace(name.begin(), name.end(), '-', '_');
                           return name;
                         });

TEST_P(OtherCpus, EveryCastAgreesWithTheInterpreter) {
  Dice dice(1);
  for (int from = 0; from < kNumDTypes; ++from) {
    const Tensor input = operands(dice, static_cast<DType>(from));
    Graph graph;
    const Value x = graph.input("x", input.dtype(), input.shape());
    for (int to = 0; to < kNumDTypes; ++to) graph.output(astype(x, static_cast<DType>(to)));
    expect_same(graph, {input}, interpret(graph, {input}));
  }
}

const std::vector<Value (*)(const Value&)> kPeriodic{sin, cos, tan};

TEST_P(OtherCpus, MathsFunctionsAndRandomNumbersHaveTheBitsThatTheyHaveHere) {
  const std::vector<Value (*)(const Value&)> unary{sqrt,  rsqrt, floor, ceil,  trunc, round, exp,  exp2,
                                                   expm1, log,   log1p, log2,  log10, asin,  acos, atan,
                                                   sinh,  cosh,  tanh,  asinh, acosh, atanh, erf,  erfc};
  const std::vector<Value (*)(const Value&, const Value&)> binary{
      pow, atan2, hypot, logaddexp, remainder, fmod, floor_divide, nextafter, minimum, maximum};
  Dice dice(2);
  for (const DType dtype : {F16, BF16, F32, F64}) {
    const Tensors inputs{operands(dice, dtype), operands(dice, dtype), tensor(U32, {7, 11})};
    Graph graph;
    const Value x = graph.input("x", dtype, inputs[0].shape());
    const Value y = graph.input("y", dtype, inputs[1].shape());
    for (const auto function : unary) graph.output(function(x));
    for (const auto function : binary) graph.output(function(x, y));
    for (const auto function : kPeriodic)
      graph.output(function(where(less(abs(x), full_like(x, 1e6)), x, full_like(x, 0))));
    graph.output(where(greater(x, full_like(x, 1)), x, full_like(x, 1)));
    graph.output(random::normal(graph.input("key", U32, {2}), {1027}, dtype));
    expect_same(graph, inputs, compile(graph).run(inputs));
  }
}

TEST_P(OtherCpus, HugeAnglesGoToTheCLibrary) {
  for (const DType dtype : {F32, F64}) {
    const Tensor angles = tensor(dtype, {3e20, 1, -1e30, 2e15, 0.5});
    Graph graph;
    const Value x = graph.input("x", dtype, angles.shape());
    for (const auto function : kPeriodic) graph.output(function(x));
    expect_same(graph, {angles}, interpret(graph, {angles}), {.relative = 4 * epsilon(dtype)});
  }
}

TEST_P(OtherCpus, ExactOps) { check_seeds(Family::Exact, {.steps = 12, .max_elements = 5000}); }

TEST_P(OtherCpus, InexactOps) { check_seeds(Family::Inexact, {.steps = 10, .max_elements = 5000}); }

TEST_P(OtherCpus, TiledOps) { check_seeds(Family::Exact, {.steps = 6, .max_elements = 200000}); }

TEST_P(OtherCpus, Updates) {
  check_seeds(Family::Exact, {.steps = 5, .max_elements = 20000, .updates = true});
}

TEST_P(OtherCpus, Matmuls) {
  check_seeds(Family::Inexact, {.steps = 6, .max_elements = 20000, .matmuls = true});
}

}  // namespace
}  // namespace frit::test
