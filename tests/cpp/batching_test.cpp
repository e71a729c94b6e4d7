// `vmap` and `jvp` through the interpreter. Python's tests batch each op.

#include "frit/batching.h"

#include <gtest/gtest.h>

#include "frit/contraction.h"
#include "frit/error.h"
#include "frit/gradient.h"
#include "frit/ops.h"
#include "graph/body.h"
#include "graph/vjp/custom.h"
#include "tensors.h"

namespace frit::test {
namespace {

using enum DType;

/// The numbers 1, 2, 3 and so on.
Value counting(const Graph& graph, const Shape& shape) {
  return reshape(astype(iota(graph, {num_elements(shape)}, 0), F64) + 1, shape);
}

testing::AssertionResult are_equal(const Value& actual, const Value& expected) {
  const Graph& graph = actual.graph();
  graph.body().set_outputs({actual.id(), expected.id()});
  verify(graph.body());
  const Tensors results = interpret(graph, {});
  return same(results[0], results[1]);
}

TEST(Vmap, ReadsSharedValuesAndStacksWhatDoesNotVary) {
  const Graph graph;
  const Value x = counting(graph, {5, 3});
  const Value w = counting(graph, {2, 3});
  const Values results = vmap([&](const Values& row) -> Values { return {matmul(w, row[0]), w}; }, {x});
  EXPECT_TRUE(are_equal(results[0], matmul(x, matrix_transpose(w))));
  EXPECT_TRUE(are_equal(results[1], broadcast_to(w, {5, 2, 3})));
}

TEST(Vmap, GivesEachKeyItsOwnNumbers) {
  const Graph graph;
  const Value keys = random::split(full(graph, {2}, 7, U32), 3);
  const Value draws =
      vmap([](const Values& key) -> Values { return {random::bits(key[0], {5})}; }, {keys})[0];
  const Value last = random::bits(reshape(slice(keys, {{2, 1}, {0, 2}}), {2}), {1, 5});
  EXPECT_TRUE(are_equal(slice(draws, {{2, 1}, {0, 5}}), last));
}

TEST(Vmap, ChecksTheIndicesOfEachExampleThoughNoResultNeedsThem) {
  Graph graph;
  const auto look_up = [&](const Values& row) -> Values {
    take_along_axis(counting(graph, {3}), row[0]);
    return row;
  };
  graph.output(vmap(look_up, {iota(graph, {4, 1}, 0)})[0]);
  EXPECT_THROW(static_cast<void>(interpret(graph, {})), IndexError);
}

TEST(Vmap, AppliesACustomRuleToEachExample) {
  const Graph graph;
  const auto by_largest = [](const Values& row) {
    const Value x = graph::alias(row[0]);
    const Value g = graph::cotangent_of(x);
    return graph::with_rule({x}, {g - max(g)}, {g});
  };
  const Value x = counting(graph, {2, 3});
  const Value gradient = vjp(vmap(by_largest, {x}), {x}, {x})[0];
  EXPECT_TRUE(are_equal(gradient, x - max(x, Axes{1}, true)));
}

TEST(Vmap, RefusesBatchesThatDoNotAgree) {
  const Graph graph;
  const auto same_rows = [](const Values& rows) { return rows; };
  EXPECT_THROW(vmap(same_rows, {}), ValueError);
  EXPECT_THROW(vmap(same_rows, {counting(graph, {})}), ShapeError);
  EXPECT_THROW(vmap(same_rows, {counting(graph, {2}), counting(graph, {3})}), ShapeError);
}

TEST(Jvp, MultipliesTheJacobianByTheTangents) {
  const Graph graph;
  const Value x = counting(graph, {2, 3});
  const Value w = counting(graph, {3});
  const Values tangents = jvp({matmul(square(x), w), counting(graph, {2})}, {x, w}, {x + 1, -w});
  EXPECT_TRUE(are_equal(tangents[0], matmul(2 * x * (x + 1), w) - matmul(square(x), w)));
  EXPECT_TRUE(are_equal(tangents[1], full(graph, {2}, 0, F64)));
  EXPECT_THROW(jvp({x}, {x}, {w}), ShapeError);
  EXPECT_THROW(jvp({x}, {x}, {}), ValueError);
  EXPECT_THROW(jvp({astype(x, I32)}, {x}, {x}), TypeError);
}

}  // namespace
}  // namespace frit::test
