#include "fusion/buffers.h"

#include "graph/arguments.h"
#include "graph/memory_order.h"
#include "graph/shapes.h"

namespace frit::fusion {
namespace {

using graph::Body;
using graph::Node;
using graph::NodeId;
using graph::Op;

class BufferPlanner {
 public:
  BufferPlanner(const Body& body, const Target& target)
      : source_(body), target_(target), result_{body}, outputs_(body.outputs()), taken_(body.size()) {}

  Buffers run(const std::vector<Update>& updates, const std::vector<Writing>& writings) {
    std::vector<std::optional<Writing>> of_output(outputs_.size());
    for (std::size_t i = 0; i < updates.size(); ++i) {
      of_output[updates[i].result] = writings[i];
      if (writings[i] == Writing::InPlace) scatter_in_place(updates[i]);
    }
    const std::vector<int> uses = count_uses(source_);
    for (std::size_t i = 0; i < of_output.size(); ++i) {
      if (!of_output[i]) outputs_[i] = own_node(outputs_[i], uses);
      if (of_output[i] == Writing::Deferred) result_.required.push_back(outputs_[i] = copy(outputs_[i]));
    }
    for (const Writing writing : {Writing::Direct, Writing::Deferred}) {
      for (std::size_t i = 0; i < updates.size(); ++i) {
        if (writings[i] != writing) continue;
        const graph::Input& input = source_.inputs()[updates[i].argument];
        NodeId& writer = outputs_[updates[i].result];
        writer = copy(writer);
        result_.overwrites[writer] = {input.node, graph::offset_of(updates[i], input.strides),
                                      writing == Writing::Deferred};
      }
    }
    result_.body.set_outputs(outputs_);
    if (target_.has_matmul_library) result_.calls = find_library_calls(result_.body, target_);
    lay_out();
    return std::move(result_);
  }

 private:
  NodeId copy(NodeId id) {
    const Node& node = result_.body[id];
    return result_.body.add({Op::Copy, node.dtype, node.shape, {id}});
  }

  /// A computed node whose buffer can be the memory of this result. A reshape keeps the order of elements, so
  /// the value before it will do. So will the value before a permutation, which saves storing it twice if
  /// others read it too; but a library needs its matrices row-major.
  NodeId own_node(NodeId id, const std::vector<int>& uses) {
    while (source_[id].op == Op::Reshape) id = source_[id].operands[0];
    if (const Node& view = source_[id];
        view.op == Op::Permute && !target_.has_matmul_library && !target_.has_matrix_unit) {
      const NodeId before = view.operands[0];
      const Op op = source_[before].op;
      if (!taken_[before] && uses[before] > 1 &&
          (graph::info(op).kind == graph::OpKind::Elementwise || op == Op::Innermost)) {
        fixed_[before] = view.ints;
        id = before;
      }
    }
    const bool needs_copy = source_[id].op == Op::Input || taken_[id];
    taken_[id] = true;
    return needs_copy ? copy(id) : id;
  }

  void scatter_in_place(const Update& update) {
    const NodeId argument = source_.inputs()[update.argument].node;
    NodeId earlier = argument;
    for (const auto& [id, strides] : scatters_of(source_, update)) {
      // It must not read what it writes.
      std::vector<bool> follows(id);
      follows[argument] = true;
      for (NodeId user = argument; user < id; ++user) {
        for (const NodeId operand : source_[user].operands) follows[user] = follows[user] || follows[operand];
      }
      for (NodeId operand : {source_[id].operands[1], source_[id].operands[2]}) {
        if (source_[operand].op == Op::Broadcast) operand = source_[operand].operands[0];
        if (follows[operand]) result_.required.push_back(operand);
      }
      if (earlier != argument) outputs_.push_back(earlier);
      result_.overwrites[id] = {std::exchange(earlier, id), 0, false};
      result_.aliases[id] = argument;
      result_.body.set_strides(id, strides);
      taken_[id] = true;
    }
    outputs_[update.result] = earlier;
  }

  void lay_out() {
    Body& body = result_.body;
    for (const NodeId output : outputs_) fixed_.try_emplace(output);
    std::vector<NodeId> matrices = target_.has_matrix_unit ? find_matrices(body) : std::vector<NodeId>();
    for (const auto& [id, call] : result_.calls) {
      for (const LibraryMatmul::Matrix& matrix : call.matmul.matrices()) matrices.push_back(matrix.buffer);
      for (const NodeId step : call.steps) fixed_.try_emplace(step);
    }
    for (const NodeId buffer : matrices) {
      result_.required.push_back(buffer);
      fixed_.try_emplace(buffer);
    }
    const auto [orders, copies] = graph::choose_memory_orders(body, fixed_);
    for (NodeId id = 0; id < body.size(); ++id) {
      if (!orders[id].empty()) body.set_strides(id, graph::strides_in_order(body[id].shape, orders[id]));
    }
    result_.required.insert(result_.required.end(), copies.begin(), copies.end());
  }

  const Body& source_;
  const Target& target_;
  Buffers result_;
  std::vector<NodeId> outputs_;
  std::vector<bool> taken_;  ///< Nodes whose buffer is spoken for.
  std::map<NodeId, Axes> fixed_;
};

}  // namespace

Buffers plan_buffers(const Body& body, const std::vector<Update>& updates,
                     const std::vector<Writing>& writings, const Target& target) {
  return BufferPlanner(body, target).run(updates, writings);
}

}  // namespace frit::fusion
