// Building graphs: what is refused, with which words, and how a graph prints and verifies.

#include <gtest/gtest.h>

#include <limits>

#include "frit/error.h"
#include "frit/ops.h"
#include "graph/arguments.h"
#include "refusals.h"
#include "tensors.h"

namespace frit::test {
namespace {

using enum DType;
using graph::Node;
using graph::Op;

constexpr std::int64_t kHuge = std::numeric_limits<std::int64_t>::max();

class Builders : public testing::Test {
 protected:
  Graph g;
  Value x = g.input("x", F32, {3, 4});
  Value n = g.input("n", I8, {3, 4});
  Value flag = g.input("flag", Bool, {4});
  Value key = g.input("key", U32, {2});
  Value empty = g.input("empty", F32, {0, 3});
};

TEST_F(Builders, RefuseWrongDtypes) {
  EXPECT_REFUSED(TypeError, x + n, "add: the operands are float32 and int8");
  EXPECT_REFUSED(TypeError, greater(x, n), "greater: the operands are float32 and int8");
  EXPECT_REFUSED(TypeError, exp(n), "exp: does not take int8");
  EXPECT_REFUSED(TypeError, n / n, "divide: does not take int8");
  EXPECT_REFUSED(TypeError, flag - flag, "subtract: does not take bool");
  EXPECT_REFUSED(TypeError, sum(flag), "sum: does not take bool");
  EXPECT_REFUSED(TypeError, softmax(n), "softmax: does not take int8");
  EXPECT_REFUSED(TypeError, layer_norm(x, n), "layer_norm: does not take int8");
  EXPECT_REFUSED(TypeError, where(x, x, x), "where: the condition is float32");
  EXPECT_REFUSED(TypeError, bitcast(x, I64), "bitcast: float32 and int64");
  EXPECT_REFUSED(TypeError, take_along_axis(x, x), "the indices are float32");
  EXPECT_REFUSED(TypeError, random::normal(key, {3}, I32), "random.normal: the dtype must be a float");
  EXPECT_REFUSED(TypeError, dropout(x, 0.5, n), "dropout: a key is");
}

TEST_F(Builders, RefuseWrongShapes) {
  EXPECT_REFUSED(ShapeError, x * empty, "multiply: cannot broadcast shapes (3, 4) and (0, 3)");
  EXPECT_REFUSED(ShapeError, broadcast_to(x, {4}), "cannot broadcast shape (3, 4) to (4,)");
  EXPECT_REFUSED(ShapeError, reshape(x, {5, -1}), "12 elements, into (5, -1)");
  EXPECT_REFUSED(ShapeError, reshape(x, {-1, -1}), "only one extent");
  EXPECT_REFUSED(ShapeError, reshape(x, {-3, -4}), "negative extent");
  EXPECT_REFUSED(ShapeError, reshape(empty, {0, -1}), "cannot reshape");
  EXPECT_REFUSED(ShapeError, permute_dims(x, {0}), "permute_dims: got 1 axes");
  EXPECT_REFUSED(ShapeError, slice(x, {{0, 3}, {1, 3, -1}}), "do not fit axis 1");
  EXPECT_REFUSED(ShapeError, concat({x, empty}), "concat: the shapes (3, 4) and (0, 3)");
  EXPECT_REFUSED(ShapeError, argmax(empty, Axes{0}), "argmax: cannot reduce the zero-size axes (0,)");
  EXPECT_REFUSED(ShapeError, g.input("y", F32, {3}, {1, 1}), "strides (1, 1)");
  EXPECT_REFUSED(IndexError, take_along_axis(empty, full(g, {1, 1}, 0, I32), 0), "empty axis 0");
  EXPECT_EQ(max(empty, Axes{1}).shape(), Shape{0});
}

TEST_F(Builders, RefuseSizesThatOverflow) {
  EXPECT_REFUSED(ShapeError, full(g, {kHuge / 2}, 0, F32), "too big");
  EXPECT_REFUSED(ShapeError, full(g, {0, kHuge, kHuge}, 0, I8), "too big");
  EXPECT_REFUSED(ShapeError, astype(full(g, {kHuge / 2}, 0, I8), F64), "astype: an array of float64");
  EXPECT_REFUSED(ShapeError, tile(x, {kHuge}), "tile: the result is too big");
  EXPECT_REFUSED(ShapeError, pad(x, {kHuge, 0}, {0, 0}), "pad: the result is too big");
  EXPECT_REFUSED(ShapeError, slice(x, {{0, 3, kHuge}, {0, 4}}), "do not fit axis 0");
  EXPECT_REFUSED(ShapeError, g.input("y", F32, {3}, {kHuge}), "overflow");
  EXPECT_REFUSED(ShapeError, expand_dims(full(g, Shape(64, 1), 0, F32), 0),
                 "expand_dims: an array has at most 64");
  EXPECT_EQ(tile(full(g, Shape(64, 1), 0, F32), {2, 2}).rank(), 64);
}

TEST_F(Builders, RefuseWrongAxesAndValues) {
  EXPECT_REFUSED(AxisError, sum(x, Axes{2}), "sum: axis 2 is out of bounds");
  EXPECT_REFUSED(AxisError, any(x, Axes{-3}), "any: axis -3");
  EXPECT_REFUSED(AxisError, stddev(x, Axes{1, -1}), "std: axis 1 is repeated in (1, -1)");
  EXPECT_REFUSED(ValueError, dropout(x, 1.5, key), "between 0 and 1, not 1.5");
  EXPECT_REFUSED(ValueError, dropout(x, kNaN, key), "between 0 and 1");
  EXPECT_REFUSED(ValueError, pow(n, astype(full(g, {}, -1, I64), I8)), "negative integer powers");
  EXPECT_REFUSED(ValueError, n + 300, "add: the number 300 does not fit int8");
  EXPECT_REFUSED(ValueError, 0.5 * n, "multiply: the number 0.5 does not fit int8");
  EXPECT_REFUSED(ValueError, concat({}), "at least one");
}

TEST_F(Builders, RefuseValuesOfAnotherGraph) {
  const Value stranger = Graph().input("x", F32, {3, 4});
  EXPECT_REFUSED(ValueError, x + stranger, "add: a float32 value of shape (3, 4) belongs to another graph");
  EXPECT_REFUSED(ValueError, concat({x, stranger}), "another graph");
  EXPECT_REFUSED(ValueError, where(flag, stranger, stranger), "another graph");
  EXPECT_REFUSED(ValueError, rms_norm(x, stranger), "another graph");
  EXPECT_REFUSED(ValueError, dropout(stranger, 0.5, key), "another graph");
  EXPECT_REFUSED(ValueError, g.output(stranger), "another graph");
}

TEST_F(Builders, KeepAComposedOpAsOneNode) {
  const graph::NodeId before = g.body().size();
  EXPECT_EQ(g.body()[gelu(softmax(x)).id()].op, Op::Gelu);
  EXPECT_EQ(g.body().size(), before + 2);
}

TEST(Inputs, AreCheckedAgainstTheGraph) {
  Graph g;
  g.output(g.input("x", F32, {2, 1}, {3, 7}));
  const Tensor dense(F32, {2, 1});
  EXPECT_REFUSED(ValueError, interpret(g, {}), "takes 1 inputs (x), but got 0");
  EXPECT_REFUSED(TypeError, interpret(g, {Tensor(F64, {2, 1})}), "input 0 ('x') has dtype float64");
  EXPECT_REFUSED(ShapeError, interpret(g, {Tensor(F32, {2})}),
                 "has shape (2,), but the graph declares (2, 1)");
  EXPECT_REFUSED(ValueError, check_strides(parameters(g.body()), {dense}), "has strides (1, 1)");
  EXPECT_NO_THROW(check_strides(parameters(g.body()), {Tensor(dense.data(), F32, {2, 1}, {3, 0})}));
}

TEST(Printer, ShowsANodeALineAndEscapesNames) {
  Graph g;
  g.output(sum(g.input("a\"\n%1", F32, {2, 3}, {1, 2}) * 0.1, Axes{-1}));
  EXPECT_EQ(to_string(g),
            "%0: float32(2, 3) = input \"a\\\"\\x0a%1\" strides (1, 2)\n"
            "%1: float32(2, 3) = constant 0.1\n"
            "%2: float32(2, 3) = multiply %0, %1\n"
            "%3: float32(2,) = sum %2 (1,)\n"
            "return %3\n");
}

TEST(Verifier, RejectsNodesThatBreakTheirOpsRules) {
  const std::vector<Node> broken{
      {Op::Add, F32, {2, 3}, {0}},
      {Op::Add, F32, {2, 3}, {0, 1}},
      {Op::Neg, F32, {3, 2}, {0}},
      {Op::Not, F32, {2, 3}, {0}},
      {Op::Lt, F32, {2, 3}, {0, 0}},
      {Op::Select, F32, {2, 3}, {0, 0, 0}},
      {Op::Bitcast, I64, {2, 3}, {0}},
      {Op::Constant, F32, {2}, {}, {}, 1.0},
      {Op::Broadcast, F32, {4, 3}, {0}},
      {Op::Reshape, F32, {7}, {0}},
      {Op::Permute, F32, {2, 2}, {0}, {0, 0}},
      {Op::Slice, F32, {2, 3}, {0}, {0, 1, 1, 1}},
      {Op::Pad, F32, {3, 3}, {0}, {2, 0}, 0.0F},
      {Op::Concat, F32, {5, 3}, {0, 0}, {0}},
      {Op::Gather, F32, {2, 3}, {0, 0}, {0}},
      {Op::Sum, F32, {}, {0}, {1, 0}},
      {Op::Max, F32, {2}, {0}, {0}},
      {Op::Softmax, F32, {2, 3}, {0}, {2}},
      {Op::Dropout, F32, {2, 3}, {0, 0}, {}, 0.5},
  };
  for (const Node& node : broken) {
    graph::Body body;
    body.add_input("x", F32, {2, 3}, {});
    body.add(node);
    EXPECT_REFUSED(InternalError, verify(body), "node %1 (" + std::string(info(node.op).name));
  }
}

}  // namespace
}  // namespace frit::test
