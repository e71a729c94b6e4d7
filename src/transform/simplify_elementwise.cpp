#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "transform/node_builder.h"
#include "transform/transforms.h"

namespace frit::transform {
namespace {

using graph::Node;
using graph::NodeId;
using graph::Op;

/// Maths functions are not folded, so that a constant argument gives the same bits as a variable one.
std::optional<NodeId> fold_constants(NodeBuilder& nodes, const Node& node) {
  if (!info(node.op).exact && is_float(node.dtype)) return std::nullopt;
  std::array<Scalar, 3> values;
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    if (nodes[node.operands[i]].op != Op::Constant) return std::nullopt;
    values[i] = nodes[node.operands[i]].scalar;
  }
  return nodes.constant(info(node.op).eval({values.data(), node.operands.size()}, node.dtype), node.shape);
}

std::optional<NodeId> run_before_broadcast(NodeBuilder& nodes, const Node& node) {
  const auto repeats = [&](NodeId id) {
    return nodes[id].op == Op::Constant || nodes[id].op == Op::Broadcast;
  };
  if (!std::all_of(node.operands.begin(), node.operands.end(), repeats)) return std::nullopt;

  Node small = node;
  small.shape.assign(node.shape.size(), 1);
  for (const NodeId operand : node.operands) {
    if (nodes[operand].op == Op::Constant) continue;
    const Lengths& source = nodes[nodes[operand].operands[0]].shape;
    for (std::size_t axis = 0; axis < source.size(); ++axis)
      small.shape[axis] = std::max(small.shape[axis], source[axis]);
  }
  if (small.shape == node.shape) return std::nullopt;
  for (NodeId& operand : small.operands) {
    const Node& large = nodes[operand];
    operand = large.op == Op::Constant ? nodes.constant(large.scalar, small.shape)
                                       : nodes.view(Op::Broadcast, large.operands[0], small.shape);
  }
  return nodes.view(Op::Broadcast, nodes.add(std::move(small)), node.shape);
}

bool commutes(Op op) {
  constexpr std::array kCommutative{Op::Add, Op::Mul, Op::Minimum, Op::Maximum, Op::And,
                                    Op::Or,  Op::Xor, Op::Eq,      Op::Ne,      Op::Fma};
  return std::find(kCommutative.begin(), kCommutative.end(), op) != kCommutative.end();
}

/// Puts a constant second, and other operands in the order of their nodes.
void order_operands(const NodeBuilder& nodes, Node& node) {
  if (!commutes(node.op)) return;
  const auto place = [&](NodeId id) { return std::pair(nodes[id].op == Op::Constant, id); };
  if (place(node.operands[1]) < place(node.operands[0])) std::swap(node.operands[0], node.operands[1]);
}

/// The `c` for which `x op c` is `x`.
std::optional<Scalar> neutral_element(Op op, DType dtype) {
  switch (op) {
    case Op::Add: return Scalar(-0.0).cast(dtype);
    case Op::Sub:
    case Op::Or:
    case Op::Xor:
    case Op::Shl:
    case Op::Shr: return Scalar(0).cast(dtype);
    case Op::Mul:
    case Op::Div: return Scalar(1).cast(dtype);
    case Op::And: return Scalar(-1).cast(dtype);
    case Op::Minimum: return reduction_identity(Op::Min, dtype);
    case Op::Maximum: return reduction_identity(Op::Max, dtype);
    default: return std::nullopt;
  }
}

/// The `c` for which `x op c` is `c`.
std::optional<Scalar> absorbing_element(Op op, DType dtype) {
  if (op == Op::And || (op == Op::Mul && !is_float(dtype))) return Scalar(0).cast(dtype);
  if (op == Op::Or) return Scalar(-1).cast(dtype);
  return std::nullopt;
}

/// That of a power of two, unless it is out of range or subnormal.
std::optional<Scalar> exact_reciprocal(Scalar divisor) {
  int exponent = 0;
  if (std::fabs(std::frexp(divisor.to_double(), &exponent)) != 0.5) return std::nullopt;
  const Scalar inverse = Scalar(1 / divisor.to_double()).cast(divisor.dtype());
  const double value = inverse.to_double();
  const bool normal =
      inverse.dtype() == DType::F64 ? std::isnormal(value) : std::isnormal(static_cast<float>(value));
  return normal ? std::optional(inverse) : std::nullopt;
}

std::optional<NodeId> simplify_binary(NodeBuilder& nodes, const Node& node) {
  const Node& right = nodes[node.operands[1]];
  if (right.op != Op::Constant) return std::nullopt;
  if (right.scalar == neutral_element(node.op, node.dtype)) return node.operands[0];
  if (right.scalar == absorbing_element(node.op, node.dtype)) return node.operands[1];
  if (node.op != Op::Div) return std::nullopt;
  const std::optional<Scalar> inverse = exact_reciprocal(right.scalar);
  if (!inverse) return std::nullopt;
  return nodes.add(
      {Op::Mul, node.dtype, node.shape, {node.operands[0], nodes.constant(*inverse, node.shape)}});
}

std::optional<NodeId> simplify_fma(NodeBuilder& nodes, const Node& node) {
  const auto is_neutral = [&](Op op, NodeId id) {
    return nodes[id].op == Op::Constant && nodes[id].scalar == neutral_element(op, node.dtype);
  };
  const std::vector<NodeId>& x = node.operands;
  if (is_neutral(Op::Add, x[2])) return nodes.add({Op::Mul, node.dtype, node.shape, {x[0], x[1]}});
  if (is_neutral(Op::Mul, x[1])) return nodes.add({Op::Add, node.dtype, node.shape, {x[0], x[2]}});
  return std::nullopt;
}

std::optional<NodeId> simplify_select(const NodeBuilder& nodes, const Node& node) {
  const Node& condition = nodes[node.operands[0]];
  if (condition.op == Op::Constant) return node.operands[condition.scalar.bits() != 0 ? 1 : 2];
  return node.operands[1] == node.operands[2] ? std::optional(node.operands[1]) : std::nullopt;
}

std::optional<NodeId> simplify_cast(NodeBuilder& nodes, const Node& node) {
  const Node& middle = nodes[node.operands[0]];
  if (middle.dtype == node.dtype) return node.operands[0];
  if (middle.op != node.op) return std::nullopt;
  if (node.op == Op::Cast) {
    const DType first = nodes[middle.operands[0]].dtype;
    if (!is_lossless(first, middle.dtype)) return std::nullopt;
    // Out of range, a float saturates where an integer wraps.
    const bool saturates = is_integer(first) && is_float(middle.dtype) && is_integer(node.dtype);
    if (saturates && !is_lossless(first, node.dtype)) return std::nullopt;
  }
  return nodes.add({node.op, node.dtype, node.shape, middle.operands});
}

std::optional<NodeId> apply_identities(NodeBuilder& nodes, const Node& node) {
  const Node& x = nodes[node.operands[0]];
  switch (node.op) {
    case Op::Copy: return node.operands[0];
    case Op::Cast:
    case Op::Bitcast: return simplify_cast(nodes, node);
    case Op::Neg:
    case Op::Not: return x.op == node.op ? std::optional(x.operands[0]) : std::nullopt;
    case Op::Fma: return simplify_fma(nodes, node);
    case Op::Select: return simplify_select(nodes, node);
    default: return node.operands.size() == 2 ? simplify_binary(nodes, node) : std::nullopt;
  }
}

}  // namespace

bool is_lossless(DType from, DType to) {
  if (from == to || from == DType::Bool) return true;
  if (size_of(to) <= size_of(from)) return false;
  if (is_float(from)) return is_float(to);
  return is_unsigned_int(from) || !is_unsigned_int(to);
}

std::optional<NodeId> simplify_elementwise(NodeBuilder& nodes, Node& node) {
  if (const std::optional<NodeId> folded = fold_constants(nodes, node)) return folded;
  order_operands(nodes, node);
  if (const std::optional<NodeId> simpler = apply_identities(nodes, node)) return simpler;
  return run_before_broadcast(nodes, node);
}

}  // namespace frit::transform
