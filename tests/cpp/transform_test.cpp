#include <gtest/gtest.h>

#include <set>

#include "graph/body.h"
#include "graph/shapes.h"
#include "random_graph.h"
#include "transform/transforms.h"

namespace frit::test {
namespace {

using enum DType;
using graph::Node;
using graph::NodeId;
using graph::Op;
using graph::OpKind;
using transform::expand;
using transform::relax;
using transform::simplify;

/// The names of the ops, apart from inputs and constants.
std::string ops(const Graph& graph) {
  verify(graph.body());
  std::string names;
  for (NodeId id = 0; id < graph.body().size(); ++id) {
    const Op op = graph.body()[id].op;
    if (op != Op::Input && op != Op::Constant)
      names += (names.empty() ? "" : " ") + std::string(info(op).name);
  }
  return names;
}

/// The simplified graph whose only result is `value`.
Graph simplified(const Value& value) {
  Graph copy(std::make_shared<graph::Body>(value.graph().body()));
  copy.output({copy, value.id()});
  return simplify(expand(copy));
}

std::string left_of(const Value& value) { return ops(simplified(value)); }
std::string relaxed(const Value& value) { return ops(simplify(relax(simplified(value)))); }

class Passes : public testing::Test {
 protected:
  Graph g;
  Value x = g.input("x", F32, {4, 6});
  Value y = g.input("y", F32, {4, 6});
  Value row = g.input("row", F32, {6});
  Value half = g.input("half", F16, {4, 6});
  Value n = g.input("n", I16, {4, 6});
  Value key = g.input("key", U32, {2});
};

TEST_F(Passes, SimplifyMergesEqualNodesAndKeepsUnusedInputs) {
  const Graph result = simplified(exp(x + y) - exp(y + x));
  EXPECT_EQ(ops(result), "add exp subtract");
  EXPECT_EQ(result.body().inputs().size(), 6);
  EXPECT_EQ(left_of(x * 0.0 + x * -0.0), "multiply multiply add");
}

TEST_F(Passes, SimplifyFoldsOnlyExactOps) {
  EXPECT_EQ(left_of(sqrt(full_like(x, 2)) * 3), "");
  EXPECT_EQ(left_of(exp(full_like(x, 2))), "exp broadcast_to");
}

TEST_F(Passes, SimplifyAppliesOnlyIdentitiesThatKeepEveryBit) {
  EXPECT_EQ(left_of(-(-(1 * x / 1 - 0) + -0.0)), "");
  EXPECT_EQ(left_of(n + 0 + n * 0), "");
  EXPECT_EQ(left_of(x + 0), "add");
  EXPECT_EQ(left_of(x * 0), "multiply");
  EXPECT_EQ(left_of(x / 8), "multiply");
  EXPECT_EQ(left_of(x / 41), "divide");
  EXPECT_EQ(left_of(x / 0x1p127), "divide");
  EXPECT_EQ(left_of(half / 0x1p-20), "divide");
  EXPECT_EQ(left_of(astype(astype(half, F64), F16)), "");
  EXPECT_EQ(left_of(astype(astype(n, F32), I16)), "");
  EXPECT_EQ(left_of(astype(astype(x, F16), F32)), "astype astype");
  EXPECT_EQ(left_of(astype(astype(n, F32), U8)), "astype astype");
}

TEST_F(Passes, SimplifyKeepsTheBitsOfEveryPairOfCasts) {
  Dice dice(1);
  for (int first = 0; first < kNumDTypes; ++first) {
    Graph casts;
    const Value value = casts.input("x", static_cast<DType>(first), {500});
    for (int pair = 0; pair < kNumDTypes * kNumDTypes; ++pair) {
      casts.output(astype(astype(value, static_cast<DType>(pair / kNumDTypes)),
                          static_cast<DType>(pair % kNumDTypes)));
    }
    const Tensors inputs{random_tensor(dice, value.dtype(), {500}, {1}, Contents::Wild)};
    const Tensors expected = interpret(casts, inputs);
    const Tensors actual = interpret(simplify(casts), inputs);
    for (std::size_t i = 0; i < expected.size(); ++i)
      ASSERT_TRUE(same(actual[i], expected[i])) << first << " " << i;
  }
}

TEST_F(Passes, SimplifyFoldsViews) {
  EXPECT_EQ(left_of(reshape(reshape(x, {24}), {4, 6})), "");
  EXPECT_EQ(left_of(permute_dims(permute_dims(x, {1, 0}), {1, 0})), "");
  const std::vector<Slice> reverse{{3, 4, -1}, {0, 6}};
  EXPECT_EQ(left_of(slice(x, reverse)), "slice");
  EXPECT_EQ(left_of(slice(slice(x, reverse), reverse)), "");
  EXPECT_EQ(left_of(broadcast_to(broadcast_to(row, {4, 6}), {2, 4, 6})), "reshape broadcast_to");
  EXPECT_EQ(left_of(concat({full(g, {0, 6}, 1, F32), x})), "");
  EXPECT_EQ(left_of(pad(pad(x, {1, 0}, {0, 0}), {1, 1}, {1, 1})), "pad");
}

TEST_F(Passes, SimplifyComputesBeforeBroadcasting) {
  const Value mask = permute_dims(reshape(broadcast_to(row, {4, 6}), {2, 2, 6}), {2, 0, 1});
  const Graph result = simplified((1 - mask) * -10000);
  EXPECT_EQ(ops(result), "reshape subtract multiply broadcast_to");
  const Node& output = result.body()[result.body().outputs()[0]];
  EXPECT_EQ(result.body()[output.operands[0]].shape, (Shape{6, 1, 1}));
}

TEST_F(Passes, DropoutIsOneComparisonAndOneSelect) {
  EXPECT_EQ(left_of(dropout(half, 0.1, key)), "astype multiply random_bits less where astype");
  EXPECT_EQ(left_of(dropout(half, 0, key)), "");
}

TEST_F(Passes, ASixteenBitSoftmaxRoundsOnce) {
  EXPECT_EQ(left_of(softmax(half)),
            "astype max reshape broadcast_to subtract exp sum reshape divide broadcast_to multiply astype");
}

TEST_F(Passes, RelaxContractsInvertsAndWidens) {
  EXPECT_EQ(relaxed(x * y + x), "fma");
  EXPECT_EQ(relaxed(x - y * 3), "fma");
  EXPECT_EQ(relaxed(x * y - x * y), "multiply subtract");
  EXPECT_EQ(relaxed(x / 41), "multiply");
  EXPECT_EQ(relaxed(x / 1e-40), "divide");
  EXPECT_EQ(relaxed(x / row), "reshape divide broadcast_to multiply");
  EXPECT_EQ(relaxed(exp(half * half + half)), "astype fma exp astype");
}

TEST(Relax, RoundsAValueForAllOfItsUsersOrForNone) {
  Graph g;
  const Value scaled = g.input("x", BF16, {2}) * 0.7;
  g.output(exp(scaled - max(scaled)));
  EXPECT_TRUE(same(interpret(relax(simplify(g)), {tensor(BF16, {3e10, 1e10})})[0], tensor(BF16, {1, 0})));
}

TEST(Relax, KeepsValuesThatNeedNoRounding) {
  Graph small;
  const Value a = small.input("a", F16, {2, 2});
  const Value b = small.input("b", F16, {2});
  small.output(a * a - b);
  small.output(1 - a / b * 3);
  const Tensors results =
      interpret(relax(simplify(small)), {tensor(F16, {1, 2, 3, kInf}, {2, 2}), tensor(F16, {2, -4})});
  EXPECT_TRUE(same(results[0], tensor(F16, {-1, 8, 7, kInf}, {2, 2})));
  EXPECT_TRUE(same(results[1], tensor(F16, {-0.5, 2.5, -3.5, kInf}, {2, 2})));
}

TEST(LongChains, NeedNoDeepStack) {
  Graph g;
  Value x = g.input("x", F32, {1, 2});
  for (int i = 0; i < 25000; ++i) x = permute_dims(reshape(x + 1, {2, 1}), {1, 0});
  g.output(x);
  const Graph result = simplify(expand(g));
  EXPECT_EQ(result.body().size(), 25002);
  EXPECT_TRUE(same(interpret(result, {tensor(F32, {0, 1}, {1, 2})})[0], tensor(F32, {25000, 25001}, {1, 2})));
}

bool is_broadcast_along(const graph::Body& body, NodeId id, std::size_t axis) {
  return body[id].op == Op::Constant ||
         (body[id].op == Op::Broadcast && body[body[id].operands[0]].shape[axis] == 1);
}

/// What passes.h promises of `simplify`.
bool keeps_guarantees(const graph::Body& body, const Node& node) {
  if (node.op == Op::Input || node.op == Op::Constant) return true;
  const auto all_operands = [&](auto holds) {
    return std::all_of(node.operands.begin(), node.operands.end(), holds);
  };
  if (num_elements(node.shape) == 0 ||
      !all_operands([&](NodeId id) { return num_elements(body[id].shape) > 0; }))
    return false;
  if (node.op == Op::Concat) return node.operands.size() >= 2;
  const OpKind kind = info(node.op).kind;
  if (kind == OpKind::Reduction) return graph::reduced_count(body[node.operands[0]].shape, node.ints) >= 2;
  for (std::size_t axis = 0; kind == OpKind::Elementwise && axis < node.shape.size(); ++axis) {
    if (node.shape[axis] > 1 && all_operands([&](NodeId id) { return is_broadcast_along(body, id, axis); }))
      return false;
  }
  return kind != OpKind::Composed;
}

TEST(RandomGraphs, SimplifyKeepsEveryBitAndItsGuarantees) {
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    RandomCase sample =
        random_case(seed, seed % 2 == 0 ? Family::Exact : Family::Inexact, {.max_elements = 300});
    std::fill(sample.tolerances.begin(), sample.tolerances.end(), Tolerance{});
    verify(sample.graph.body());
    const Graph result = simplify(expand(sample.graph));
    const graph::Body& body = result.body();
    verify(body);
    const std::vector<int> uses = count_uses(body);
    for (NodeId id = 0; id < body.size(); ++id) {
      ASSERT_TRUE(uses[id] > 0 || body[id].op == Op::Input);
      ASSERT_TRUE(keeps_guarantees(body, body[id])) << id << " of\n" << to_string(result);
    }
    ASSERT_EQ(simplify(result).body().size(), body.size());
    ASSERT_TRUE(sample.agree(interpret(result, sample.inputs), interpret(sample.graph, sample.inputs)));
  }
}

TEST(RandomGraphs, CoverEveryOpAndAllowOnlyTheInexactFamilyAnError) {
  std::set<Op> seen;
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    const Family family = seed % 4 == 0 ? Family::Exact : Family::Inexact;
    const RandomCase sample = random_case(seed, family, {.max_elements = 300, .matmuls = seed % 3 == 0});
    const std::vector<int> uses = count_uses(sample.graph.body());
    for (NodeId id = 0; id < sample.graph.body().size(); ++id) {
      if (uses[id] > 0) seen.insert(sample.graph.body()[id].op);
    }
    for (const Tolerance& tolerance : sample.tolerances)
      ASSERT_TRUE(family == Family::Inexact || tolerance.absolute == 0);
  }
  // A Length is a Constant where shapes are fixed, as they are here. No kernel is made from a custom rule.
  for (const graph::OpInfo& op : graph::op_table())
    EXPECT_EQ(seen.contains(op.op), op.op != Op::Length && op.op < Op::Cotangent) << op.name;
}

}  // namespace
}  // namespace frit::test
