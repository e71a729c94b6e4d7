#pragma once

// Seeded random graphs, each with inputs and with the distance that two correct evaluations may lie apart:
//
//   const RandomCase sample = random_case(seed, Family::Exact);
//   EXPECT_TRUE(sample.agree(compile(sample.graph).run(sample.inputs), interpret(sample.graph,
//   sample.inputs)));

#include <string>
#include <utility>
#include <vector>

#include "frit/contraction.h"
#include "frit/gradient.h"
#include "frit/program.h"
#include "graph/build/build.h"
#include "graph/build/convolution.h"
#include "graph/build/pooling.h"
#include "graph/shapes.h"
#include "random_views.h"

namespace frit::test {

enum class Family : std::uint8_t {
  Exact,    ///< Every correct evaluation gives the same bits, NaN payloads apart. Inputs hold special values.
  Inexact,  ///< Adds maths functions, float sums and composed ops, and bounds how far their errors can grow.
};

struct Limits {
  int steps = 12;                    ///< Each adds a few nodes.
  std::int64_t max_elements = 5000;  ///< Of any value that later steps build on.
  bool updates = false;              ///< Whether some results go into the arguments.
  bool matmuls = false;              ///< Whether some steps are matmuls, alone or in chains.
};

struct RandomCase {
  Graph graph;
  Tensors inputs;
  std::vector<Tolerance> tolerances;  ///< One for each output.
  std::vector<Update> updates;

  /// Whether both are correct results. A failure prints the graph.
  [[nodiscard]] testing::AssertionResult agree(const Tensors& actual, const Tensors& expected) const {
    if (actual.size() != expected.size())
      return testing::AssertionFailure() << "the numbers of results differ";
    for (std::size_t i = 0; i < expected.size(); ++i) {
      testing::AssertionResult result = same(actual[i], expected[i], tolerances[i]);
      if (!result) return result << ", in result " << i << " of\n" << to_string(graph);
    }
    return testing::AssertionSuccess();
  }
};

class GraphGenerator {
 public:
  GraphGenerator(std::uint64_t seed, Family family, Limits limits)
      : dice_(seed), family_(family), limits_(limits) {}

  RandomCase generate() && {
    pool_.push_back(input(random_shape(dice_, limits_.max_elements), random_dtype()));
    std::vector<bool> used{false};
    while (std::ssize(pool_) <= limits_.steps) {
      const std::int64_t source = dice_.one_in(3) ? dice_.below(std::ssize(pool_)) : std::ssize(pool_) - 1;
      Known next = step(pool_[source]);
      // An error bound that has grown loose would hide mistakes.
      const bool tight = next.error <= 1e-3 * next.bound && (next.error == 0 || next.bound < kLargest);
      if (!tight || next.value.rank() > 6 || num_elements(next.value.shape()) > limits_.max_elements)
        continue;
      if (next.bound >= kLargest || !is_float(next.value.dtype())) next = {next.value};
      pool_.push_back(next);
      used[source] = true;
      used.push_back(false);
    }
    for (std::size_t i = 0; i < pool_.size(); ++i) {
      if (!used[i] || dice_.one_in(10)) output(pool_[i]);
    }
    for (std::size_t i = 0; limits_.updates && i < result_.inputs.size(); ++i) {
      if (i == 0 || dice_.one_in(2)) update(i);
    }
    return std::move(result_);
  }

 private:
  using Op = graph::Op;

  /// Bounds are followed only up to here, where nothing overflows even in float16.
  static constexpr double kLargest = 6e4;
  /// Rounding errors allowed to one inexact op, in units of epsilon times the bound on its result.
  static constexpr double kUlps = 8;

  /// A value and what is known of its elements. One with an error is finite, and float32 or float64.
  struct Known {
    Value value;
    double bound = kInf;  ///< On their magnitude. It is finite only for floats that hold no NaN.
    double error = 0;     ///< How far two correct evaluations can differ.
    bool whole = false;   ///< They are integers, so that their sums are exact in any order.

    [[nodiscard]] Known with(const Value& other) const { return {other, bound, error, whole}; }
    [[nodiscard]] Known joined(const Known& b, const Value& either) const {
      return {either, std::max(bound, b.bound), std::max(error, b.error), whole && b.whole};
    }
  };

  DType random_dtype() { return dice_.one_in(2) ? DType::F32 : static_cast<DType>(dice_.below(kNumDTypes)); }

  Known input(const Shape& shape, DType dtype) {
    const Strides strides = dice_.one_in(3) ? random_strides(dice_, shape) : dense_strides(shape);
    const auto contents = static_cast<Contents>(dice_.below(3));
    result_.inputs.push_back(random_tensor(dice_, dtype, shape, strides, contents));
    const Value value =
        result_.graph.input("x" + std::to_string(result_.inputs.size()), dtype, shape, strides);
    if (!is_float(dtype) || contents == Contents::Wild) return {value};
    return {value, 4, 0, contents == Contents::Whole};
  }

  void output(const Known& x) {
    const bool narrowed = x.error > 0 && dice_.one_in(4);
    const DType dtype = narrowed ? dice_.pick<DType>({DType::F16, DType::BF16}) : x.value.dtype();
    result_.graph.output(astype(x.value, dtype));
    constexpr double kHalfSubnormal = 0x1p-24;
    result_.tolerances.push_back(narrowed ? Tolerance{2 * x.error + kHalfSubnormal, epsilon(dtype)}
                                          : Tolerance{x.error});
  }

  /// Writes something that may depend on any argument into a part of one, unless its elements repeat.
  void update(std::size_t argument) {
    const graph::Input& input = result_.graph.body().inputs()[argument];
    const Value old(result_.graph, input.node);
    if (std::count(input.strides.begin(), input.strides.end(), 0) > 0 || num_elements(old.shape()) == 0)
      return;
    Value value = old;
    for (int terms = 0; terms < 2; ++terms) {
      const Value term = partner(old.shape(), old.dtype()).value;
      value = dice_.one_in(4) ? broadcast_to(term, old.shape()) : maximum(value, term) + term;
    }
    Update made{result_.tolerances.size(), argument};
    if (dice_.one_in(3)) {
      std::vector<Slice> box;
      for (const std::int64_t extent : old.shape()) {
        made.corner.push_back(dice_.below(extent) / 2);
        const std::int64_t count = extent - made.corner.back();
        box.push_back({dice_.one_in(4) ? Length() : made.corner.back(), count});
      }
      value = slice(value, box);
    }
    output({value});
    result_.updates.push_back(made);
  }

  static Known cast(const Known& x, DType dtype) {
    const Value value = astype(x.value, dtype);
    if (!is_float(dtype)) return {value};
    if (x.value.dtype() == dtype) return x;
    return rounded(x.with(value));
  }

  /// Allows for the rounding of an exact op, which two evaluations do alike only if their operands are the
  /// same.
  static Known rounded(Known x) {
    const double unit = epsilon(x.value.dtype()) * x.bound;
    if (x.error > 0) x.error += unit;
    x.bound += unit;
    return x;
  }

  /// A float32 or float64 with a bound.
  static Known tamed(const Known& x) {
    Known wide = cast(x, x.value.dtype() == DType::F64 ? DType::F64 : DType::F32);
    if (wide.bound < kInf) return wide;
    const Value four = full_like(wide.value, 4);
    return {where(less_equal(abs(wide.value), four), wide.value, four), 4, 0, !is_float(x.value.dtype())};
  }

  /// Scaled by a power of two to a magnitude of at most `bound`.
  static Known within(const Known& x, double bound) {
    Known tame = tamed(x);
    if (tame.bound <= bound) return tame;
    const double scale = std::exp2(std::floor(std::log2(bound / tame.bound)));
    return {tame.value * scale, tame.bound * scale, tame.error * scale};
  }

  /// The result of an inexact op on `x`, which grows an error in `x` by at most `slope`.
  static Known inexact(const Value& value, const Known& x, double bound, double slope) {
    return {value, bound, slope * x.error + kUlps * epsilon(value.dtype()) * bound};
  }

  /// The sign and the payload of a NaN are not defined, so no op may look at them.
  static Value without_nan(const Value& x) { return where(isnan(x), full_like(x, 1), x); }

  static bool broadcasts_to(const Shape& from, const Shape& to) {
    const auto stretches = [](std::int64_t a, std::int64_t b) { return a == 1 || a == b; };
    return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(), stretches);
  }

  /// An earlier value, a new input, a constant or an iota that broadcasts to `shape`.
  Known partner(const Shape& shape, DType dtype, bool exact = true) {
    for (int attempt = 0; attempt < 3; ++attempt) {
      const Known& earlier = pool_[dice_.below(std::ssize(pool_))];
      const bool usable = earlier.error == 0 || (!exact && graph::accepts(Op::Fma, dtype));
      if (usable && broadcasts_to(earlier.value.shape(), shape)) return cast(earlier, dtype);
    }
    if (dice_.one_in(4)) {
      const Scalar number = random_scalar(dice_, dtype, dice_.one_in(2) ? Contents::Wild : Contents::Whole);
      const double size = std::fabs(number.to_double());
      const Value constant = full(result_.graph, {}, number, dtype);
      return is_float(dtype) && size <= 4 ? Known{constant, 4, 0, size == std::floor(size)} : Known{constant};
    }
    if (!shape.empty() && dice_.one_in(8))
      return {astype(iota(result_.graph, shape, dice_.below(std::ssize(shape))), dtype)};
    Shape smaller(shape.begin() + (dice_.one_in(4) ? dice_.below(std::ssize(shape) + 1) : 0), shape.end());
    for (std::int64_t& extent : smaller) extent = dice_.one_in(4) ? 1 : extent;
    return input(smaller, dtype);
  }

  /// A partner of the shape of `x`. If either has an error, both are made fit to carry it.
  std::pair<Known, Known> pair_with(const Known& x) {
    Known other = partner(x.value.shape(), x.value.dtype(), /*exact=*/false);
    other.value = broadcast_to(other.value, x.value.shape());
    if (x.error == 0 && other.error == 0) return {x, other};
    return {tamed(x), tamed(other)};
  }

  Known step(const Known& x) {
    if (limits_.matmuls && dice_.one_in(4)) return dice_.one_in(3) ? product_chain(x) : product(x);
    if (x.error == 0 && dice_.one_in(16)) return windowed(x);
    if (family_ == Family::Inexact && dice_.one_in(3)) {
      switch (dice_.below(4)) {
        case 0: return maths(x);
        case 1: return activation(within(x, 4));
        default: return normalisation(within(x, 2));
      }
    }
    switch (dice_.below(16)) {
      case 0:
        return x.error == 0 ? cast(x, random_dtype()) : cast(x, dice_.pick<DType>({DType::F32, DType::F64}));
      case 1: return concatenation(x);
      case 2: return dice_.one_in(2) ? gather(x) : selection(x);
      case 3: return x.error == 0 ? (dice_.one_in(2) ? extra(x) : sequential(x)) : x;
      case 4:
      case 5:
      case 6: return x.with(random_view(dice_, x.value));
      case 7:
      case 8:
      case 9: return reduced_and_broadcast(x);
      case 10: return reduction(x, dice_.one_in(2));
      case 11:
      case 12: {
        const auto [a, b] = pair_with(x);
        return arithmetic(a, b);
      }
      default: return x.error == 0 ? exact_primitive(x.value) : x.with(abs(x.value));
    }
  }

  Known arithmetic(const Known& a, const Known& b) {
    const DType dtype = a.value.dtype();
    const bool whole = a.whole && b.whole;
    const std::int64_t choice = dice_.below(8);
    if (choice == 0) return a.joined(b, maximum(a.value, b.value));
    if (choice == 1) return a.joined(b, minimum(b.value, a.value));
    const Value value = choice < 4                           ? a.value * b.value
                        : choice < 6 || dtype == DType::Bool ? a.value + b.value
                                                             : b.value - a.value;
    if (a.bound == kInf || b.bound == kInf) return {value};
    if (choice < 4) return rounded({value, a.bound * b.bound, a.error * b.bound + b.error * a.bound, whole});
    return rounded({value, a.bound + b.bound, a.error + b.error, whole});
  }

  /// Any row of the op table that is elementwise, takes `dtype`, and is or is not exact on it.
  const graph::OpInfo& random_op(DType dtype, bool exact) {
    while (true) {
      const graph::OpInfo& op = graph::op_table()[dice_.below(std::ssize(graph::op_table()))];
      const bool fitting = op.kind == graph::OpKind::Elementwise && accepts(op.op, dtype);
      if (fitting && (op.exact || !is_float(dtype)) == exact) return op;
    }
  }

  Value emit(Op op, DType dtype, const std::vector<Value>& operands) const {
    graph::Node node{.op = op, .dtype = dtype, .shape = operands[0].shape()};
    for (const Value& operand : operands) node.operands.push_back(broadcast_to(operand, node.shape).id());
    return graph::emit(result_.graph, std::move(node));
  }

  Known exact_primitive(const Value& x) {
    const graph::OpInfo& op = random_op(x.dtype(), /*exact=*/true);
    if (op.op == Op::Select) return selection({x});
    if (op.op == Op::Cast) return {astype(x, random_dtype())};
    if (op.op == Op::SignBit) return {signbit(without_nan(x))};
    if (op.op == Op::Bitcast) {
      DType other = random_dtype();
      while (size_of(other) != size_of(x.dtype())) other = random_dtype();
      return {bitcast(without_nan(x), other)};
    }
    std::vector<Value> operands{x};
    while (std::ssize(operands) < op.arity) operands.push_back(partner(x.shape(), x.dtype()).value);
    if (op.op == Op::CopySign) operands[1] = without_nan(operands[1]);
    const bool compares = op.op == Op::Eq || op.op == Op::Ne || op.op == Op::Lt || op.op == Op::Le;
    return {emit(op.op, compares ? DType::Bool : x.dtype(), operands)};
  }

  Known selection(const Known& x) {
    const auto [a, b] = pair_with(x);
    return a.joined(b, where(partner(x.value.shape(), DType::Bool).value, a.value, b.value));
  }

  Known concatenation(const Known& x) {
    if (x.value.rank() == 0) return x;
    const auto [a, b] = pair_with(x);
    const std::int64_t axis = dice_.below(x.value.rank());
    std::vector<Value> parts{a.value, random_slice(dice_, b.value, axis)};
    if (dice_.one_in(3)) parts.insert(parts.begin(), random_slice(dice_, a.value, axis));
    return a.joined(b, concat(parts, axis));
  }

  /// Valid indices along `axis` of `x`, negative ones among them.
  Value indices_into(const Value& x, std::int64_t axis) {
    Shape shape = x.shape();
    const std::int64_t extent = shape[axis];
    if (dice_.one_in(2)) shape[axis] = dice_.pick<std::int64_t>({1, 3, 17});
    const Value any = partner(shape, dice_.one_in(2) ? DType::I32 : DType::I64).value;
    return broadcast_to(remainder(any * 7, full_like(any, 2 * extent)) - extent, shape);
  }

  Known gather(const Known& x) {
    if (num_elements(x.value.shape()) < 2) return x;
    const std::int64_t axis = dice_.below(x.value.rank());
    return x.with(take_along_axis(x.value, indices_into(x.value, axis), axis));
  }

  Known sequential(const Known& x) {
    if (num_elements(x.value.shape()) < 2) return x;
    const std::int64_t axis = dice_.below(x.value.rank());
    const DType dtype = x.value.dtype();
    const auto combine = static_cast<Combine>(dice_.below(is_float(dtype) ? 5 : 8));
    if (dice_.one_in(2)) {
      const Value indices = indices_into(x.value, axis);
      return {scatter(x.value, indices, partner(indices.shape(), dtype).value, axis, combine)};
    }
    // A long sum is blocked, so only small integers give the same bits.
    const bool sums_floats = combine == Combine::Add && is_float(dtype);
    return {scan(sums_floats ? round(within(x, 4).value) : x.value, axis, combine)};
  }

  /// Convolutions and pools of small integers, whose sums are exact. Also what they and attention are made
  /// of.
  Known windowed(const Known& x) {
    const Value& value = x.value;
    if (value.rank() < 2 || value.rank() > 4 || num_elements(value.shape()) == 0) return x;
    const auto whole = [](const Known& any) { return astype(round(within(any, 4).value), DType::F32); };
    const Value data = value.rank() == 2 ? expand_dims(whole(x), 0) : whole(x);
    graph::Convolution conv{dice_.one_in(3) ? data.shape()[1] : 1, {}};
    for (std::int64_t axis = 2; axis < data.rank(); ++axis) {
      const std::int64_t size = 1 + dice_.below(3);
      const std::int64_t stride = 1 + dice_.below(2);
      conv.slidings.push_back(graph::slide("test", data.shape()[axis], size, stride, 1, size / 2, size / 2));
    }
    const Shape channels{conv.groups * dice_.pick<std::int64_t>({1, 2, 9}), data.shape()[1] / conv.groups};
    const auto given = [&](const Shape& shape) { return whole(input(shape, DType::F32)); };
    const auto filters = [&] { return given(graph::concatenated(channels, sizes_of(conv.slidings))); };
    const Shape results = graph::concatenated({data.shape()[0], channels[0]}, counts_of(conv.slidings));
    switch (dice_.below(8)) {
      case 0: return {conv.results(data, filters())};
      case 1: {
        const Value y = given(results);
        return {data + conv.data(y, filters(), {data.shape().begin() + 2, data.shape().end()})};
      }
      case 2: return {conv.filters(data, given(results))};
      case 3: return {graph::pool(Op::MaxPool, data, conv.slidings)};
      case 4: return {graph::pool(Op::SumPool, data, conv.slidings)};
      case 5:
        return x.with(graph::windows_along(value, 0, std::min<std::int64_t>(value.shape()[0], 2), 1, 1));
      case 6: return x.with(graph::emit(Op::Innermost, value.dtype(), value.shape(), {value}, {0}));
      default: {
        const Shape matrix(value.shape().end() - 2, value.shape().end());
        return x.with(
            where(graph::emit(result_.graph, {Op::Causal, DType::Bool, matrix}), value, full_like(value, 0)));
      }
    }
  }

  Value key() { return input({2}, DType::U32).value; }

  /// The exact ops that are composed or random.
  Known extra(const Known& x) {
    const Value& value = x.value;
    switch (dice_.below(5)) {
      case 0: {
        const auto depth = dice_.pick<std::int64_t>({3, 17});
        return {one_hot(value, depth, dice_.below(value.rank() + 1)), 1, 0, true};
      }
      case 1:
        if (is_float(value.dtype()) && dice_.one_in(8))
          return x.with(graph::emit(graph::Op::StandIn, value.dtype(), value.shape(), {value, -(-value)}));
        return x.with(value.dtype() == DType::Bool || dice_.one_in(4) ? stop_gradient(value) : relu(value));
      case 2: return {bitwise_xor(astype(value, DType::U32), random::bits(key(), value.shape()))};
      case 3:
        return is_float(value.dtype()) ? Known{value + random::uniform(key(), value.shape(), value.dtype())}
                                       : x;
      default: return is_float(value.dtype()) ? Known{dropout(value, 0.3, key()), 2 * x.bound} : x;
    }
  }

  Known reduction(const Known& x, bool keepdims) {
    const Value& value = x.value;
    const Axes axes = random_axes(dice_, value.rank());
    const auto count = static_cast<double>(graph::reduced_count(value.shape(), axes));
    const std::int64_t choice = count == 0 ? 5 : dice_.below(10);
    if (choice < 3) return x.with((dice_.one_in(3) ? min : max)(value, axes, keepdims));
    if (choice == 3 && x.error == 0)
      return {dice_.pick<decltype(&any)>({argmin, argmax, argmax, any, all})(value, axes, keepdims)};
    if (!is_float(value.dtype())) {
      return {(choice == 4 ? prod : sum)(value.dtype() == DType::Bool ? astype(value, DType::I32) : value,
                                         axes, keepdims)};
    }
    if (choice == 4 && x.error == 0) {
      const Value one = full_like(value, 1);
      return {prod(where(less(value, one), -one, one), axes, keepdims), 1, 0, true};
    }
    const auto sums_exactly = [&](const Known& y) {
      return y.whole && y.error == 0 && count * y.bound < 0x1p24;
    };
    Known terms = sums_exactly(x) ? x : tamed(x);
    if (!sums_exactly(terms) && family_ == Family::Exact) {
      terms = {astype(round(within(x, 4).value), value.dtype()), 4, 0, true};
    }
    const bool averaged = count > 0 && dice_.one_in(3);
    const Value total = (averaged ? mean : sum)(terms.value, axes, keepdims);
    const double growth = averaged ? 1 : std::max(count, 1.0);
    if (!sums_exactly(terms)) return inexact(total, terms, growth * terms.bound, growth);
    return growth * terms.bound < kLargest ? rounded({total, growth * terms.bound, 0, !averaged})
                                           : Known{total};
  }

  Known reduced_and_broadcast(const Known& x) {
    const Known reduced = reduction(x, /*keepdims=*/true);
    if (x.error == 0 && reduced.error == 0) return arithmetic(x, cast(reduced, x.value.dtype()));
    const Known tame = tamed(x);
    return arithmetic(tame, cast(tamed(reduced), tame.value.dtype()));
  }

  /// Between 1/4 and 3/4 no maths function exceeds 3, nor its slope 6. Only acosh needs 1 more.
  Known maths(const Known& x) {
    const auto centred = [](const Known& any, double centre) {
      const Known small = within(any, 0.25);
      return rounded({small.value + centre, centre + 0.25, small.error});
    };
    const graph::OpInfo& op = random_op(DType::F32, /*exact=*/false);
    const Known a = centred(x, op.op == Op::Acosh ? 1.5 : 0.5);
    const DType dtype = a.value.dtype();
    if (op.arity == 1) return inexact(emit(op.op, dtype, {a.value}), a, 3, 6);
    const Known b = centred(partner(a.value.shape(), dtype), 0.5);
    return inexact(emit(op.op, dtype, {a.value, b.value}), a, 3, 6);
  }

  /// `x` is within 4.
  Known activation(const Known& x) {
    switch (dice_.below(5)) {
      case 0: return inexact(sigmoid(x.value), x, 1, 0.25);
      case 1: return inexact(silu(x.value), x, 4, 1.2);
      case 2: return inexact(x.value + random::normal(key(), x.value.shape(), x.value.dtype()), x, 13, 1);
      default: return inexact(gelu(x.value, dice_.one_in(2)), x, 4, 1.2);
    }
  }

  /// `x` is within 2. An eps of 1 keeps the norms well conditioned.
  Known normalisation(const Known& x) {
    const Value& value = x.value;
    const Axes axes = random_axes(dice_, value.rank());
    const auto count = static_cast<double>(graph::reduced_count(value.shape(), axes));
    if (count == 0) return x;
    const bool keepdims = dice_.one_in(2);
    const auto parameter = [&] {
      return dice_.one_in(2) ? std::optional(within(partner(value.shape(), random_dtype()), 1).value)
                             : std::nullopt;
    };
    const double peak = std::min(1.0, std::exp(4) / count);
    switch (dice_.below(7)) {
      case 0:
        return dice_.one_in(2) ? inexact(var(value, axes, keepdims), x, 4, 4)
                               : inexact(stddev(value, axes, keepdims), x, 2, 1);
      case 1: return inexact(logsumexp(value, axes, keepdims), x, 3 + std::log(count), 1);
      case 2: return inexact(log_softmax(value, axes), x, 5 + std::log(count), 2);
      case 3: return inexact(rms_norm(value, parameter(), axes, 1), x, 2, 2);
      case 4: {
        const std::optional<Value> weight = parameter();
        return inexact(layer_norm(value, weight, parameter(), axes, 1), x, 5, 4);
      }
      default: return inexact(softmax(value, axes), x, peak, 2 * peak);
    }
  }

  /// A matrix with `depth` rows, or a stack of them, that `x` can be multiplied by. It may be a transposed
  /// view.
  Known factor(const Known& x, std::int64_t depth) {
    const Shape& stack = x.value.shape();
    Shape shape(stack.begin(), stack.end() - std::min<std::int64_t>(x.value.rank(), 2));
    for (std::int64_t& extent : shape) extent = dice_.one_in(4) ? 1 : extent;
    const auto width = dice_.pick<std::int64_t>({1, 2, 3, 7, 16, 17, 33, 67, depth});
    const bool transposed = dice_.one_in(2);
    shape.insert(shape.end(), {transposed ? width : depth, transposed ? depth : width});
    const Known other = dice_.one_in(2) ? input(shape, x.value.dtype()) : partner(shape, x.value.dtype());
    const Value matrices = broadcast_to(other.value, shape);
    return other.with(transposed ? matrix_transpose(matrices) : matrices);
  }

  /// A matmul with `x` on either side.
  Known product(const Known& x) {
    if (x.value.rank() == 0) return x;
    Known a = x;
    Known b = factor(x, x.value.shape().back());
    const bool swapped = x.value.rank() > 1 && dice_.one_in(3);
    const auto multiply = [&](std::optional<DType> dtype) {
      return swapped ? matmul(matrix_transpose(b.value), matrix_transpose(a.value), dtype)
                     : matmul(a.value, b.value, dtype);
    };
    const DType dtype = x.value.dtype();
    if (!is_float(dtype)) return {multiply(dtype)};

    const double count = std::max(static_cast<double>(x.value.shape().back()), 1.0);
    const bool exact = x.error == 0 && (family_ == Family::Exact || dice_.one_in(3));
    for (Known* side : {&a, &b}) {
      if (exact && !(side->whole && side->bound <= 16)) {
        *side = {astype(round(within(*side, 4).value), dtype), 4, 0, true};
      } else if (side->bound > 16) {
        *side = cast(within(*side, 4), dtype);
      }
    }
    const double bound = count * a.bound * b.bound;
    const Value wide = multiply(graph::working_dtype(dtype));
    if (!exact) return inexact(wide, a, bound, count * b.bound);
    if (bound >= kLargest) return {multiply(dtype)};
    return dice_.one_in(2) ? Known{wide, bound, 0, true} : rounded({multiply(dtype), bound, 0, true});
  }

  /// Two matmuls with a map or a row reduction between them, as in attention.
  Known product_chain(const Known& x) {
    Known scores = product(x);
    if (num_elements(scores.value.shape()) < 2) return scores;
    if (family_ == Family::Inexact && dice_.one_in(2)) {
      const Known small = within(scores, 2);
      return product(dice_.one_in(3) ? activation(small) : inexact(softmax(small.value), small, 1, 2));
    }
    if (dice_.one_in(2)) return product(arithmetic(scores, scores.with(max(scores.value, Axes{-1}, true))));
    const auto [a, b] = pair_with(scores);
    return product(arithmetic(a, b));
  }

  Dice dice_;
  Family family_;
  Limits limits_;
  RandomCase result_;
  std::vector<Known> pool_;
};

inline RandomCase random_case(std::uint64_t seed, Family family, Limits limits = {}) {
  return GraphGenerator(seed, family, limits).generate();
}

}  // namespace frit::test
