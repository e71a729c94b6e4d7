#include <algorithm>
#include <utility>

#include "graph/shapes.h"
#include "transform/node_builder.h"

namespace frit::transform {
namespace {

using graph::Node;
using graph::NodeId;
using graph::Op;

/// The shape that broadcasts to `target` as `small` does to `large`, which has as many elements as `target`.
/// There is none if an axis of `target` mixes stretched axes with others.
std::optional<Lengths> reshape_before_broadcast(const Lengths& small, const Lengths& large,
                                                const Lengths& target) {
  Lengths result = target;
  std::size_t next = 0;
  Length left = 1;  // Of a run of neighbouring axes that are all stretched or all not.
  bool stretched = false;
  for (Length& extent : result) {
    for (; left % extent != 0; ++next) {
      if (large[next] == 1) continue;
      if (left > 1 && stretched != (small[next] == 1)) return std::nullopt;
      stretched = small[next] == 1;
      left *= large[next];
    }
    left /= extent;
    if (stretched) extent = 1;
  }
  return result;
}

std::optional<NodeId> simplify_reshape(NodeBuilder& nodes, const Node& node) {
  const Node& x = nodes[node.operands[0]];
  if (x.op == Op::Reshape) return nodes.view(Op::Reshape, x.operands[0], node.shape);
  if (x.op != Op::Broadcast) return std::nullopt;
  const std::optional<Lengths> small =
      reshape_before_broadcast(nodes[x.operands[0]].shape, x.shape, node.shape);
  if (!small) return std::nullopt;
  return nodes.view(Op::Broadcast, nodes.view(Op::Reshape, x.operands[0], *small), node.shape);
}

std::optional<NodeId> simplify_permute(NodeBuilder& nodes, const Node& node) {
  const Node& x = nodes[node.operands[0]];
  if (x.op == Op::Permute)
    return nodes.view(Op::Permute, x.operands[0], node.shape, graph::entries_at(x.ints, node.ints));
  if (x.op == Op::Broadcast) {
    const Lengths small = graph::entries_at(nodes[x.operands[0]].shape, node.ints);
    return nodes.view(Op::Broadcast, nodes.view(Op::Permute, x.operands[0], small, node.ints), node.shape);
  }
  Axes long_axes = node.ints;
  std::erase_if(long_axes, [&](std::int64_t axis) { return x.shape[axis] == 1; });
  if (!std::is_sorted(long_axes.begin(), long_axes.end())) return std::nullopt;
  return nodes.view(Op::Reshape, node.operands[0], node.shape);
}

std::optional<NodeId> simplify_slice(NodeBuilder& nodes, const Node& node) {
  const Node& x = nodes[node.operands[0]];
  Lengths ints = node.ints;
  if (x.op == Op::Slice) {
    for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
      const Length step = x.ints[2 * axis + 1];
      ints[2 * axis] = x.ints[2 * axis] + ints[2 * axis] * step;
      if (node.shape[axis] > 1) ints[2 * axis + 1] *= step;
    }
    return nodes.view(Op::Slice, x.operands[0], node.shape, std::move(ints));
  }
  if (x.op == Op::Broadcast) {
    Lengths small = node.shape;
    for (std::size_t axis = 0; axis < small.size(); ++axis) {
      if (nodes[x.operands[0]].shape[axis] != 1) continue;
      small[axis] = 1;
      ints[2 * axis] = 0;
      ints[2 * axis + 1] = 1;
    }
    return nodes.view(Op::Broadcast, nodes.view(Op::Slice, x.operands[0], small, std::move(ints)),
                      node.shape);
  }
  const bool forward = std::none_of(ints.begin(), ints.end(), [](Length value) { return value < 0; });
  return forward && x.shape == node.shape ? std::optional(node.operands[0]) : std::nullopt;
}

std::optional<NodeId> simplify_pad(NodeBuilder& nodes, const Node& node) {
  const Node& x = nodes[node.operands[0]];
  if (num_elements(x.shape) == 0 || (x.op == Op::Constant && x.scalar == node.scalar)) {
    return nodes.constant(node.scalar, node.shape);
  }
  if (x.op != Op::Pad || x.scalar != node.scalar) return std::nullopt;
  Node merged = node;
  merged.operands = x.operands;
  for (std::size_t axis = 0; axis < merged.ints.size(); ++axis) merged.ints[axis] += x.ints[axis];
  return nodes.add(std::move(merged));
}

std::optional<NodeId> simplify_concat(NodeBuilder& nodes, Node& node) {
  std::erase_if(node.operands, [&](NodeId part) { return num_elements(nodes[part].shape) == 0; });
  if (node.operands.size() == 1) return node.operands[0];
  const Scalar first = nodes[node.operands[0]].scalar;
  const auto is_first = [&](NodeId part) {
    return nodes[part].op == Op::Constant && nodes[part].scalar == first;
  };
  if (!std::all_of(node.operands.begin(), node.operands.end(), is_first)) return std::nullopt;
  return nodes.constant(first, node.shape);
}

}  // namespace

std::optional<NodeId> simplify_view(NodeBuilder& nodes, Node& node) {
  if (node.op == Op::Gather) return std::nullopt;  // Even one of a constant has to check its indices.
  if (node.op == Op::Concat) return simplify_concat(nodes, node);

  const Node& x = nodes[node.operands[0]];
  const bool is_by_shape = node.op == Op::Broadcast || node.op == Op::Reshape || node.op == Op::Pad;
  if (is_by_shape && x.shape == node.shape) return node.operands[0];
  if (node.op == Op::Pad) return simplify_pad(nodes, node);
  if (x.op == Op::Constant) return nodes.constant(x.scalar, node.shape);
  if (node.op == Op::Reshape) return simplify_reshape(nodes, node);
  if (node.op == Op::Permute) return simplify_permute(nodes, node);
  if (node.op == Op::Slice) return simplify_slice(nodes, node);
  if (node.op == Op::Broadcast && x.op == Op::Broadcast)
    return nodes.view(Op::Broadcast, x.operands[0], node.shape);
  return std::nullopt;
}

}  // namespace frit::transform
