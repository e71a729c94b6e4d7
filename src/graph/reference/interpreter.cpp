#include "graph/reference/interpreter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>
#include <type_traits>
#include <utility>

#include "frit/error.h"
#include "graph/arguments.h"
#include "graph/reference/elements.h"
#include "graph/shapes.h"
#include "support/check.h"
#include "support/format.h"
#include "support/interrupt.h"

namespace frit::graph {
namespace {

// Every operand and every result below is dense and row-major.

/// The node's tensor, with `element(i)` at row-major index i.
template <typename Element>
Tensor generate(const Node& node, Element element) {
  Tensor result(node.dtype, node.shape);
  for (std::int64_t i = 0, size = result.size(); i < size; ++i) store(result, i, element(i));
  return result;
}

/// `Word` has the size of an element.
template <typename Word>
void copy_strided(const Tensor& to, const char* from, const Strides& strides) {
  constexpr std::int64_t kSize = sizeof(Word);
  Shape rows = to.shape();
  const std::int64_t length = rows.empty() ? 1 : std::exchange(rows.back(), 1);
  const std::int64_t step = rows.empty() ? 0 : strides.back();
  for_each_offset(rows, strides, [&, data = to.data<char>()](std::int64_t row, std::int64_t offset) {
    for (std::int64_t i = 0; i < length; ++i)
      std::memcpy(data + (row * length + i) * kSize, from + (offset + i * step) * kSize, kSize);
  });
}

/// A dense copy of the elements of `x` that `strides` reach from the offset `start`.
Tensor read_strided(const Tensor& x, const Shape& shape, const Strides& strides, std::int64_t start = 0) {
  Tensor result(x.dtype(), shape);
  if (result.size() == 0) return result;
  const char* const first = x.data<char>() + start * size_of(x.dtype());
  switch (size_of(x.dtype())) {
    case 1: copy_strided<std::uint8_t>(result, first, strides); break;
    case 2: copy_strided<std::uint16_t>(result, first, strides); break;
    case 4: copy_strided<std::uint32_t>(result, first, strides); break;
    default: copy_strided<std::uint64_t>(result, first, strides);
  }
  return result;
}

Tensor dense_copy(const Tensor& x) { return read_strided(x, x.shape(), x.strides()); }

/// A caller's bool may be any byte.
Tensor input(const Node& node, const Tensor& argument) {
  const Tensor x = dense_copy(argument);
  return x.dtype() == DType::Bool ? generate(node, [&](std::int64_t i) { return load(x, i); }) : x;
}

/// Writes `part` into the block of `whole` that begins at the offset `start`.
void write_block(const Tensor& whole, const Tensor& part, std::int64_t start) {
  for_each_offset(part.shape(), whole.strides(),
                  [&](std::int64_t i, std::int64_t offset) { store(whole, start + offset, load(part, i)); });
}

Tensor permute(const Tensor& x, const Axes& order) {
  return read_strided(x, entries_at(x.shape(), order), entries_at(x.strides(), order));
}

Tensor broadcast(const Node& node, const Tensor& x) {
  Strides strides = x.strides();
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (x.shape()[axis] == 1) strides[axis] = 0;
  }
  return read_strided(x, node.shape, strides);
}

Tensor slice(const Node& node, const Tensor& x) {
  Strides strides = x.strides();
  std::int64_t start = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    start += node.ints[2 * axis] * strides[axis];
    strides[axis] *= node.ints[2 * axis + 1];
  }
  return read_strided(x, node.shape, strides, start);
}

Tensor window(const Node& node, const Tensor& x) {
  const std::int64_t axis = node.ints[0];
  Strides strides = x.strides();
  strides.insert(strides.begin() + axis, strides[axis] * node.ints[2]);
  strides[axis + 1] *= node.ints[1];
  return read_strided(x, node.shape, strides);
}

Tensor constant(const Node& node) {
  const Tensor element(node.dtype, {});
  store(element, 0, node.scalar);
  return read_strided(element, node.shape, Strides(node.shape.size()));
}

Tensor iota(const Node& node) {
  const std::int64_t stride = dense_strides(node.shape)[node.ints[0]];
  const std::int64_t extent = node.shape[node.ints[0]];
  return generate(node, [&](std::int64_t i) { return i / stride % extent; });
}

Tensor pad(const Node& node, const Tensor& x) {
  Tensor result = constant(node);
  if (x.size() == 0) return result;
  write_block(
      result, x,
      std::inner_product(node.ints.begin(), node.ints.end(), result.strides().begin(), std::int64_t{0}));
  return result;
}

Tensor concat(const Node& node, const Tensors& parts) {
  Tensor result(node.dtype, node.shape);
  const std::int64_t axis = node.ints[0];
  std::int64_t start = 0;
  for (const Tensor& part : parts) {
    write_block(result, part, start * result.strides()[axis]);
    start += part.shape()[axis];
  }
  return result;
}

/// Calls `visit(i, offset)` with the offset in `x` that index number i names.
template <typename Visit>
void for_each_place(const Node& node, const Tensor& x, const Tensor& indices, Visit visit) {
  const std::int64_t axis = node.ints[0];
  const std::int64_t extent = x.shape()[axis];
  Strides off_axis = x.strides();
  off_axis[axis] = 0;
  for_each_offset(indices.shape(), off_axis, [&](std::int64_t i, std::int64_t offset) {
    const std::int64_t index = load(indices, i).to_int();
    if (index < -extent || index >= extent) {
      throw IndexError(text("{}: index {} is out of bounds for axis {} with size {}", info(node.op).name,
                            index, axis, extent));
    }
    visit(i, offset + (index < 0 ? index + extent : index) * x.strides()[axis]);
  });
}

Tensor gather(const Node& node, const Tensor& x, const Tensor& indices) {
  Tensor result(node.dtype, node.shape);
  for_each_place(node, x, indices,
                 [&](std::int64_t i, std::int64_t offset) { store(result, i, load(x, offset)); });
  return result;
}

Tensor random_bits(const Node& node, const Tensor& key) {
  const std::int64_t draws =
      num_elements(Lengths(node.shape.begin() + std::ssize(key.shape()) - 1, node.shape.end()));
  PhiloxBlock block{};
  return generate(node, [&](std::int64_t place) {
    const std::uint32_t* words = key.data<std::uint32_t>() + 2 * (place / draws);
    const std::int64_t i = place % draws;
    if (i % 4 == 0) {
      const PhiloxBlock counter{static_cast<std::uint32_t>(i / 4), static_cast<std::uint32_t>(i / 4 >> 32),
                                static_cast<std::uint32_t>(node.ints[0]), 0};
      block = philox_block(counter, {words[0], words[1]});
    }
    return Scalar::from_bits(DType::U32, block[i % 4]);
  });
}

Tensor elementwise(const Node& node, const Tensors& operands) {
  const auto eval = info(node.op).eval;
  std::array<Scalar, 3> values;
  return generate(node, [&](std::int64_t i) {
    for (std::size_t k = 0; k < operands.size(); ++k) values[k] = load(operands[k], i);
    return eval({values.data(), operands.size()}, node.dtype);
  });
}

Scalar combine(Op op, Scalar a, Scalar b) { return info(op).eval(std::array{a, b}, a.dtype()); }

Tensor scatter(const Node& node, const Tensor& x, const Tensor& indices, const Tensor& updates) {
  const Op op = combining_op(node);
  Tensor result = dense_copy(x);
  for_each_place(node, x, indices, [&](std::int64_t i, std::int64_t offset) {
    store(result, offset,
          op == Op::Copy ? load(updates, i) : combine(op, load(result, offset), load(updates, i)));
  });
  return result;
}

Tensor scan(const Node& node, const Tensor& x) {
  const std::int64_t stride = x.strides()[node.ints[0]];
  Tensor result = dense_copy(x);
  for (std::int64_t i = 0; i < result.size(); ++i) {
    if (i / stride % node.shape[node.ints[0]] > 0)
      store(result, i, combine(combining_op(node), load(result, i - stride), load(x, i)));
  }
  return result;
}

/// The elements that a reduction combines into one result.
struct Row {
  const Tensor& tensor;
  std::int64_t start;
  std::int64_t size;

  Scalar operator[](std::int64_t i) const { return load(tensor, start + i); }
};

Scalar fold(Op step, Scalar total, const Row& row) {
  for (std::int64_t i = 0; i < row.size; ++i) total = combine(step, total, row[i]);
  return total;
}

/// `dtype` is float32 or float64.
Scalar round_to(DType dtype, long double value) {
  return dtype == DType::F64 ? Scalar(static_cast<double>(value)) : Scalar(static_cast<float>(value));
}

/// Floats are accumulated in extended precision and rounded once.
Scalar accumulate(Op step, Scalar identity, const Row& row) {
  if (!is_float(identity.dtype())) return fold(step, identity, row);
  long double total = identity.to_double();
  for (std::int64_t i = 0; i < row.size; ++i)
    total = step == Op::Add ? total + row[i].to_double() : total * row[i].to_double();
  return round_to(identity.dtype(), total);
}

/// The first place of a NaN, or else of a value equal to `extreme`.
Scalar find(Scalar extreme, const Row& row) {
  std::int64_t i = 0;
  while (!std::isnan(row[i].to_double()) && combine(Op::Eq, row[i], extreme).bits() == 0) ++i;
  return i;
}

Tensor reduction(const Node& node, const Tensor& x) {
  const Tensor rows = permute(x, concatenated(other_axes(node.ints, std::ssize(x.shape())), node.ints));
  const std::int64_t count = reduced_count(x.shape(), node.ints);
  const Scalar identity = reduction_identity(node.op, x.dtype());
  return generate(node, [&](std::int64_t i) {
    const Row row{rows, i * count, count};
    switch (node.op) {
      case Op::Sum: return accumulate(Op::Add, identity, row);
      case Op::Prod: return accumulate(Op::Mul, identity, row);
      case Op::Min: return fold(Op::Minimum, identity, row);
      case Op::Max: return fold(Op::Maximum, identity, row);
      case Op::ArgMin: return find(fold(Op::Minimum, identity, row), row);
      default: return find(fold(Op::Maximum, identity, row), row);
    }
  });
}

/// The elements of `x` as `Number`s: the values of floats, and the bits of integers.
template <typename Number>
std::vector<Number> numbers(const Tensor& x) {
  std::vector<Number> result(x.size());
  for (std::int64_t i = 0; i < x.size(); ++i) {
    if constexpr (std::is_integral_v<Number>) {
      result[i] = load(x, i).bits();
    } else {
      result[i] = load(x, i).to_double();
    }
  }
  return result;
}

/// Sums in `Total`, and calls `finish` to round each sum. `kWidth` columns are summed side by side.
template <typename Number, typename Total, std::int64_t kWidth, typename Finish>
Tensor sum_products(const Node& node, const Tensor& a, const Tensor& b, Finish finish) {
  const std::int64_t depth = a.shape().back();
  const std::int64_t height = node.shape[node.shape.size() - 2];
  const std::int64_t width = node.shape.back();
  const std::vector<Number> left = numbers<Number>(a);
  const std::vector<Number> right = numbers<Number>(b);
  std::vector<std::array<Number, kWidth>> columns(depth);
  Tensor result(node.dtype, node.shape);
  for (std::int64_t matrix = 0; matrix * height * width < result.size(); ++matrix) {
    for (std::int64_t column = 0; column < width; column += kWidth) {
      const std::int64_t count = std::min(kWidth, width - column);
      for (std::int64_t k = 0; k < depth; ++k)
        std::copy_n(&right[(matrix * depth + k) * width + column], count, columns[k].begin());
      for (std::int64_t row = matrix * height; row < (matrix + 1) * height; ++row) {
        if (row % kWidth == 0) check_interrupt();
        std::array<Total, kWidth> totals{};
        for (std::int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 16
          for (std::int64_t j = 0; j < kWidth; ++j)
            totals[j] += static_cast<Total>(left[row * depth + k]) * columns[k][j];
        }
        for (std::int64_t j = 0; j < count; ++j) store(result, row * width + column + j, finish(totals[j]));
      }
    }
  }
  return result;
}

/// Floats are summed with more bits than the result has.
Tensor matmul(const Node& node, const Tensor& a, const Tensor& b) {
  const auto wrap = [&](std::uint64_t total) { return Scalar::from_bits(node.dtype, total); };
  const auto round = [&](long double total) { return round_to(node.dtype, total); };
  if (!is_float(node.dtype)) return sum_products<std::uint64_t, std::uint64_t, 1>(node, a, b, wrap);
  // A lone product is exactly rounded, which it would not be by way of extended precision.
  if (node.dtype == DType::F32 || a.shape().back() == 1)
    return sum_products<double, double, 16>(node, a, b, round);
  return sum_products<double, long double, 1>(node, a, b, round);
}

Tensor evaluate_node(const Node& node, const Tensors& x, const Tensors& inputs) {
  if (info(node.op).kind == OpKind::Elementwise) return elementwise(node, x);
  if (info(node.op).kind == OpKind::Reduction) return reduction(node, x[0]);
  switch (node.op) {
    case Op::Input: return input(node, inputs[node.ints[0]]);
    case Op::Constant: return constant(node);
    case Op::Iota: return iota(node);
    case Op::Length: return generate(node, [&](std::int64_t /*i*/) { return std::int64_t{node.ints[0]}; });
    case Op::Causal:
      return generate(node, [&](std::int64_t i) { return i % node.shape[1] <= i / node.shape[1]; });
    case Op::Broadcast: return broadcast(node, x[0]);
    case Op::Reshape: return read_strided(x[0], node.shape, dense_strides(node.shape));
    case Op::Permute: return permute(x[0], node.ints);
    case Op::Slice: return slice(node, x[0]);
    case Op::Window: return window(node, x[0]);
    case Op::Innermost: return dense_copy(x[0]);
    case Op::Pad: return pad(node, x[0]);
    case Op::Concat: return concat(node, x);
    case Op::Gather: return gather(node, x[0], x[1]);
    case Op::RandomBits: return random_bits(node, x[0]);
    case Op::MatMul: return matmul(node, x[0], x[1]);
    case Op::Scan: return scan(node, x[0]);
    case Op::Scatter: return scatter(node, x[0], x[1], x[2]);
    default: internal_error("a composed op was not expanded");
  }
}

}  // namespace

PhiloxBlock philox_block(PhiloxBlock counter, std::array<std::uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * counter[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * counter[2];
    counter = {
        static_cast<std::uint32_t>(second >> 32U) ^ counter[1] ^ key[0], static_cast<std::uint32_t>(second),
        static_cast<std::uint32_t>(first >> 32U) ^ counter[3] ^ key[1], static_cast<std::uint32_t>(first)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return counter;
}

Tensors evaluate(const Body& body, const Tensors& inputs) {
  runtime::check_inputs(parameters(body), inputs);
  std::vector<int> uses = count_uses(body);
  std::vector<std::optional<Tensor>> values(body.size());
  const auto take = [&](NodeId id) {
    const std::optional<Tensor> value =
        --uses[id] == 0 ? std::exchange(values[id], std::nullopt) : values[id];
    if (!value) internal_error("a value is read before it is computed");
    return *value;
  };
  for (NodeId id = 0; id < body.size(); ++id) {
    if (uses[id] == 0) continue;
    check_interrupt();
    Tensors operands;
    for (const NodeId operand : body[id].operands) operands.push_back(take(operand));
    values[id] = evaluate_node(body[id], operands, inputs);
  }
  Tensors results;
  for (const NodeId output : body.outputs()) {
    const Tensor value = take(output);
    results.push_back(uses[output] == 0 ? value : dense_copy(value));
  }
  return results;
}

}  // namespace frit::graph
