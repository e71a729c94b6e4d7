// What the ops mean, against values worked by hand.

#include "graph/reference/interpreter.h"

#include <gtest/gtest.h>

#include "frit/error.h"
#include "frit/ops.h"
#include "tensors.h"

namespace frit::test {
namespace {

using enum DType;
using Numbers = std::vector<Scalar>;

constexpr std::int32_t kMin32 = std::numeric_limits<std::int32_t>::min();

class Interpreter : public testing::Test {
 protected:
  Value in(const Tensor& data) {
    inputs_.push_back(data);
    return g.input("x", data.dtype(), data.shape(), data.strides());
  }
  Value in(DType dtype, const Numbers& values, const Shape& shape = {-1}) {
    return in(tensor(dtype, values, shape));
  }

  Tensor run(const Value& value) {
    Graph copy(std::make_shared<graph::Body>(g.body()));
    copy.output({copy, value.id()});
    verify(copy.body());
    return interpret(copy, inputs_)[0];
  }

  /// Compares in row-major order.
  testing::AssertionResult gives(const Value& value, const Numbers& expected, double relative = 0) {
    if (std::ssize(expected) != num_elements(value.shape()))
      return testing::AssertionFailure() << to_string(value.shape());
    return same(run(value), tensor(value.dtype(), expected, value.shape()), {0, relative});
  }

  Graph g;

 private:
  Tensors inputs_;
};

TEST_F(Interpreter, IntegersWrapAndNeverTrap) {
  const Value a = in(I32, {7, -7, 7, kMin32});
  const Value b = in(I32, {0, 2, -2, -1});
  EXPECT_TRUE(gives(floor_divide(a, b), {0, -4, -4, kMin32}));
  EXPECT_TRUE(gives(remainder(a, b), {0, 1, -1, 0}));
  EXPECT_TRUE(gives(fmod(a, b), {0, -1, 1, 0}));
  EXPECT_TRUE(gives(abs(a) - 1, {6, 6, 6, 2147483647}));
  EXPECT_TRUE(
      gives(pow(in(I8, {3, 2, -1, -1, 1, 0}), in(I8, {5, -1, -3, -2, -9, 0})), {-13, 0, -1, 1, 1, 1}));
  EXPECT_TRUE(gives(reciprocal(in(I8, {1, -1, 2, 0, -128})), {1, -1, 0, 0, 0}));
  const Value counts = in(I8, {1, 8, -1, 127});
  EXPECT_TRUE(gives(bitwise_left_shift(full_like(counts, 65), counts), {-126, 0, 0, 0}));
  EXPECT_TRUE(gives(bitwise_right_shift(full_like(counts, -8), counts), {-4, -1, -1, -1}));
}

TEST_F(Interpreter, BoolsFollowNumPy) {
  const Value a = in(Bool, {0, 0, 1, 1});
  const Value b = in(Bool, {0, 1, 0, 1});
  EXPECT_TRUE(gives(a + b, {0, 1, 1, 1}));
  EXPECT_TRUE(gives(a * b, {0, 0, 0, 1}));
  EXPECT_TRUE(gives(less(a, b), {0, 1, 0, 0}));
  EXPECT_TRUE(gives(greater_equal(a, b), {1, 0, 1, 1}));
  EXPECT_TRUE(gives(bitcast(in(U8, {0, 2}), Bool), {0, 1}));
}

TEST_F(Interpreter, FloatsKeepNaNAndTheSignOfZero) {
  for (const DType dtype : {F16, BF16, F32, F64}) {
    const Value a = in(dtype, {kNaN, 1, -0.0, 0.0, -2.5});
    const Value b = in(dtype, {1, kNaN, 0.0, -0.0, kInf});
    EXPECT_TRUE(gives(minimum(a, b), {kNaN, kNaN, -0.0, -0.0, -2.5}));
    EXPECT_TRUE(gives(maximum(a, b), {kNaN, kNaN, 0, 0, kInf}));
    EXPECT_TRUE(gives(sign(a), {kNaN, 1, 0, 0, -1}));
    EXPECT_TRUE(gives(round(a), {kNaN, 1, -0.0, 0, -2}));
    EXPECT_TRUE(gives(isfinite(b), {1, 0, 1, 1, 0}));
    const Value c = in(dtype, {-7, 6, 1, -1, 0, kInf});
    const Value d = in(dtype, {2, -3, 0, kInf, -1, 2});
    EXPECT_TRUE(gives(floor_divide(c, d), {-4, -2, kInf, -1, -0.0, kNaN}));
    EXPECT_TRUE(gives(remainder(c, d), {1, -0.0, kNaN, kInf, -0.0, kNaN}));
    EXPECT_TRUE(gives(nextafter(in(dtype, {-1, 0}), in(dtype, {-2, 1})),
                      {-1 - epsilon(dtype), Scalar::from_bits(dtype, 1)}));
  }
  EXPECT_TRUE(gives(floor_divide(in(F64, {1}), in(F64, {0.1})), {9}));
  EXPECT_TRUE(gives(logaddexp(in(F32, {-kInf, kInf, 1, 200}), in(F32, {-kInf, kInf, kNaN, 0})),
                    {-kInf, kInf, kNaN, 200}));
}

TEST_F(Interpreter, ConstantExponentsAgreeWithPow) {
  for (const DType dtype : {F16, BF16, F32, F64}) {
    // The cube roots of the largest floats lie among these, so that an early overflow would show.
    Numbers values{kNaN, kInf, -kInf, 0.0, -0.0, -2, 0.3, 7.7, 300, 1e-20, 1e19};
    for (const Scalar root :
         {Scalar(std::cbrt(0x1.fffffep127F)), Scalar(std::cbrt(0x1.fffffffffffffp1023))}) {
      for (int step = -2; step <= 2; ++step)
        values.push_back(Scalar::from_bits(root.dtype(), root.bits() + step));
    }
    const Value x = in(dtype, values);
    for (const double exponent : {-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0, 4.0}) {
      const graph::NodeId first = g.body().size();
      const Value cheap = pow(x, astype(full(g, {}, exponent, F64), dtype));
      for (graph::NodeId id = first; id < g.body().size(); ++id) EXPECT_NE(g.body()[id].op, graph::Op::Pow);
      const Value general = pow(x, in(dtype, {exponent}));
      EXPECT_TRUE(same(run(cheap), run(general), {0, 2 * epsilon(dtype)})) << exponent;
      EXPECT_TRUE(
          same(run(signbit(where(isnan(cheap), x, cheap))), run(signbit(where(isnan(general), x, general)))));
    }
  }
}

TEST_F(Interpreter, ViewsFollowLogicalOrder) {
  const Tensor data = tensor(I16, {1, 2, 9, 4, 5, 6}, {2, 3});
  const Value x = in(data);
  EXPECT_TRUE(gives(reshape(permute_dims(x, {1, 0}), {-1}), {1, 4, 2, 5, 9, 6}));
  EXPECT_TRUE(gives(slice(x, {{1, 2, -1}, {2, 2, -2}}), {6, 4, 9, 1}));
  EXPECT_TRUE(gives(in(Tensor(data.data<std::int16_t>() + 5, I16, {2, 2}, {0, -3})), {6, 9, 6, 9}));
  EXPECT_TRUE(gives(tile(in(I16, {1, 2}), {2, 2}), {1, 2, 1, 2, 1, 2, 1, 2}));
  EXPECT_TRUE(gives(pad(x, {1, 0}, {0, 1}, -1), {-1, -1, -1, -1, 1, 2, 9, -1, 4, 5, 6, -1}));
  EXPECT_TRUE(gives(concat({astype(iota(g, {2, 1}, 0), I16), x}, -1), {0, 1, 2, 9, 1, 4, 5, 6}));
  EXPECT_TRUE(gives(take_along_axis(x, in(I8, {-1, 0}, {1, 2})), {9, 1, 6, 4}));
  EXPECT_THROW(run(take_along_axis(x, in(I8, {-4}, {1, 1}))), IndexError);
  EXPECT_THROW(run(take_along_axis(x, in(U64, {-1}, {1, 1}))), IndexError);
}

TEST_F(Interpreter, OneHotNeverWrapsAnIndex) {
  EXPECT_TRUE(gives(one_hot(in(I32, {1, -1, 0}), 2, 0, 5, -5), {-5, -5, 5, 5, -5, -5}));
  EXPECT_TRUE(gives(one_hot(in(F16, {1, 0.5, kNaN, kInf}), 2), {0, 1, 0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(gives(sum(one_hot(in(I8, {-1, 3}), 600), Axes{1}), {0, 1}));
  EXPECT_TRUE(gives(sum(one_hot(in(F16, {2048}), 3000)), {1}));
  EXPECT_TRUE(gives(sum(one_hot(in(I64, {std::int64_t{1} << 32, -(std::int64_t{1} << 32)}), 2)), {0}));
}

TEST_F(Interpreter, ReductionsHandleNaNTiesAndEmptyAxes) {
  const Value x = in(F32, {3, kNaN, 9, kNaN, 1, 7, 7, 1, -0.0, 0.0, -0.0, 0.0}, {3, 4});
  EXPECT_TRUE(gives(max(x, Axes{1}), {kNaN, 7, 0}));
  EXPECT_TRUE(gives(min(x, Axes{1}), {kNaN, 1, -0.0}));
  EXPECT_TRUE(gives(argmax(x, Axes{1}), {1, 1, 0}));
  EXPECT_TRUE(gives(argmin(x, Axes{0}), {2, 0, 2, 0}));
  EXPECT_TRUE(gives(all(x, Axes{1}), {1, 1, 0}));
  EXPECT_TRUE(gives(sum(full(g, {4096}, 1, F16)), {4096}));
  EXPECT_TRUE(gives(mean(full(g, {1024}, 100, F16)), {100}));
  const Value empty = full(g, {0, 2}, 1, F32);
  EXPECT_TRUE(gives(prod(empty, Axes{0}), {1, 1}));
  EXPECT_TRUE(gives(any(empty), {0}));
  EXPECT_TRUE(gives(mean(empty), {kNaN}));
  EXPECT_TRUE(gives(var(empty), {kNaN}));
  EXPECT_TRUE(gives(logsumexp(empty), {-kInf}));
  EXPECT_TRUE(gives(softmax(empty, {0}), {}));
}

TEST_F(Interpreter, SoftmaxAndLogSumExpSurviveInfinities) {
  const Value x = in(F32, {1000, 1000, -kInf, 0, -kInf, -kInf, kInf, 0}, {4, 2});
  EXPECT_TRUE(gives(softmax(x), {0.5, 0.5, 0, 1, kNaN, kNaN, kNaN, kNaN}));
  EXPECT_TRUE(gives(logsumexp(x, Axes{1}), {1000 + std::log(2), 0, -kInf, kInf}));
  EXPECT_TRUE(gives(log_softmax(in(F64, {1000, 1000, -kInf})), {-std::log(2), -std::log(2), -kInf}));
}

TEST_F(Interpreter, VarianceIsStableAndExactOnConstantRows) {
  const Value x = in(F32, {10000, 10001, 10002, 10003});
  EXPECT_TRUE(gives(var(x), {1.25}));
  EXPECT_TRUE(gives(stddev(x, {}, false, 1), {std::sqrt(5.0 / 3)}, 2e-7));
  EXPECT_TRUE(gives(var(x, {}, false, 5), {kInf}));
  EXPECT_TRUE(gives(var(in(F32, {3e30, -1e30, 1e30})), {kInf}));
  EXPECT_TRUE(gives(layer_norm(x, in(F16, {2}), in(F64, {1}), {0}, 2.75), {-0.5, 0.5, 1.5, 2.5}));
  EXPECT_TRUE(gives(rms_norm(in(BF16, {2, -4}), in(F32, {1, 3}), {0}, 6), {0.5, -3}));
  Dice dice(1);
  for (const DType dtype : {F32, F64}) {
    const Value rows =
        broadcast_to(in(random_tensor(dice, dtype, {50, 1}, {1, 1}, Contents::Smooth)), {50, 67});
    EXPECT_TRUE(gives(any(not_equal(mean(rows, Axes{1}, true), rows)), {1}));
    EXPECT_TRUE(gives(any(var(rows, Axes{1})), {0}));
    EXPECT_TRUE(gives(any(layer_norm(rows)), {0}));
  }
}

TEST_F(Interpreter, ActivationsAreRightInBothTails) {
  const Value x = in(F64, {-kInf, -700, -1, 0, 2, 800, kInf, kNaN});
  const double tiny = std::exp(-700);
  EXPECT_TRUE(gives(sigmoid(x), {0, tiny, 0.2689414213699951, 0.5, 0.8807970779778824, 1, 1, kNaN}, 1e-15));
  EXPECT_TRUE(
      gives(silu(x), {0, -700 * tiny, -0.2689414213699951, 0, 1.7615941559557649, 800, kInf, kNaN}, 1e-15));
  EXPECT_TRUE(gives(gelu(x), {0, 0, -0.15865525393145705, 0, 1.9544997361036416, 800, kInf, kNaN}, 1e-15));
  EXPECT_TRUE(
      gives(gelu(x, true), {0, 0, -0.1588080093917233, 0, 1.954597694087775, 800, kInf, kNaN}, 1e-15));
  EXPECT_TRUE(gives(relu(x), {0, 0, 0, 0, 2, 800, kInf, kNaN}));
}

TEST(Philox, MatchesThePublishedKnownAnswers) {
  using graph::philox_block;
  using graph::PhiloxBlock;
  EXPECT_EQ(philox_block({}, {}), (PhiloxBlock{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox_block({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}),
            (PhiloxBlock{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox_block({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
            (PhiloxBlock{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

// Users rely on these numbers staying the same in every release.
TEST_F(Interpreter, RandomStreamsAreFrozen) {
  const Value key = in(U32, {1, 2});
  const auto word = [](std::uint32_t stream, std::uint32_t i) -> std::uint64_t {
    return graph::philox_block({i / 4, 0, stream, 0}, {1, 2})[i % 4];
  };
  const auto top = [&](std::uint32_t stream, std::uint32_t i, int bits) {
    return std::ldexp(static_cast<double>(word(stream, i) >> (32 - bits)), -bits);
  };
  const auto wide = [&](std::uint32_t stream, std::uint32_t i) {
    return top(stream, i, 27) + top(stream + 1, i, 26) * 0x1p-27;
  };
  const auto gaussian = [](double u, double v) {
    return std::sqrt(-2 * std::log(1 - u)) * std::cos(2 * M_PI * v);
  };
  const auto six = [](DType dtype, auto element) {
    return tensor(dtype, {element(0), element(1), element(2), element(3), element(4), element(5)}, {3, 2});
  };
  EXPECT_TRUE(same(run(random::bits(key, {3, 2})), six(U32, [&](int i) { return word(0, i); })));
  EXPECT_TRUE(same(run(random::split(key, 3)), six(U32, [&](int i) { return word(4, i); })));
  EXPECT_TRUE(same(run(random::uniform(key, {3, 2}, BF16)), six(BF16, [&](int i) { return top(0, i, 8); })));
  EXPECT_TRUE(same(run(random::uniform(key, {3, 2}, F16)), six(F16, [&](int i) { return top(0, i, 11); })));
  EXPECT_TRUE(same(run(random::uniform(key, {3, 2})), six(F32, [&](int i) { return top(0, i, 24); })));
  EXPECT_TRUE(same(run(random::uniform(key, {3, 2}, F64)), six(F64, [&](int i) { return wide(0, i); })));
  EXPECT_TRUE(same(run(random::normal(key, {3, 2})),
                   six(F32, [&](int i) { return gaussian(top(0, i, 24), top(1, i, 24)); }), {2e-6}));
  EXPECT_TRUE(same(run(random::normal(key, {3, 2}, F64)),
                   six(F64, [&](int i) { return gaussian(wide(0, i), wide(2, i)); }), {4e-15}));
}

TEST_F(Interpreter, DropoutKeepsWhereBernoulliIsTrue) {
  const Value key = in(U32, {7, 9});
  const Value x = full(g, {1000}, 3, F16);
  const double drawn = elements(run(random::uniform(key, {1})))[0].to_double();
  for (const double rate : {0.0, 1e-12, 0.1, 1 - drawn, 1 - drawn - 0x1p-24, 1.0}) {
    const Value keep = random::bernoulli(key, full(g, {}, 1 - rate, F32), x.shape());
    const Value expected = where(keep, full_like(x, 3 * static_cast<float>(1 / (1 - rate))), full_like(x, 0));
    EXPECT_TRUE(same(run(dropout(x, rate, key)), run(expected))) << rate;
  }
}

TEST(Results, NeverShareMemory) {
  Graph g;
  const Value x = g.input("x", F32, {2});
  g.output(x);
  g.output(x);
  const Tensor input = tensor(F32, {1, 2});
  const Tensors results = interpret(g, {input});
  EXPECT_NE(results[0].data(), results[1].data());
  for (const Tensor& result : results) {
    EXPECT_NE(result.data(), input.data());
    EXPECT_TRUE(same(result, input));
  }
}

}  // namespace
}  // namespace frit::test
