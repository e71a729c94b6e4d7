#include "graph/memory_order.h"

#include <algorithm>
#include <cstdlib>

#include "graph/shapes.h"

namespace frit::graph {
namespace {

/// Where a value's elements are, as far as their order goes.
struct Lie {
  /// Roughly how far apart they are along each axis. Zero where they repeat or the extent is 1.
  Lengths strides;
  bool is_wished = false;
};

/// Whether the value has distinct elements along all its axes, and so says where each belongs.
bool is_whole(const Lengths& shape, const Lie& lie) {
  return std::ranges::equal(shape, lie.strides,
                            [](Length extent, Length stride) { return extent == 1 || stride != 0; });
}

/// The axes without a stride come first.
Axes order_of(const Lengths& strides) {
  Axes order = other_axes({}, std::ssize(strides));
  const auto is_slower = [&](std::int64_t a, std::int64_t b) {
    return strides[b] != 0 && (strides[a] == 0 || strides[a] > strides[b]);
  };
  Axes moving = order;
  std::erase_if(moving, [&](std::int64_t axis) { return strides[axis] == 0; });
  if (std::ranges::is_sorted(moving, is_slower)) return {};
  std::ranges::stable_sort(order, is_slower);
  return order;
}

/// Only the order of strides matters here, so one that would overflow stays as it is.
Length scaled(Length stride, Length factor) {
  return stride.sample() < INT64_MAX / 4 / factor.sample() ? stride * factor : stride;
}

/// An axis that merges several lies where the fastest of them does.
Lengths reshaped(const Lengths& from, const Lengths& strides, const Lengths& to) {
  Lengths result(to.size());
  if (num_elements(to) == 0) return result;
  std::int64_t axis = std::ssize(from);
  Length left = 1;  // What remains of the source axes taken so far, and its stride.
  Length stride = 0;
  for (std::int64_t i = std::ssize(to) - 1; i >= 0; --i) {
    while (left % to[i] != 0) {
      if (from[--axis] == 1) continue;
      if (left == 1 || stride == 0 || (strides[axis] != 0 && strides[axis] < stride)) stride = strides[axis];
      left *= from[axis];
    }
    result[i] = stride;
    stride = scaled(stride, to[i]);
    left /= to[i];
  }
  return result;
}

class OrderChooser {
 public:
  OrderChooser(const Body& body, const std::map<NodeId, Axes>& fixed) : body_(body), fixed_(fixed) {}

  MemoryOrders run() {
    for (NodeId id = 0; id < body_.size(); ++id) {
      const Node& node = body_[id];
      const auto fixed = fixed_.find(id);
      Lie lie = follow(id, node);
      for (std::size_t axis = 0; axis < node.shape.size(); ++axis)
        lie.strides[axis] = node.shape[axis] == 1 ? Length(0) : abs(lie.strides[axis]);
      result_.orders.push_back(fixed == fixed_.end() ? order_of(lie.strides) : fixed->second);
      lies_.push_back(std::move(lie));
      const bool is_computed = info(node.op).kind != OpKind::Source && !is_pure_view(node.op);
      if (is_computed || (fixed != fixed_.end() && node.op != Op::Input)) make_dense(id);
    }
    return std::move(result_);
  }

 private:
  void make_dense(NodeId id) {
    const Lengths& shape = body_[id].shape;
    Lengths& strides = lies_[id].strides;
    strides = strides_in_order(shape, result_.orders[id]);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= shape[axis] == 1 ? 0 : 1;
  }

  Lie follow(NodeId id, const Node& node) {
    if (node.op == Op::Input) return {body_.strides(id)};
    if (node.operands.empty()) return {Lengths(node.shape.size())};
    const Lengths& source = body_[node.operands[0]].shape;
    Lie lie = lies_[node.operands[0]];
    Lengths& strides = lie.strides;
    switch (node.op) {
      case Op::Broadcast:
      case Op::Slice:
      case Op::Pad: return lie;
      case Op::Reshape: return {reshaped(source, strides, node.shape), lie.is_wished};
      case Op::Permute: return {entries_at(strides, node.ints), lie.is_wished};
      case Op::Window:
        strides.insert(strides.begin() + node.ints[0], Lengths::value_type{strides[node.ints[0]]});
        return lie;
      case Op::Innermost: return move_innermost(id, node);
      case Op::Conv:
      case Op::ConvData:
        strides = dense_strides(node.shape);
        return node.shape[1] < kManyChannels ? Lie{strides} : with_fastest(std::move(lie), 1);
      case Op::ConvFilters:
      case Op::MatMul:
      case Op::Scan:
      case Op::Scatter:
      case Op::RandomBits: return {dense_strides(node.shape)};
      default: break;
    }
    if (source.size() == node.shape.size()) return leading_operand(node);
    if (!is_whole(source, lie)) return {dense_strides(node.shape)};
    return {reduced_shape(strides, node.ints, false), lie.is_wished};
  }

  /// Where operands disagree, a wish wins, and then row-major order.
  [[nodiscard]] Lie leading_operand(const Node& node) const {
    const Lie* best = nullptr;
    const auto merit = [](const Lie& lie) { return std::pair(lie.is_wished, order_of(lie.strides).empty()); };
    for (const NodeId operand : node.operands) {
      const Lie& lie = lies_[operand];
      if (lie.strides.size() != node.shape.size() || !is_whole(body_[operand].shape, lie)) continue;
      if (best == nullptr || merit(lie) > merit(*best)) best = &lie;
    }
    return best == nullptr ? Lie{dense_strides(node.shape)} : *best;
  }

  static Lie with_fastest(Lie lie, std::int64_t axis) {
    for (Length& stride : lie.strides) stride = scaled(stride, 2);
    lie.strides[axis] = 1;
    lie.is_wished = true;
    return lie;
  }

  Lie move_innermost(NodeId id, const Node& node) {
    const NodeId operand = node.operands[0];
    Lie lie = lies_[operand];
    const auto is_fastest = [&](std::int64_t axis) {
      const auto is_faster = [&](Length stride) { return stride != 0 && stride < lie.strides[axis]; };
      return lie.strides[axis] != 0 && std::ranges::none_of(lie.strides, is_faster);
    };
    lie.is_wished = true;
    if (std::ranges::any_of(node.ints, is_fastest)) return lie;
    if (!is_whole(node.shape, lie)) lie.strides = dense_strides(node.shape);
    lie = with_fastest(std::move(lie), node.ints[0]);
    const Axes order = order_of(lie.strides);
    if (body_[operand].op == Op::Pad && !fixed_.contains(operand)) {
      result_.orders[operand] = order;  // It is a copy anyway.
      make_dense(operand);
    } else {
      result_.copies.push_back(id);
    }
    return {strides_in_order(node.shape, order), true};
  }

  const Body& body_;
  const std::map<NodeId, Axes>& fixed_;
  std::vector<Lie> lies_;
  MemoryOrders result_;
};

}  // namespace

MemoryOrders choose_memory_orders(const Body& body, const std::map<NodeId, Axes>& fixed) {
  return OrderChooser(body, fixed).run();
}

}  // namespace frit::graph
