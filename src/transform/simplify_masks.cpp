// Gradients build masks at full size. These rules keep each as small as what it varies with, and find those
// that are true everywhere.

#include <algorithm>
#include <span>
#include <utility>

#include "graph/shapes.h"
#include "transform/node_builder.h"

namespace frit::transform {
namespace {

using graph::Node;
using graph::NodeId;
using graph::Op;

bool pads_with_false(const Node& node) { return node.op == Op::Pad && node.scalar.bits() == 0; }

/// Reduces before a broadcast, or before a pad that adds nothing to the answer.
std::optional<NodeId> simplify_any(NodeBuilder& nodes, const Node& node) {
  const Node& x = nodes[node.operands[0]];
  // Every query sees the first key, and the last query sees all the keys unless there are more of those.
  const Node& mask = x.op == Op::Reshape ? nodes[x.operands[0]] : x;
  if (mask.op == Op::Causal && x.shape.size() >= 2 &&
      std::ranges::equal(mask.shape, std::span(x.shape).last(2))) {
    const auto reduces = [&](std::int64_t axis) {
      return std::ranges::count(node.ints, Length(std::ssize(x.shape) + axis)) > 0;
    };
    if (reduces(-1) || (reduces(-2) && mask.shape[1] <= mask.shape[0]))
      return nodes.constant(true, node.shape);
  }
  if (x.op != Op::Broadcast && !pads_with_false(x)) return std::nullopt;
  const Lengths shape = graph::reduced_shape(nodes[x.operands[0]].shape, node.ints, false);
  Node outer = x;
  outer.shape = node.shape;
  outer.operands = {nodes.add({Op::Max, node.dtype, shape, x.operands, node.ints})};
  if (x.op == Op::Pad) outer.ints = graph::reduced_shape(x.ints, node.ints, false);
  return nodes.add(std::move(outer));
}

/// Along the axes that get no padding, the broadcast comes last.
std::optional<NodeId> pad_before_broadcast(NodeBuilder& nodes, const Node& node) {
  const Node& x = nodes[node.operands[0]];
  if (x.op != Op::Constant && x.op != Op::Broadcast) return std::nullopt;
  Node small = node;
  Lengths inner = x.shape;
  for (std::size_t axis = 0; axis < inner.size(); ++axis) {
    const bool repeats = x.op == Op::Constant || nodes[x.operands[0]].shape[axis] == 1;
    if (repeats && inner[axis] == node.shape[axis]) inner[axis] = small.shape[axis] = 1;
  }
  if (inner == x.shape) return std::nullopt;
  small.operands = {x.op == Op::Constant ? nodes.constant(x.scalar, inner)
                                         : nodes.view(Op::Broadcast, x.operands[0], inner)};
  return nodes.view(Op::Broadcast, nodes.add(std::move(small)), node.shape);
}

/// Two boxes of true that touch along one axis, and agree along the others, are one box.
std::optional<NodeId> join_boxes(NodeBuilder& nodes, const Node& node) {
  const Node& a = nodes[node.operands[0]];
  const Node& b = nodes[node.operands[1]];
  const auto is_box = [&](const Node& x) {
    return pads_with_false(x) && nodes[x.operands[0]].op == Op::Constant;
  };
  if (!is_box(a) || !is_box(b)) return std::nullopt;
  Node joined = a;
  Lengths extents = nodes[a.operands[0]].shape;
  int differing = 0;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const Length a_end = a.ints[axis] + extents[axis];
    const Length b_end = b.ints[axis] + nodes[b.operands[0]].shape[axis];
    if (a.ints[axis] == b.ints[axis] && a_end == b_end) continue;
    if (++differing > 1 || a_end < b.ints[axis] || b_end < a.ints[axis]) return std::nullopt;
    joined.ints[axis] = std::min(a.ints[axis], b.ints[axis]);
    extents[axis] = std::max(a_end, b_end) - joined.ints[axis];
  }
  joined.operands = {nodes.constant(true, std::move(extents))};
  return nodes.add(std::move(joined));
}

}  // namespace

std::optional<NodeId> simplify_mask(NodeBuilder& nodes, const Node& node) {
  switch (node.op) {
    case Op::Max: return simplify_any(nodes, node);
    case Op::Pad: return pad_before_broadcast(nodes, node);
    case Op::And:
    case Op::Or:
      if (node.operands[0] == node.operands[1]) return node.operands[0];
      return node.op == Op::Or ? join_boxes(nodes, node) : std::nullopt;
    default: return std::nullopt;
  }
}

}  // namespace frit::transform
