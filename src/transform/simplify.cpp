#include <utility>

#include "graph/shapes.h"
#include "support/arith.h"
#include "transform/flatten_concats.h"
#include "transform/node_builder.h"
#include "transform/rewrite.h"
#include "transform/transforms.h"

namespace frit::transform {
namespace {

using graph::Node;
using graph::NodeId;
using graph::Op;
using graph::OpKind;

std::size_t hash_of(const Node& node) {
  std::size_t hash =
      hash_mix(static_cast<std::size_t>(node.op), static_cast<std::uint64_t>(node.dtype) << 8U);
  for (const Length extent : node.shape) hash = hash_mix(hash, extent.sample());
  for (const NodeId operand : node.operands) hash = hash_mix(hash, operand);
  for (const Length value : node.ints) hash = hash_mix(hash, value.sample());
  return hash_mix(hash, node.scalar.bits());
}

/// An iota is a broadcast along every axis but its own.
std::optional<NodeId> simplify_iota(NodeBuilder& nodes, const Node& node) {
  const std::int64_t axis = node.ints[0];
  if (node.shape[axis] == 1) return nodes.constant(std::int64_t{0}, node.shape);
  if (node.shape[axis] == num_elements(node.shape)) return std::nullopt;
  Node line = node;
  line.shape.assign(node.shape.size(), 1);
  line.shape[axis] = node.shape[axis];
  return nodes.view(Op::Broadcast, nodes.add(std::move(line)), node.shape);
}

std::optional<NodeId> simplify_reduction(NodeBuilder& nodes, const Node& node) {
  const Node& x = nodes[node.operands[0]];
  const Length count = graph::reduced_count(x.shape, node.ints);
  const bool all_equal = count <= 1 || x.op == Op::Constant;
  if (node.op == Op::ArgMin || node.op == Op::ArgMax) {
    return all_equal ? std::optional(nodes.constant(std::int64_t{0}, node.shape)) : std::nullopt;
  }
  if (count == 0) return nodes.constant(reduction_identity(node.op, node.dtype), node.shape);
  if (x.op == Op::Constant && info(node.op).exact) return nodes.constant(x.scalar, node.shape);
  if (count > 1) return std::nullopt;

  const NodeId only = nodes.view(Op::Reshape, node.operands[0], node.shape);
  if (node.op != Op::Sum) return only;
  // A sum starts from +0, so that of a lone -0 is +0.
  const NodeId zero = nodes.constant(reduction_identity(node.op, node.dtype), node.shape);
  return nodes.add({Op::Add, node.dtype, node.shape, {only, zero}});
}

std::optional<NodeId> simplify_contraction(NodeBuilder& nodes, const Node& node) {
  const Length depth = nodes[node.operands[0]].shape.back();
  if (depth > 1) return std::nullopt;
  const NodeId zero = nodes.constant(reduction_identity(node.op, node.dtype), node.shape);
  if (depth == 0) return zero;
  Node product{Op::Mul, node.dtype, node.shape};
  for (const NodeId operand : node.operands) {
    const NodeId wide = nodes.add({Op::Cast, node.dtype, nodes[operand].shape, {operand}});
    product.operands.push_back(nodes.view(Op::Broadcast, wide, node.shape));
  }
  return nodes.add({Op::Add, node.dtype, node.shape, {nodes.add(std::move(product)), zero}});
}

std::optional<NodeId> simplify_sequential(const NodeBuilder& nodes, const Node& node) {
  const Length steps = nodes[node.operands.back()].shape[node.ints[0]];
  return steps <= (node.op == Op::Scan ? 1 : 0) ? std::optional(node.operands[0]) : std::nullopt;
}

std::optional<NodeId> simplify_node(NodeBuilder& nodes, Node& node) {
  if (node.op == Op::Constant) return std::nullopt;
  if (num_elements(node.shape) == 0) return nodes.constant(Scalar(0).cast(node.dtype), node.shape);
  if (node.dtype == DType::Bool) {
    if (const std::optional<NodeId> simpler = simplify_mask(nodes, node)) return simpler;
  }
  switch (info(node.op).kind) {
    case OpKind::Source: return node.op == Op::Iota ? simplify_iota(nodes, node) : std::nullopt;
    case OpKind::Elementwise: return simplify_elementwise(nodes, node);
    case OpKind::View: return simplify_view(nodes, node);
    case OpKind::Reduction: return simplify_reduction(nodes, node);
    case OpKind::Contraction: return simplify_contraction(nodes, node);
    case OpKind::Sequential: return simplify_sequential(nodes, node);
    default: return std::nullopt;
  }
}

}  // namespace

NodeId NodeBuilder::add(Node node) {
  if (const std::optional<NodeId> simpler = simplify_node(*this, node)) return *simpler;
  const std::size_t hash = hash_of(node);
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    if (body_[entry->second] == node) return entry->second;
  }
  return by_hash_.emplace(hash, body_.add(std::move(node)))->second;
}

NodeId NodeBuilder::constant(Scalar value, Lengths shape) {
  return add({.op = Op::Constant, .dtype = value.dtype(), .shape = std::move(shape), .scalar = value});
}

NodeId NodeBuilder::view(Op op, NodeId x, Lengths shape, Lengths ints) {
  return add({op, body_[x].dtype, std::move(shape), {x}, std::move(ints)});
}

Graph simplify(const Graph& graph) {
  std::optional<NodeBuilder> nodes;
  const Graph simplified = rewrite(graph, [&](const Graph& result, NodeId /*id*/, Node node) {
    if (!nodes) nodes.emplace(result.body());
    return nodes->add(std::move(node));
  });
  // The rules leave the nodes that they bypass behind, and the second sweep also drops those.
  return flatten_concats(simplified);
}

}  // namespace frit::transform
