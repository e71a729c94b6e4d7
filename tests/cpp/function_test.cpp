// `Function`, which compiles itself for ranges of lengths.

#include "frit/function.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "frit/frit.h"
#include "tensors.h"

namespace frit::test {
namespace {

Tensor matrix(std::int64_t rows, std::int64_t columns) {
  Tensor x(DType::F32, {rows, columns});
  for (std::int64_t i = 0; i < x.size(); ++i) x.data<float>()[i] = std::sin(static_cast<float>(i + rows));
  return x;
}

Values statistics(const Values& in) {
  const Value& x = in[0];
  const Length rows = x.lengths()[0];
  const Value doubled = concat({x, x * 2}, 0);
  return {x - sum(x, Axes{0}) / rows, reshape(doubled, {2 * rows * x.lengths()[1]}),
          matmul(permute_dims(x, {1, 0}), x)};
}

/// What a program for this shape alone gives.
Tensors alone(const Tensor& x) {
  Graph graph;
  for (const Value& result : statistics({graph.input("x", x.dtype(), x.shape())})) graph.output(result);
  return compile(graph).run({x});
}

TEST(Function, BuildsOneGraphForAllLengthsAndKeepsTheBits) {
  int graphs = 0;
  const Function function([&](const Values& in) {
    ++graphs;
    return statistics(in);
  });
  for (const std::int64_t rows : {40, 41, 2, 3, 4, 5, 16, 17, 64, 65, 700, 1025, 42}) {
    const Tensor x = matrix(rows, 24);
    const Tensors results = function({x});
    const Tensors expected = alone(x);
    for (std::size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(same(results[i], expected[i])) << rows;
  }
  EXPECT_EQ(graphs, 2);
  for (const std::int64_t rows : {0, 1}) {
    const Tensor x = matrix(rows, 24);
    EXPECT_TRUE(same(function({x})[2], alone(x)[2])) << rows;
  }
  EXPECT_EQ(graphs, 4);
}

TEST(Function, FollowsAComparisonAndPinsANumber) {
  int graphs = 0;
  const Function function([&](const Values& in) -> Values {
    ++graphs;
    const Length rows = in[0].lengths()[0];
    return {rows < 10 ? sum(in[0] * 0) + rows : sum(in[0] * 0) - std::int64_t{rows}};
  });
  const auto result = [&](std::int64_t rows) { return *function({matrix(rows, 2)})[0].data<float>(); };
  for (const std::int64_t rows : {3, 4, 9, 2}) EXPECT_EQ(result(rows), static_cast<float>(rows));
  EXPECT_EQ(graphs, 2);
  for (const std::int64_t rows : {10, 11, 10}) EXPECT_EQ(result(rows), static_cast<float>(-rows));
  EXPECT_EQ(graphs, 4);
}

TEST(Function, RefusesShapesThatNoLongerAgree) {
  const Function function([](const Values& in) -> Values { return {in[0] + in[1]}; });
  for (const std::int64_t rows : {5, 6, 7})
    EXPECT_EQ(function({matrix(rows, 3), matrix(rows, 3)})[0].shape(), (Shape{rows, 3}));
  EXPECT_THROW(static_cast<void>(function({matrix(8, 3), matrix(9, 3)})), ShapeError);
}

TEST(Function, TakesNewLengthsFromManyThreads) {
  const Function function([](const Values& in) -> Values { return {sum(in[0] * 0 + 1)}; });
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (std::int64_t first = 2; first < 6; ++first) {
      threads.emplace_back([&, first] {
        for (std::int64_t rows = first; rows < 402; rows += 4)
          right += *function({matrix(rows, 3)})[0].data<float>() == static_cast<float>(3 * rows) ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(right, 400);
}

}  // namespace
}  // namespace frit::test
