// Convolution, pooling and attention through the public builders, on examples that are worked out in full.

#include <gtest/gtest.h>

#include "frit/frit.h"
#include "graph/body.h"
#include "refusals.h"
#include "tensors.h"
#include "transform/transforms.h"

namespace frit::test {
namespace {

using enum DType;

class Layers : public testing::Test {
 protected:
  Value input(const std::vector<Scalar>& values, const Shape& shape) {
    inputs.push_back(tensor(F32, values, shape));
    return g.input("x", F32, shape);
  }

  testing::AssertionResult holds(const Value& value, const std::vector<Scalar>& values, const Shape& shape) {
    Graph copy(std::make_shared<graph::Body>(g.body()));
    copy.output({copy, value.id()});
    return same(interpret(transform::expand(copy), inputs)[0], tensor(F32, values, shape),
                {.absolute = 1e-6});
  }

  Graph g;
  std::vector<Tensor> inputs;
};

TEST_F(Layers, ConvolutionAndItsTranspose) {
  const Value x = input({1, 2, 3, 4}, {1, 4});
  const Value w = input({1, 10}, {1, 1, 2});
  EXPECT_TRUE(holds(conv(x, w), {21, 32, 43}, {1, 3}));
  EXPECT_TRUE(holds(conv(x, w, {.stride = {2}, .padding = {1}}), {10, 32, 4}, {1, 3}));
  EXPECT_TRUE(holds(conv(x, w, {.dilation = {2}, .extra = {1}}), {31, 42, 3}, {1, 3}));
  EXPECT_TRUE(holds(conv_transpose(x, w, {.stride = {2}, .padding = {1}}), {10, 2, 20, 3, 30, 4}, {1, 6}));
  EXPECT_TRUE(holds(grad(sum(conv(x, w)), {w})[0], {6, 9}, {1, 1, 2}));
  EXPECT_REFUSED(ValueError, conv(x, w, {.extra = {INT64_MAX}}), "the padding must be from 0");
  EXPECT_REFUSED(ShapeError, conv(x, w, {.groups = 2}), "2 groups do not divide");
}

TEST_F(Layers, Pooling) {
  const Value x = input({-1, -3, 4, 4}, {1, 4});
  EXPECT_TRUE(holds(max_pool(x, {2}, {.padding = {1}}), {-1, 4, 4}, {1, 3}));
  EXPECT_TRUE(holds(avg_pool(x, {2}, {.padding = {1}}), {-0.5, 0.5, 2}, {1, 3}));
  EXPECT_TRUE(holds(grad(sum(max_pool(x, {2}, {.stride = {1}})), {x})[0], {1, 0, 2, 0}, {1, 4}));
  EXPECT_REFUSED(TypeError, avg_pool(astype(x, I32), {2}), "avg_pool");
}

TEST_F(Layers, AttentionWithEqualScoresIsAMean) {
  const Value q = input({1, 1, 1}, {3, 1});
  const Value v = input({3, 5, 10}, {3, 1});
  EXPECT_TRUE(holds(attention(q, q, v), {6, 6, 6}, {3, 1}));
  EXPECT_TRUE(holds(attention(q, q, v, {.causal = true}), {3, 4, 6}, {3, 1}));
  EXPECT_REFUSED(TypeError, attention(q, q, astype(v, F64)), "attention");
}

}  // namespace
}  // namespace frit::test
