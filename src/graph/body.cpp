#include "graph/body.h"

#include <utility>

#include "frit/error.h"
#include "graph/validate.h"
#include "length/rebinding.h"
#include "support/format.h"

namespace frit::graph {

NodeId Body::add(Node node) {
  if (size() == kMaxNodes) {
    throw ValueError(
        text("the graph has more than {} nodes; a Python loop unrolls, so call a compiled step "
             "from the loop instead of compiling all of it",
             kMaxNodes));
  }
  hold_symbols(node.shape);
  hold_symbols(node.ints);
  nodes_.push_back(std::move(node));
  return size() - 1;
}

void Body::hold_symbols(const Lengths& lengths) {
  for (const Length length : lengths) {
    if (!length.varies() || length.expression()->symbols == symbols_.get()) continue;
    if (symbols_) throw ValueError("a length was used outside the trace that it belongs to");
    symbols_ = length.expression()->symbols->shared_from_this();
  }
}

const Shape& Body::pinned_shape(NodeId id) const {
  const std::scoped_lock lock(pinned_.mutex);
  return pinned_.by_node.try_emplace(id, nodes_[id].shape.begin(), nodes_[id].shape.end()).first->second;
}

NodeId Body::add_input(std::string name, DType dtype, Lengths shape, Lengths strides) {
  if (strides.empty()) strides = dense_strides(shape);
  hold_symbols(strides);
  const auto position = static_cast<std::int64_t>(inputs_.size());
  const NodeId id = add({.op = Op::Input, .dtype = dtype, .shape = std::move(shape), .ints = {position}});
  inputs_.push_back({std::move(name), id, std::move(strides)});
  return id;
}

Lengths Body::strides(NodeId id) const {
  const Node& node = nodes_[id];
  if (node.op == Op::Input) return inputs_[node.ints[0]].strides;
  const auto set = strides_.find(id);
  return set == strides_.end() ? dense_strides(node.shape) : set->second;
}

namespace {

/// A copy that starts with these nodes, each of which comes after its operands.
Body reordered(const Body& body, const std::vector<NodeId>& first) {
  Body copy;
  std::vector<NodeId> copies(body.size(), -1);
  const auto add = [&](NodeId id) {
    if (copies[id] >= 0) return;
    Node node = body[id];
    for (NodeId& operand : node.operands) operand = copies[operand];
    copies[id] = node.op == Op::Input ? copy.add_input(body.inputs()[node.ints[0]].name, node.dtype,
                                                       node.shape, body.strides(id))
                                      : copy.add(std::move(node));
  };
  for (const NodeId id : first) add(id);
  for (NodeId id = 0; id < body.size(); ++id) add(id);
  for (const NodeId output : body.outputs()) copy.add_output(copies[output]);
  for (const IndexCheck& check : body.checks()) copy.add_check({copies[check.indices], check.extent});
  return copy;
}

}  // namespace

Body with_inputs_first(const Body& body, const std::vector<std::size_t>& positions) {
  std::vector<NodeId> first;
  first.reserve(positions.size());
  for (const std::size_t position : positions) first.push_back(body.inputs().at(position).node);
  return reordered(body, first);
}

Body with_first(const Body& body, const std::vector<NodeId>& roots) {
  std::vector<bool> is_read(body.size());
  for (const NodeId root : roots) is_read[root] = true;
  for (NodeId id = body.size(); id-- > 0;) {
    for (const NodeId operand : body[id].operands) is_read[operand] = is_read[operand] || is_read[id];
  }
  std::vector<NodeId> first;
  for (const Input& input : body.inputs()) first.push_back(input.node);
  for (NodeId id = 0; id < body.size(); ++id) {
    if (is_read[id]) first.push_back(id);
  }
  return reordered(body, first);
}

Body rebound(const Body& body, length::Rebinding& rebinding) {
  Body copy;
  for (NodeId id = 0; id < body.size(); ++id) {
    Node node = body[id];
    node.shape = rebinding(std::move(node.shape));
    node.ints = rebinding(std::move(node.ints));
    if (node.op == Op::Length && !node.ints[0].varies())
      node = {.op = Op::Constant, .dtype = node.dtype, .shape = node.shape, .scalar = node.ints[0].sample()};
    check_shape(info(node.op).name, node.shape, node.dtype);
    if (node.op == Op::Input) {
      copy.add_input(body.inputs()[node.ints[0]].name, node.dtype, node.shape, rebinding(body.strides(id)));
    } else {
      copy.add(std::move(node));
    }
  }
  copy.set_outputs(body.outputs());
  for (const IndexCheck& check : body.checks()) copy.add_check({check.indices, rebinding(check.extent)});
  return copy;
}

std::vector<int> count_uses(const Body& body) {
  std::vector<int> uses(body.size());
  for (const NodeId output : body.outputs()) ++uses[output];
  for (const IndexCheck& check : body.checks()) ++uses[check.indices];
  for (NodeId id = body.size(); id-- > 0;) {
    if (uses[id] == 0) continue;
    for (const NodeId operand : body[id].operands) ++uses[operand];
  }
  return uses;
}

}  // namespace frit::graph
