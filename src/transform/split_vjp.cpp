#include <algorithm>
#include <limits>
#include <utility>

#include "frit/gradient.h"
#include "graph/build/build.h"
#include "graph/dependence.h"
#include "graph/shapes.h"
#include "graph/vjp/custom.h"
#include "support/check.h"
#include "transform/differentiate.h"
#include "transform/min_cut.h"
#include "transform/recompute.h"
#include "transform/transforms.h"

namespace frit::transform {
namespace {

using graph::Body;
using graph::Node;
using graph::NodeId;
using graph::Op;
using graph::OpKind;

using NodeIds = std::vector<NodeId>;

/// Copies parts of one graph into another.
class Copier {
 public:
  Copier(const Body& source, Graph target)
      : source_(source), target_(std::move(target)), copies_(source.size(), kNone) {}

  void replace(NodeId id, const Value& value) {
    check(&value.graph().body() == &target_.body() && value.dtype() == source_[id].dtype &&
              value.lengths() == source_[id].shape,
          "an argument does not fit the graph that is called");
    copies_[id] = value.id();
  }

  void replace_by_input(NodeId id) { replace(id, target_.input("x", source_[id].dtype, source_[id].shape)); }

  /// Copies all that the `roots` need, as far as the nodes that are replaced.
  std::vector<Value> copy(const NodeIds& roots) {
    std::vector<bool> needed(source_.size());
    for (const NodeId root : roots) needed[root] = true;
    for (NodeId id = source_.size(); id-- > 0;) {
      needed[id] = needed[id] && copies_[id] == kNone;
      for (const NodeId operand : source_[id].operands) needed[operand] = needed[operand] || needed[id];
    }
    for (NodeId id = 0; id < source_.size(); ++id) {
      if (!needed[id]) continue;
      Node node = source_[id];
      check(node.op != Op::Input, "an input has no argument");
      for (NodeId& operand : node.operands) operand = copies_[operand];
      copies_[id] = target_.body().add(std::move(node));
    }
    std::vector<Value> copies;
    for (const NodeId root : roots) copies.emplace_back(target_, copies_[root]);
    return copies;
  }

  void copy_checks() {
    NodeIds indices;
    for (const graph::IndexCheck& each : source_.checks()) indices.push_back(each.indices);
    copy(indices);
    for (const auto& [id, extent] : source_.checks()) target_.body().add_check({copies_[id], extent});
  }

 private:
  static constexpr NodeId kNone = -1;

  const Body& source_;
  Graph target_;
  NodeIds copies_;
};

/// The graph that computes `outputs` from `inputs`, which may be any nodes.
Graph extract(const Body& body, const NodeIds& inputs, const NodeIds& outputs, bool has_checks) {
  Graph part;
  Copier copier(body, part);
  for (const NodeId id : inputs) copier.replace_by_input(id);
  for (const Value& output : copier.copy(outputs)) part.output(output);
  if (has_checks) copier.copy_checks();
  return part;
}

NodeIds input_nodes(const Body& body) {
  NodeIds nodes;
  for (const graph::Input& input : body.inputs()) nodes.push_back(input.node);
  return nodes;
}

Value mask_of(const Cotangent& cotangent) {
  const auto& [value, mask] = cotangent;
  return mask ? broadcast_to(*mask, value.lengths())
              : full(value.graph(), value.lengths(), true, DType::Bool);
}

/// A function and its gradients in one graph.
struct Joint {
  Graph graph;
  NodeIds inputs;
  NodeIds cotangents;
  NodeIds outputs;
  NodeIds gradients;

  /// The cotangents follow the first `num_inputs` inputs, and the gradients the first `num_outputs` outputs.
  Joint(Graph both, std::ptrdiff_t num_inputs, std::ptrdiff_t num_outputs)
      : graph(std::move(both)),
        inputs(input_nodes(graph.body())),
        cotangents(inputs.begin() + num_inputs, inputs.end()),
        outputs(graph.body().outputs()),
        gradients(outputs.begin() + num_outputs, outputs.end()) {
    inputs.resize(num_inputs);
    outputs.resize(num_outputs);
  }
};

/// The cheapest set of forward values that separates the gradients from all that cannot be recomputed.
NodeIds cheapest_to_save(const Joint& joint) {
  constexpr double kNever = std::numeric_limits<double>::infinity();
  const Body& body = joint.graph.body();
  // Each node is an edge from one vertex to another, and cutting that edge saves the node.
  const auto before = [](NodeId id) { return 2 * static_cast<std::size_t>(id); };
  const auto after = [&](NodeId id) { return before(id) + 1; };
  const std::size_t source = before(body.size());
  const std::size_t sink = after(body.size());
  FlowNetwork network(sink + 1);

  std::vector<bool> in_memory(body.size());
  for (const NodeId id : joint.inputs) in_memory[id] = true;
  for (const NodeId id : joint.outputs) in_memory[id] = true;
  const std::vector<bool> is_score = scores_in(body);
  std::vector<bool> forward = in_memory;
  for (NodeId id = body.size(); id-- > 0;) {
    const Node& node = body[id];
    for (const NodeId operand : node.operands) {
      forward[operand] = forward[operand] || forward[id];
      network.add_edge(after(operand), before(id), kNever);
    }
    const OpKind kind = info(node.op).kind;
    const bool irreplaceable = forward[id] && !is_score[id] &&
                               (node.op == Op::Input || kind == OpKind::Reduction ||
                                kind == OpKind::Contraction || kind == OpKind::Sequential);
    if (irreplaceable) network.add_edge(source, before(id), kNever);
    const bool savable =
        irreplaceable || (forward[id] && node.dtype != DType::Bool && kind != OpKind::Random);
    // A saved value is read once, and also written unless it is in memory anyway.
    const double bytes = static_cast<double>(num_elements(node.shape)) * size_of(node.dtype);
    network.add_edge(before(id), after(id), savable ? bytes * (in_memory[id] ? 1 : 2) : kNever);
  }
  for (const NodeId gradient : joint.gradients) network.add_edge(after(gradient), sink, kNever);

  const std::vector<bool> in_backward = std::move(network).min_cut(source, sink);
  NodeIds saved;
  for (NodeId id = 0; id < body.size(); ++id) {
    if (in_backward[after(id)] && !in_backward[before(id)]) saved.push_back(id);
  }
  return saved;
}

}  // namespace

Halves split_vjp(const Graph& graph, const std::vector<bool>& wanted, Saving saving) {
  Halves halves;
  const Body& body = graph.body();
  halves.is_linear = !graph::has_rule(body);
  Graph both(std::make_shared<Body>(body));
  std::vector<Value> variables;
  for (std::size_t i = 0; i < body.inputs().size(); ++i) {
    if (wanted.at(i)) variables.emplace_back(both, body.inputs()[i].node);
  }
  const std::vector<bool> active = active_nodes(body, variables);
  std::vector<Value> outputs;
  std::vector<Cotangent> cotangents;
  for (const NodeId id : body.outputs()) {
    halves.active.push_back(active[id]);
    if (!active[id]) continue;
    outputs.emplace_back(both, id);
    const Value cotangent = both.input("cotangent", body[id].dtype, body[id].shape);
    cotangents.push_back({cotangent, both.input("mask", DType::Bool, body[id].shape)});
  }
  const Cotangents gradients = pull_back(outputs, cotangents, variables, /*with_masks=*/true);
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const Cotangent gradient = gradients[i].value_or(Cotangent{full_like(variables[i], 0)});
    both.output(gradient.value);
    both.output(mask_of(gradient));
  }

  // Simplifying merges what the gradients recompute with the forward values, so that it can be saved.
  const Joint joint(saving == Saving::Inputs ? both : simplify(expand(both)), std::ssize(body.inputs()),
                    std::ssize(body.outputs()));
  const NodeIds saved = saving == Saving::Inputs ? joint.inputs : cheapest_to_save(joint);
  NodeIds available = graph::concatenated(joint.inputs, joint.outputs);
  for (const NodeId id : saved) {
    halves.saved.push_back(std::find(available.begin(), available.end(), id) - available.begin());
    if (halves.saved.back() == available.size()) available.push_back(id);
  }
  halves.forward = extract(joint.graph.body(), joint.inputs,
                           {available.begin() + std::ssize(joint.inputs), available.end()}, true);
  halves.backward =
      extract(joint.graph.body(), graph::concatenated(saved, joint.cotangents), joint.gradients, false);
  return halves;
}

std::vector<Value> call(const Graph& target, const Graph& function, const std::vector<Value>& arguments) {
  const Body& body = function.body();
  Copier copier(body, target);
  for (std::size_t i = 0; i < arguments.size(); ++i) copier.replace(body.inputs().at(i).node, arguments[i]);
  std::vector<Value> results = copier.copy(body.outputs());
  copier.copy_checks();
  return results;
}

Cotangents with_small_masks(const Graph& graph, Cotangents cotangents) {
  NodeIds masks;
  for (const std::optional<Cotangent>& cotangent : cotangents) {
    if (cotangent && cotangent->mask) masks.push_back(cotangent->mask->id());
  }
  const NodeIds inputs = input_nodes(graph.body());
  std::vector<Value> arguments;
  for (const NodeId id : inputs) arguments.emplace_back(graph, id);
  const std::vector<Value> simplest =
      call(graph, simplify(extract(graph.body(), inputs, masks, false)), arguments);
  auto next = simplest.begin();
  for (std::optional<Cotangent>& cotangent : cotangents) {
    if (!cotangent || !cotangent->mask) continue;
    const Value& mask = *next++;
    const Node& node = graph.body()[mask.id()];
    cotangent->mask = node.op == Op::Broadcast ? Value(graph, node.operands[0]) : mask;
    if (node.op == Op::Constant && node.scalar.bits() != 0) cotangent->mask.reset();
  }
  return cotangents;
}

Cotangents call_backward(const Graph& target, const Graph& backward, const std::vector<Value>& saved,
                         const Cotangents& cotangents, bool is_linear) {
  const Body& body = backward.body();
  const NodeIds inputs = input_nodes(body);
  Copier copier(body, target);
  for (std::size_t i = 0; i < saved.size(); ++i) copier.replace(inputs.at(i), saved[i]);
  NodeIds given;
  NodeIds missing;
  for (const std::optional<Cotangent>& cotangent : cotangents) {
    const std::size_t place = saved.size() + given.size() + missing.size();
    const NodeId value = inputs.at(place);
    const NodeId mask = inputs.at(place + 1);
    NodeIds& group = cotangent ? given : missing;
    group.insert(group.end(), {value, mask});
    if (!cotangent) continue;
    copier.replace(value, astype(cotangent->value, body[value].dtype));
    copier.replace(mask, mask_of(*cotangent));
  }
  // A linear node that reads cotangents or masks is zero, or false, if all those that it reads are.
  const std::vector<bool> reads_given = downstream(body, given);
  const std::vector<bool> reads_missing = downstream(body, missing);
  for (NodeId id = 0; id < body.size(); ++id) {
    if (reads_missing[id] && !reads_given[id] && (is_linear || body[id].op == Op::Input))
      copier.replace(id, full(target, body[id].shape, 0, body[id].dtype));
  }
  const std::vector<Value> results = copier.copy(body.outputs());
  Cotangents gradients(results.size() / 2);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (reads_given[body.outputs()[2 * i]]) gradients[i] = {results[2 * i], results[2 * i + 1]};
  }
  return with_small_masks(target, std::move(gradients));
}

}  // namespace frit::transform
