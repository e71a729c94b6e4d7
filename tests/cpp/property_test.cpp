// Random graphs, compiled at each fusion level and for each target that runs here, against the interpreter.
// FRIT_TEST_SEEDS="first count" tries other seeds.

#include <gtest/gtest.h>

#include <cstdlib>
#include <numeric>
#include <sstream>

#include "cpu/target.h"
#include "cuda_harness.h"
#include "driver/pipeline.h"
#include "frit/frit.h"
#include "random_edits.h"
#include "random_graph.h"
#include "schedule/legality/legality.h"

namespace frit::test {
namespace {

/// The simulator takes a host compiler's time for each kernel, so it gets one seed for this many.
constexpr int kSimulatedShare = 10;

/// A copy with the same strides, in an allocation that ends where its elements do.
Tensor strided_copy(const Tensor& x, Device device) {
  const Reach reach = reach_of(x.shape(), x.strides());
  const std::int64_t before = reach.first * size_of(x.dtype());
  const auto memory =
      std::make_shared<Tensor>(copy_to(Tensor(x.data<char>() - before, x.dtype(), {reach.span}), device));
  return {memory->data<char>() + before, x.dtype(), x.shape(), x.strides(), memory, device};
}

Tensors run(const Program& program, Tensors inputs) {
  for (Tensor& input : inputs) input = strided_copy(input, program.device());
  Tensors results = program.run(inputs);
  for (Tensor& result : results) result = copy_to(result, Device());
  return results;
}

/// Compiles as if no kernel had come before, or else as if about `share` in four of their numbers had
/// changed.
Program compile_varying(const Graph& graph, const CompileOptions& options, int share) {
  Dice dice(graph.body().size());
  const driver::LoweredProgram lowered =
      driver::lower_program(graph, options, [&](const kernel::Outline& outline) {
        std::vector<bool> changed;
        while (changed.size() < outline.numbers.size()) changed.push_back(dice.below(4) < share);
        return changed;
      });
  return Program(driver::link(graph.body(), lowered));
}

std::vector<int> chosen_seeds(int count) {
  int first = 0;
  if (const char* chosen = std::getenv("FRIT_TEST_SEEDS")) std::istringstream(chosen) >> first >> count;
  std::vector<int> seeds(count);
  std::iota(seeds.begin(), seeds.end(), first);
  return seeds;
}

/// Every kind of graph in turn.
RandomCase mixed_case(int seed) {
  const int kind = seed / 2 % 6;
  return random_case(seed, kind % 2 == 0 ? Family::Exact : Family::Inexact,
                     {.steps = 6,
                      .max_elements = seed % 5 == 0 ? 100000 : 5000,
                      .updates = kind == 4,
                      .matmuls = kind == 2 || kind == 3});
}

TEST(AutomaticSchedules, AreLegalOnEveryTarget) {
  for (const int seed : chosen_seeds(150)) {
    const RandomCase made = mixed_case(seed);
    for (const CompileOptions& options :
         {CompileOptions{.target = "x86-64-v4", .updates = made.updates},
          CompileOptions{.target = "aarch64", .updates = made.updates},
          CompileOptions{.device = Device::cuda(), .updates = made.updates}}) {
      const driver::LoweredProgram lowered = driver::lower_program(made.graph, options);
      for (std::size_t kernel = 0; kernel < lowered.kernels.size(); ++kernel) {
        for (std::size_t i = 0; i < lowered.kernels[kernel].size(); ++i) {
          const kernel::Section& section = lowered.partition.kernels[kernel].sections[i];
          const schedule::Schedule& loops = lowered.kernels[kernel][i].part.schedule;
          ASSERT_NO_THROW(check_legal(section, loops, lowered.target))
              << "seed " << seed << '\n'
              << to_string(section) << to_string(section, loops);
        }
      }
    }
  }
}

class RandomGraphs : public WithGpu, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    if (device_.is_cuda()) WithGpu::SetUp();
  }

  void check_seeds(Family family, const Limits& limits, int count) const {
    for (const int seed : seeds(count)) {
      const RandomCase made = random_case(seed, family, limits);
      const Tensors expected = interpret(made.graph, made.inputs);
      for (const Fusion level : {Fusion::None, Fusion::Basic, Fusion::Full}) {
        const CompileOptions options{
            .fusion = level, .target = target_for(seed), .device = device_, .updates = made.updates};
        SCOPED_TRACE(testing::Message()
                     << "seed " << seed << ", fusion " << static_cast<int>(level) << ", " << options.target);
        Tensors results;
        ASSERT_NO_THROW(results = run(compile_varying(made.graph, options, 0), made.inputs))
            << to_string(made.graph);
        ASSERT_TRUE(made.agree(results, expected)) << to_string(explain(made.graph, options));
        if (level != Fusion::Full) continue;
        const Tensors general = run(compile_varying(made.graph, options, seed % 3 == 0 ? 2 : 4), made.inputs);
        for (std::size_t i = 0; i < results.size(); ++i)
          ASSERT_TRUE(same(general[i], results[i])) << " once generalised\n"
                                                    << to_string(explain(made.graph, options));
      }
    }
  }

  /// Runs each graph with the options as `choose` leaves them.
  void check_schedules(int count,
                       const std::function<void(const Graph&, CompileOptions&, Dice&)>& choose) const {
    for (const int seed : seeds(count)) {
      const RandomCase made = mixed_case(seed);
      CompileOptions options{.target = target_for(seed), .device = device_, .updates = made.updates};
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", " << options.target);
      Dice dice(seed);
      ASSERT_NO_THROW(choose(made.graph, options, dice)) << to_string(options.schedule);
      Tensors results;
      ASSERT_NO_THROW(results = run(compile_varying(made.graph, options, 0), made.inputs))
          << to_string(explain(made.graph, options));
      ASSERT_TRUE(made.agree(results, interpret(made.graph, made.inputs)))
          << to_string(explain(made.graph, options));
    }
  }

 private:
  [[nodiscard]] std::vector<int> seeds(int count) const {
    return chosen_seeds(device_.is_cuda() && is_simulated() ? count / kSimulatedShare : count);
  }

  /// The best CPU level gets half of the seeds, and the others share the rest.
  [[nodiscard]] std::string target_for(int seed) const {
    if (device_.is_cuda()) return "";
    const std::vector<Target> targets = cpu::runnable_targets();
    return targets[seed % 2 * (seed / 2 % targets.size())].name;
  }

  const Device device_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(, RandomGraphs, testing::Values("cpu", "cuda"),
                         [](const auto& device) { return device.param; });

TEST_P(RandomGraphs, ExactOpsKeepEveryBit) {
  check_seeds(Family::Exact, {.steps = 12, .max_elements = 5000}, 150);
}

TEST_P(RandomGraphs, InexactOpsStayWithinTheirBounds) {
  check_seeds(Family::Inexact, {.steps = 10, .max_elements = 5000}, 80);
}

TEST_P(RandomGraphs, ExactOpsKeepEveryBitWhenTiledAndThreaded) {
  check_seeds(Family::Exact, {.steps = 8, .max_elements = 400000}, 50);
}

TEST_P(RandomGraphs, InexactOpsStayWithinTheirBoundsWhenTiledAndThreaded) {
  check_seeds(Family::Inexact, {.steps = 6, .max_elements = 400000}, 40);
}

TEST_P(RandomGraphs, UpdatesSeeOnlyTheOldArguments) {
  check_seeds(Family::Exact, {.steps = 5, .max_elements = 100000, .updates = true}, 50);
}

TEST_P(RandomGraphs, MatmulsKeepEveryBitOfSmallIntegers) {
  check_seeds(Family::Exact, {.steps = 8, .max_elements = 5000, .matmuls = true}, 60);
}

TEST_P(RandomGraphs, MatmulsStayWithinTheirBoundsWhenTiledAndThreaded) {
  check_seeds(Family::Inexact, {.steps = 6, .max_elements = 100000, .matmuls = true}, 40);
}

TEST_P(RandomGraphs, PolyhedralSchedulesGiveTheSameValues) {
  check_schedules(
      40, [](const Graph&, CompileOptions& options, Dice&) { options.scheduler = Scheduler::Polyhedral; });
}

TEST_P(RandomGraphs, EditedSchedulesAreRefusedOrRight) {
  check_schedules(80, [](const Graph& graph, CompileOptions& options, Dice& dice) {
    std::vector<Schedule> edited;
    for (const KernelReport& kernel : explain(graph, options).kernels) {
      for (const Schedule& section : kernel.schedule.sections())
        edited.push_back(edit_at_random(section, dice));
    }
    options.schedule = Schedule::from_json(Schedule::join(edited).to_json());
    // Two sections may differ only in their strides, and then the last one's schedule serves both.
    try {
      (void)driver::lower_program(graph, options);
    } catch (const ScheduleError&) {
      options.schedule = {};
    }
  });
}

}  // namespace
}  // namespace frit::test
