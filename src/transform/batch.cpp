#include "transform/batch.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "frit/batching.h"
#include "frit/contraction.h"
#include "frit/error.h"
#include "graph/build/build.h"
#include "graph/dependence.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "graph/vjp/custom.h"
#include "support/check.h"
#include "support/format.h"

namespace frit {
namespace transform {
namespace {

using graph::Body;
using graph::concatenated;
using graph::Node;
using graph::NodeId;
using graph::Op;
using graph::OpKind;

/// For each node, whether it differs between examples. If any part of a custom rule does, so do its
/// cotangents, since each example gets the rule to itself.
std::vector<bool> varying_nodes(const Body& body, std::vector<NodeId> origins) {
  while (true) {
    std::vector<bool> varies = downstream(body, origins);
    const std::size_t known = origins.size();
    for (NodeId id = 0; id < body.size(); ++id) {
      if (!varies[id] || body[id].op != Op::Rule) continue;
      for (const NodeId cotangent : graph::CustomRule::of(body[id]).cotangents) {
        if (!varies[cotangent]) origins.push_back(cotangent);
      }
    }
    if (origins.size() == known) return varies;
  }
}

/// The order of axes that moves the first one to `place`.
Axes first_moved_to(std::int64_t place, std::int64_t rank) {
  Axes order = graph::other_axes({0}, rank);
  order.insert(order.begin() + place, 0);
  return order;
}

/// Joins the batch axis to `axis` of an example, as its slower part.
Value merged_into(const Value& x, std::int64_t axis) {
  Lengths shape(x.lengths().begin() + 1, x.lengths().end());
  shape[axis] *= x.lengths()[0];
  return reshape(permute_dims(x, first_moved_to(axis, x.rank())), shape);
}

/// Undoes `merged_into`, and gives this shape.
Value split_from(const Value& x, std::int64_t axis, const Lengths& shape) {
  const Axes order = first_moved_to(axis, std::ssize(shape));
  return permute_dims(reshape(x, graph::entries_at(shape, order)), graph::inverse_permutation(order));
}

/// Gives nodes a first axis that runs over the examples.
class Batcher {
 public:
  Batcher(const Values& examples, const Values& batches)
      : graph_(batches.at(0).graph()),
        body_(graph_.body()),
        count_(batches[0].lengths()[0]),
        varies_(varying_nodes(body_, graph::ids_of(examples))) {
    for (std::size_t i = 0; i < examples.size(); ++i) stacks_.emplace(examples[i].id(), batches.at(i));
  }

  Values run(const Values& outputs) {
    std::vector<graph::IndexCheck> checks = body_.checks();
    std::vector<bool> needed(varies_.size());
    for (const Value& output : outputs) needed[output.id()] = true;
    for (const graph::IndexCheck& each : checks) needed[each.indices] = true;
    const NodeId end = body_.size();
    for (NodeId id = end; id-- > 0;) {
      needed[id] = needed[id] && varies_[id] && !stacks_.contains(id);
      if (!needed[id]) continue;
      for (const NodeId operand : body_[id].operands) needed[operand] = true;
    }
    for (NodeId id = 0; id < end; ++id) {
      if (needed[id]) stacks_.emplace(id, batch(body_[id]));
    }
    for (graph::IndexCheck& each : checks) {
      if (varies_[each.indices]) each.indices = stack(each.indices).id();
    }
    graph_.body().set_checks(std::move(checks));
    Values results;
    for (const Value& output : outputs) results.push_back(stack(output.id()));
    return results;
  }

 private:
  [[nodiscard]] Lengths stacked(const Lengths& shape) const { return concatenated<Lengths>({count_}, shape); }

  /// The node's value for every example. One that they share is broadcast.
  Value stack(NodeId id) {
    if (const auto known = stacks_.find(id); known != stacks_.end()) return known->second;
    return stacks_.emplace(id, broadcast_to({graph_, id}, stacked(body_[id].shape))).first->second;
  }

  /// The same op on other operands.
  static Value again(const Node& node, Lengths shape, const Values& operands, Lengths ints) {
    return emit(node.op, node.dtype, std::move(shape), operands, std::move(ints), node.scalar);
  }

  /// The same op on the stack of each operand.
  Value on_stacks(const Node& node, Lengths ints) {
    Values operands;
    for (const NodeId operand : node.operands) operands.push_back(stack(operand));
    return again(node, stacked(node.shape), operands, std::move(ints));
  }

  /// For an op whose first `count` attributes are axes.
  Value along_next_axes(const Node& node, std::size_t count) {
    Lengths ints = node.ints;
    for (std::size_t i = 0; i < count; ++i) ints[i] += 1;
    return on_stacks(node, std::move(ints));
  }

  Value batch(const Node& node) {
    switch (info(node.op).kind) {
      case OpKind::Elementwise:
      case OpKind::Random: return on_stacks(node, node.ints);
      case OpKind::View: return view(node);
      case OpKind::Reduction: return along_next_axes(node, node.ints.size());
      case OpKind::Contraction: return product(node);
      case OpKind::Sequential: return along_next_axes(node, 1);
      case OpKind::Composed: return composed(node);
      case OpKind::Source: break;
    }
    internal_error("a node without operands depends on an example");
  }

  Value view(const Node& node) {
    switch (node.op) {
      case Op::Broadcast:
      case Op::Reshape: return on_stacks(node, {});
      case Op::Permute: {
        Lengths order{0};
        for (const Length axis : node.ints) order.push_back(axis + 1);
        return on_stacks(node, std::move(order));
      }
      case Op::Slice: return on_stacks(node, concatenated<Lengths>({0, 1}, node.ints));
      case Op::Pad: return on_stacks(node, concatenated<Lengths>({0}, node.ints));
      case Op::Innermost: return along_next_axes(node, node.ints.size());
      case Op::Window:
      case Op::Concat: return along_next_axes(node, 1);
      case Op::Gather: return gather(node);
      default: internal_error("a view has no rule for vmap");
    }
  }

  /// A table that the examples share is read by one gather, so that its gradient is one table too.
  Value gather(const Node& node) {
    if (varies_[node.operands[0]]) return along_next_axes(node, 1);
    const std::int64_t axis = node.ints[0];
    const Value indices = merged_into(stack(node.operands[1]), axis);
    const Value taken = again(node, indices.lengths(), {{graph_, node.operands[0]}, indices}, node.ints);
    return split_from(taken, axis, stacked(node.shape));
  }

  /// With a matrix that the examples share, they become more rows of one matmul.
  Value product(const Node& node) {
    const NodeId left = node.operands[0];
    const NodeId right = node.operands[1];
    if (node.shape.size() > 2 || (varies_[left] && varies_[right])) return on_stacks(node, {});
    const auto times = [&](const Value& matrices, const Value& shared) {
      const Value rows = merged_into(matrices, 0);
      const Length columns = shared.lengths()[1];
      return reshape(again(node, {rows.lengths()[0], columns}, {rows, shared}, {}),
                     {count_, matrices.lengths()[1], columns});
    };
    if (varies_[left]) return times(stack(left), {graph_, right});
    const Value transposed = matrix_transpose(stack(right));
    return matrix_transpose(times(transposed, matrix_transpose({graph_, left})));
  }

  /// With filters that the examples share, they join the convolution's batch. Otherwise each has its groups.
  Value convolution(const Node& node) {
    if (count_ == 0) return full(graph_, stacked(node.shape), 0, node.dtype);
    const bool makes_filters = node.op == Op::ConvFilters;
    const bool shares_filters = !makes_filters && !varies_[node.operands[1]];
    const Value first = merged_into(stack(node.operands[0]), shares_filters ? 0 : 1);
    const Value second = shares_filters ? Value(graph_, node.operands[1])
                                        : merged_into(stack(node.operands[1]), makes_filters ? 1 : 0);
    const std::int64_t axis = shares_filters || makes_filters ? 0 : 1;
    Lengths shape = node.shape;
    shape[axis] *= count_;
    Lengths ints = node.ints;
    if (!shares_filters) ints[0] *= std::int64_t{count_};
    return split_from(again(node, shape, {first, second}, ints), axis, stacked(node.shape));
  }

  Value composed(const Node& node) {
    if (node.op <= Op::RmsNorm) return along_next_axes(node, node.ints.size());
    if (node.op >= Op::Conv && node.op <= Op::ConvFilters) return convolution(node);
    // The pools work on the last axes, and the rest element by element or example by example.
    return on_stacks(node, node.ints);
  }

  Graph graph_;
  const Body& body_;
  Length count_;
  std::vector<bool> varies_;
  std::unordered_map<NodeId, Value> stacks_;
};

}  // namespace

Value example_of(const Value& batch) {
  // No builder looks through a copy, so none takes this for a constant.
  const Lengths shape(batch.lengths().begin() + 1, batch.lengths().end());
  return graph::alias(full(batch.graph(), shape, 0, batch.dtype()));
}

Values batched(const Values& outputs, const Values& examples, const Values& batches) {
  return Batcher(examples, batches).run(outputs);
}

}  // namespace transform

Values vmap(const std::function<Values(const Values&)>& function, const Values& batches) {
  if (batches.empty()) throw ValueError("vmap: needs at least one batch to map over");
  const Graph& graph = batches[0].graph();
  Values examples;
  for (const Value& batch : batches) {
    graph::check_same_graph("vmap", graph, batch);
    if (batch.rank() == 0) throw ShapeError("vmap: a batch needs an axis to map over, and one has none");
    if (batch.lengths()[0] != batches[0].lengths()[0]) {
      throw ShapeError(text("vmap: batches of shapes {} and {} differ along their first axis",
                            to_string(batches[0].shape()), to_string(batch.shape())));
    }
    examples.push_back(transform::example_of(batch));
  }
  const Values outputs = function(examples);
  for (const Value& output : outputs) graph::check_same_graph("vmap", graph, output);
  return transform::batched(outputs, examples, batches);
}

}  // namespace frit
