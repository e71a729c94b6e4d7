// matmul, tensordot and einsum as graphs: their meaning in the interpreter, and what they refuse.

#include <gtest/gtest.h>

#include "random_graph.h"
#include "refusals.h"
#include "transform/transforms.h"

namespace frit::test {
namespace {

using enum DType;
using graph::Op;

class Contractions : public testing::Test {
 protected:
  /// An input of small integers, whose sums are exact in any order.
  Value input(const Shape& shape, DType dtype = F32) {
    inputs.push_back(random_tensor(dice, dtype, shape, dense_strides(shape), Contents::Whole));
    return g.input("x", dtype, shape);
  }

  /// Also checks that simplifying changes nothing.
  Tensor value_of(const Value& value) {
    Graph copy(std::make_shared<graph::Body>(g.body()));
    copy.output({copy, value.id()});
    const Graph simple = transform::simplify(transform::expand(copy));
    verify(copy.body());
    verify(simple.body());
    Tensor result = interpret(copy, inputs)[0];
    EXPECT_TRUE(same(interpret(simple, inputs)[0], result));
    return result;
  }

  testing::AssertionResult agree(const Value& actual, const Value& expected) {
    return same(value_of(actual), value_of(expected), {.absolute = 1e-300});
  }

  /// The multiplications of all the matmuls so far.
  [[nodiscard]] std::int64_t multiplications() const {
    std::int64_t count = 0;
    for (graph::NodeId id = 0; id < g.body().size(); ++id) {
      const graph::Node& node = g.body()[id];
      if (node.op == Op::MatMul) count += num_elements(node.shape) * g.body()[node.operands[0]].shape.back();
    }
    return count;
  }

  Dice dice{1};
  Graph g;
  Tensors inputs;
};

TEST_F(Contractions, MatmulIsASumOfProductsAtEveryInnerSize) {
  for (const DType dtype : {F32, F64, F16, BF16, I8, U64}) {
    for (const std::int64_t depth : {0, 1, 2, 7}) {
      const Value a = input({2, 1, 3, depth}, dtype);
      const Value b = input({4, depth, 5}, dtype);
      EXPECT_TRUE(agree(matmul(a, b), sum(expand_dims(a, -1) * expand_dims(b, -3), Axes{-2})));
    }
  }
}

TEST_F(Contractions, MatmulTakesVectorsAndBools) {
  const Value v = input({3});
  const Value stack = input({2, 3, 3});
  EXPECT_TRUE(agree(matmul(v, v), sum(v * v)));
  EXPECT_TRUE(agree(matmul(stack, v), sum(stack * v, Axes{-1})));
  EXPECT_TRUE(agree(matmul(v, stack), sum(stack * expand_dims(v, 1), Axes{-2})));
  const Value flags = input({5, 2}, Bool);
  EXPECT_TRUE(agree(matmul(flags, matrix_transpose(flags)), any(expand_dims(flags, 1) * flags, Axes{-1})));
}

TEST_F(Contractions, NothingIsRoundedBeforeTheResult) {
  const Value ones = full(g, {4097}, 1, F16);
  EXPECT_EQ(elements(value_of(matmul(ones, ones)))[0].to_double(), 4096);
  EXPECT_EQ(elements(value_of(matmul(ones, ones, F32)))[0].to_double(), 4097);
  const Value bytes = full(g, {3}, 100, I8);
  EXPECT_EQ(elements(value_of(matmul(bytes, bytes, I32)))[0].to_int(), 30000);
  // The product of the first two is 300 * 300 * 2, which overflows float16.
  const Value large = full(g, {2, 2}, 300, F16);
  const Value chain = einsum("ij,jk,kl->il", {large, large, full(g, {2, 50}, 0x1p-10, F16)});
  EXPECT_EQ(elements(value_of(chain))[0].to_double(), 351.5);
}

TEST_F(Contractions, TensordotPairsAxesAsListed) {
  const Value a = input({2, 3, 4});
  const Value b = input({4, 5, 3});
  EXPECT_TRUE(agree(tensordot(a, b, {1, -1}, {2, 0}), einsum("ijk,klj", {a, b})));
  EXPECT_TRUE(agree(tensordot(a, b, 1), einsum("ijk,klm", {a, b})));
  EXPECT_TRUE(agree(tensordot(a, b, 0), reshape(a, {2, 3, 4, 1, 1, 1}) * b));
  const Value flat = reshape(permute_dims(b, {0, 2, 1}), {12, 5});
  EXPECT_TRUE(agree(tensordot(a, b, {1, 2}, {0, 2}, /*strict=*/false), matmul(reshape(a, {2, 12}), flat)));
}

TEST_F(Contractions, EinsumTakesDiagonalsSumsAndBroadcasts) {
  const Value cube = input({3, 3, 3});
  const Value diagonal = slice(reshape(cube, {27}), {{0, 3, 13}});
  EXPECT_TRUE(agree(einsum("iii->i", {cube}), diagonal));
  EXPECT_TRUE(agree(einsum("iii", {cube}), sum(diagonal)));
  EXPECT_TRUE(agree(einsum("baC", {cube}), permute_dims(cube, {2, 1, 0})));
  EXPECT_TRUE(agree(einsum("i j k -> k i", {cube}), matrix_transpose(sum(cube, Axes{1}))));
  const Value a = input({2, 1, 4, 3});
  EXPECT_TRUE(agree(einsum("...ij,...jk", {a, cube}), matmul(a, cube)));
  EXPECT_TRUE(agree(einsum("bjik,jkl->l", {a, cube}), sum(matmul(a, cube), Axes{0, 1, 2})));
  EXPECT_TRUE(agree(einsum(",i->i", {input({}) * 0 + 2, diagonal}), diagonal * 2));
  EXPECT_TRUE(agree(einsum("ii,j->j", {input({0, 0}), diagonal}), full_like(diagonal, 0)));
}

TEST_F(Contractions, EinsumFindsTheCheapestOrder) {
  einsum("ab,bc,cd,de,ef,fg", {input({30, 35}), input({35, 15}), input({15, 5}), input({5, 10}),
                               input({10, 20}), input({20, 25})});
  EXPECT_EQ(multiplications(), 15125);
}

TEST_F(Contractions, EinsumOfManyOperandsStartsFromTheVector) {
  std::vector<Value> chain{input({3}, I64)};
  Value expected = chain[0];
  std::string subscripts = "a";
  for (char letter = 'a'; letter < 'p'; ++letter) {
    chain.push_back(input({3, 3}, I64));
    expected = matmul(expected, chain.back());
    subscripts += {',', letter, static_cast<char>(letter + 1)};
  }
  const std::int64_t by_hand = multiplications();
  EXPECT_TRUE(agree(einsum(subscripts, chain), expected));
  EXPECT_EQ(multiplications(), 2 * by_hand);
}

TEST_F(Contractions, MistakesAreNamed) {
  const Value a = input({2, 3});
  EXPECT_REFUSED(ShapeError, matmul(a, a), "inner sizes 3 and 2 differ");
  EXPECT_REFUSED(ShapeError, matmul(a, input({})), "no axes");
  EXPECT_REFUSED(ShapeError, matmul(input({2, 3, 3}), input({4, 3, 3})), "matmul: cannot broadcast");
  EXPECT_REFUSED(TypeError, matmul(a, input({3}, F16)), "float32 and float16");
  EXPECT_REFUSED(ShapeError, tensordot(a, a, {0, 1}, {1, 0}), "strict=False");
  EXPECT_REFUSED(ShapeError, tensordot(a, a, 1, /*strict=*/false), "so do their products");
  EXPECT_REFUSED(AxisError, tensordot(a, a, {0, -2}, {0, 1}), "repeated");
  EXPECT_REFUSED(AxisError, tensordot(a, a, 3), "from 0 to 2");
  EXPECT_REFUSED(ValueError, einsum("", {}), "but 0 were given");
  EXPECT_REFUSED(ValueError, einsum("ij,jk", {a}), "describe 2 operands");
  EXPECT_REFUSED(ValueError, einsum("i1", {a}), "position 1");
  EXPECT_REFUSED(ValueError, einsum("ij->i->j", {a}), "position 5");
  EXPECT_REFUSED(ValueError, einsum("i..", {a}), "position 1");
  EXPECT_REFUSED(ValueError, einsum("ij->k", {a}), "'k', which no operand has");
  EXPECT_REFUSED(ValueError, einsum("ij->ii", {a}), "more than once");
  EXPECT_REFUSED(ValueError, einsum("i...->i", {a}), "the result needs");
  EXPECT_REFUSED(ShapeError, einsum("ijk", {a}), "name 3 axes");
  EXPECT_REFUSED(ShapeError, einsum("ii", {a}), "'i' has the extent 3");
  EXPECT_REFUSED(ShapeError, einsum("ij,jk", {a, a}), "'j' has the extent 2");
}

TEST(RandomContractions, SimplifyKeepsTheirResults) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const RandomCase sample =
        random_case(seed, seed % 2 == 0 ? Family::Exact : Family::Inexact, {.matmuls = true});
    const Graph simple = transform::simplify(transform::expand(sample.graph));
    verify(sample.graph.body());
    verify(simple.body());
    ASSERT_TRUE(sample.agree(interpret(simple, sample.inputs), interpret(sample.graph, sample.inputs)))
        << seed;
  }
}

}  // namespace
}  // namespace frit::test
