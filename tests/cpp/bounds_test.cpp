// Kernels touch only their buffers, and the index algebra that addresses them agrees with plain arithmetic.

#include <gtest/gtest.h>

#include <cstring>
#include <deque>
#include <functional>
#include <utility>

#include "cpu/target.h"
#include "frit/frit.h"
#include "guarded_memory.h"
#include "kernel/index.h"
#include "tensors.h"

namespace frit::test {
namespace {

using enum DType;
using kernel::Atom;
using kernel::AxisSet;
using kernel::IndexId;
using Values = std::vector<Value>;

constexpr std::uint8_t kFiller = 0xa5;

/// The bytes of a dense array, flush with a guard page on one side as far as their alignment allows.
class Fenced {
 public:
  Fenced(const Tensor& like, bool at_end, std::int64_t alignment)
      : bytes_(like.size() * size_of(like.dtype())),
        memory_(bytes_),
        data_(at_end ? memory_.end() - round_up(bytes_, alignment) : memory_.begin()) {
    std::fill(memory_.begin(), memory_.end(), kFiller);
  }

  [[nodiscard]] void* data() const { return data_; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  [[nodiscard]] bool is_untouched_around() const {
    const auto filled = [](std::uint8_t byte) { return byte == kFiller; };
    return std::all_of(memory_.begin(), data_, filled) && std::all_of(data_ + bytes_, memory_.end(), filled);
  }

 private:
  std::int64_t bytes_;
  GuardedMemory memory_;
  std::uint8_t* data_;
};

/// With `updates`, the only result goes to the start of the first argument.
void run_fenced(const Program& program, const Tensors& inputs, const Tensors& expected, bool at_end,
                bool updates) {
  std::deque<Fenced> buffers;
  std::vector<const void*> sources;
  for (const Tensor& input : inputs) {
    const Fenced& buffer = buffers.emplace_back(input, at_end, 1);
    sources.push_back(std::memcpy(buffer.data(), input.data(), buffer.bytes()));
  }
  std::vector<void*> results;
  for (const Tensor& result : expected) {
    const bool large =
        std::cmp_greater_equal(result.size() * size_of(result.dtype()), Program::kAlignedResultBytes);
    results.push_back((updates ? buffers[0] : buffers.emplace_back(result, at_end, large ? 64 : 1)).data());
  }
  program.run_unchecked(sources, results);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Tensor result(results[i], expected[i].dtype(), expected[i].shape());
    EXPECT_TRUE(same(result, expected[i], {.absolute = 1e-300})) << "result " << i;
  }
  for (const Fenced& buffer : buffers) EXPECT_TRUE(buffer.is_untouched_around());
}

/// The inputs are small integers, so that sums are exact in any order.
void check_fenced(DType dtype, const std::vector<Shape>& shapes,
                  const std::function<Values(const Values&)>& f, const std::vector<Update>& updates = {}) {
  Dice dice(1);
  Graph graph;
  Tensors inputs;
  Values arguments;
  for (const Shape& shape : shapes) {
    inputs.push_back(random_tensor(dice, dtype, shape, dense_strides(shape), Contents::Whole));
    arguments.push_back(graph.input("x", dtype, shape));
  }
  for (const Value& result : f(arguments)) graph.output(result);
  const Tensors expected = interpret(graph, inputs);
  for (const Target& target : cpu::runnable_targets()) {
    SCOPED_TRACE(target.name + "\n" + to_string(graph));
    const Program program = compile(graph, {.target = target.name, .updates = updates});
    for (const bool at_end : {true, false}) run_fenced(program, inputs, expected, at_end, !updates.empty());
  }
}

TEST(GuardPages, SurviveTheTailsOfMaps) {
  for (const DType dtype : {I8, F16, BF16, F32, F64}) {
    for (const std::int64_t length : {1, 7, 67, 70001}) {
      check_fenced(dtype, {{length}, {length}},
                   [](const Values& x) { return Values{x[0] + x[1], less(x[0], x[1]), astype(x[0], F64)}; });
    }
  }
}

TEST(GuardPages, SurviveTheTailsOfRowsAndColumns) {
  for (const DType dtype : {I8, F16, F32}) {
    for (const Shape& shape : {Shape{5, 3}, Shape{37, 67}}) {
      check_fenced(dtype, {shape, {shape[1]}}, [](const Values& x) {
        return Values{x[0] - max(x[0], Axes{1}, true) + x[1], sum(x[0], Axes{1})};
      });
      check_fenced(dtype, {shape},
                   [](const Values& x) { return Values{matrix_transpose(x[0]), min(x[0], Axes{0})}; });
    }
  }
}

TEST(GuardPages, SurviveMatmulsOfOddSizes) {
  struct Sizes {
    std::int64_t batch, m, k, n;
  };
  const std::vector<Sizes> all{{1, 13, 7, 19}, {1, 67, 301, 131}, {1, 1, 67, 35},
                               {1, 35, 67, 1}, {37, 2, 3, 3},     {1, 3, 20011, 5}};
  for (const auto& [batch, m, k, n] : all) {
    for (const DType dtype : {F16, F32}) {
      check_fenced(dtype, {{batch, m, k}, {batch, k, n}, {n}},
                   [](const Values& x) { return Values{matmul(x[0], x[1]) + x[2]}; });
      check_fenced(dtype, {{batch, k, m}, {batch, n, k}}, [](const Values& x) {
        return Values{matmul(matrix_transpose(x[0]), matrix_transpose(x[1]))};
      });
    }
  }
}

TEST(GuardPages, SurviveScans) {
  for (const DType dtype : {I8, F32}) {
    for (const Shape& shape : {Shape{5, 3}, Shape{37, 67}, Shape{3, 2051}}) {
      check_fenced(dtype, {shape}, [](const Values& x) { return Values{scan(x[0], 0), scan(x[0], 1)}; });
    }
  }
}

TEST(GuardPages, SurviveGathersAndScatters) {
  for (const DType dtype : {I8, F32}) {
    for (const std::int64_t axis : {0, 1}) {
      check_fenced(dtype, {{37, 67}, {37, 67}}, [&](const Values& x) {
        const Value near_the_ends = astype(x[1], I32);
        return Values{take_along_axis(x[0], near_the_ends, axis), scatter(x[0], near_the_ends, x[1], axis)};
      });
    }
  }
}

TEST(GuardPages, SurviveUpdates) {
  const std::vector<Update> in_place{{.result = 0, .argument = 0}};
  for (const DType dtype : {I8, F16, F32}) {
    check_fenced(dtype, {{5, 67}, {67}}, [](const Values& x) { return Values{x[0] + x[1]}; }, in_place);
    check_fenced(
        dtype, {{37, 37}}, [](const Values& x) { return Values{x[0] + matrix_transpose(x[0])}; }, in_place);
  }
  check_fenced(
      F32, {{37, 67}, {5, 67}},
      [](const Values& x) { return Values{scatter(x[0], astype(x[1], I32), x[1], 0)}; }, in_place);
}

TEST(GuardPages, SurviveStitchedMatmuls) {
  check_fenced(F32, {{3, 37, 11}, {3, 45, 11}, {3, 45, 19}}, [](const Values& x) {
    const Value scores = matmul(x[0], matrix_transpose(x[1]));
    return Values{matmul(scores - max(scores, Axes{2}, true), x[2])};
  });
}

/// Random indices over three axes, each beside its value at every point.
class IndexTrial {
 public:
  explicit IndexTrial(std::uint64_t seed) : dice_(seed) {
    for (int axis = 0; axis < 3; ++axis) extents_.push_back(dice_.pick<std::int64_t>({1, 2, 3, 4, 6, 8}));
    for (int axis = 0; axis < 3; ++axis) {
      add(pool_.atom({Atom::Kind::Axis, axis, extents_[axis], AxisSet::of(axis)}),
          [&](std::int64_t point) { return coordinate(point, axis); });
    }
  }

  void step() {
    const Known a = dice_.one_in(2) ? known_.back() : dice_.pick(known_);
    const Known b = dice_.pick(known_);
    const auto n = dice_.pick<std::int64_t>({1, 2, 3, 4, 6, 8, 12});
    const std::int64_t factor = dice_.one_in(4) ? -n : n;
    const std::int64_t shift = dice_.below(25) - 12;
    switch (dice_.below(6)) {
      case 0: return add(pool_.affine(a.id, factor, shift), [&](auto p) { return a.at[p] * factor + shift; });
      case 1: return add(pool_.quotient(a.id, n), [&](auto p) { return floor_div(a.at[p], n); });
      case 2: return add(pool_.remainder(a.id, n), [&](auto p) { return modulo(a.at[p], n); });
      case 3: return view(a, {dice_.pick<std::int64_t>({1, 2, 3, 4}), n});
      default: return add(pool_.add(a.id, b.id, factor), [&](auto p) { return a.at[p] + b.at[p] * factor; });
    }
  }

 private:
  struct Known {
    IndexId id;
    std::vector<std::int64_t> at;
  };

  static std::int64_t modulo(std::int64_t a, std::int64_t n) { return a - floor_div(a, n) * n; }

  [[nodiscard]] std::int64_t coordinate(std::int64_t point, int axis) const {
    return point / dense_strides(extents_)[axis] % extents_[axis];
  }

  /// Takes `a` apart into three coordinates and gives them strides, which are often the dense ones again.
  void view(const Known& a, const Shape& inner) {
    const Shape shape{2, inner[0], inner[1]};
    const Strides strides = dice_.one_in(2) ? dense_strides(shape) : random_strides(dice_, shape);
    add(pool_.offset(pool_.unflatten(a.id, shape), strides), [&](std::int64_t p) {
      const std::int64_t row = floor_div(a.at[p], shape[2]);
      return floor_div(row, shape[1]) * strides[0] + modulo(row, shape[1]) * strides[1] +
             modulo(a.at[p], shape[2]) * strides[2];
    });
  }

  [[nodiscard]] std::int64_t evaluate(IndexId id, std::int64_t point) const {
    std::int64_t total = pool_[id].constant;
    for (const auto& [atom, coefficient] : pool_[id].terms) total += coefficient * evaluate(atom, point);
    return total;
  }

  [[nodiscard]] std::int64_t evaluate(const Atom& atom, std::int64_t point) const {
    if (atom.kind == Atom::Kind::Axis) return coordinate(point, atom.operand);
    const std::int64_t dividend = evaluate(atom.operand, point);
    return atom.kind == Atom::Kind::Quotient ? floor_div(dividend, atom.number.sample())
                                             : modulo(dividend, atom.number.sample());
  }

  void add(IndexId id, const std::function<std::int64_t(std::int64_t)>& value_at) {
    Known& made = known_.emplace_back(Known{id, {}});
    for (std::int64_t point = 0; point < num_elements(extents_); ++point) made.at.push_back(value_at(point));
    for (std::int64_t point = 0; point < num_elements(extents_); ++point) {
      ASSERT_EQ(evaluate(id, point), made.at[point]);
      ASSERT_NO_FATAL_FAILURE(check_claims(made, point));
    }
  }

  /// What an index says of its range and of how it changes along each axis.
  void check_claims(const Known& known, std::int64_t point) const {
    const kernel::Index& index = pool_[known.id];
    ASSERT_LE(index.range.low, known.at[point]);
    ASSERT_GE(index.range.high, known.at[point]);
    for (int axis = 0; axis < 3; ++axis) {
      if (coordinate(point, axis) == 0) continue;
      const std::int64_t change = known.at[point] - known.at[point - dense_strides(extents_)[axis]];
      ASSERT_TRUE(index.axes.has(axis) || change == 0);
      ASSERT_TRUE(index.irregular.has(axis) || change == index.stride(axis));
    }
  }

  Dice dice_;
  Shape extents_;
  kernel::IndexPool pool_;
  std::vector<Known> known_;
};

TEST(IndexAlgebra, AgreesWithArithmeticAtEveryPoint) {
  for (std::uint64_t seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    IndexTrial trial(seed);
    for (int i = 0; i < 10; ++i) trial.step();
  }
}

}  // namespace
}  // namespace frit::test
