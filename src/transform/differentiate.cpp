#include "transform/differentiate.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "frit/error.h"
#include "frit/gradient.h"
#include "graph/validate.h"
#include "graph/vjp/vjp.h"
#include "support/check.h"
#include "support/format.h"

namespace frit {
namespace {

using graph::Node;
using graph::NodeId;
using graph::Op;

void check_floats(std::string_view op, std::string_view what, const Graph& graph,
                  const std::vector<Value>& values) {
  for (const Value& value : values) {
    graph::check_same_graph(op, graph, value);
    if (is_float(value.dtype())) continue;
    throw TypeError(
        text("{}: {} is {} of shape {}, and only floats have gradients; use astype to get a float", op, what,
             name_of(value.dtype()), to_string(value.shape())));
  }
}

std::vector<Value> differentiate(std::string_view op, const std::vector<Value>& outputs,
                                 const std::vector<Value>& seeds, const std::vector<Value>& inputs) {
  if (inputs.empty()) return {};
  const Graph& graph = inputs[0].graph();
  check_floats(op, "an input", graph, inputs);
  check_floats(op, "an output", graph, outputs);
  check_floats(op, "a cotangent", graph, seeds);

  const graph::Body& body = graph.body();
  std::vector<graph::IndexCheck> forward_checks = body.checks();
  const std::vector<bool> active = transform::active_nodes(body, inputs);
  // The cotangent of each node so far. A sum is kept in float32 or wider.
  std::vector<std::optional<Value>> cotangents(body.size());
  const auto accumulate = [&](NodeId id, const Value& term) {
    check(term.shape() == body[id].shape, "a gradient has the wrong shape");
    const Node& node = body[term.id()];
    if (node.op == Op::Constant && node.scalar.bits() == 0) return;
    const DType wide = graph::working_dtype(body[id].dtype);
    std::optional<Value>& total = cotangents[id];
    total = total ? astype(*total, wide) + astype(term, wide) : term;
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) accumulate(outputs[i].id(), seeds[i]);
  for (auto id = static_cast<NodeId>(active.size()); id-- > 0;) {
    const Node& node = body[id];
    const graph::OpInfo& row = info(node.op);
    const std::optional<Value>& total = cotangents[id];
    if (!total || !active[id] || row.vjp == nullptr) continue;
    // A view does no arithmetic, so rounding can wait until after the sum that a broadcast becomes.
    const Value cotangent = row.kind == graph::OpKind::View ? *total : astype(*total, node.dtype);
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      if (active[node.operands[i]]) accumulate(node.operands[i], row.vjp({node, {graph, id}, cotangent, i}));
    }
  }
  // A rule's indices are those of its op, or in range by construction.
  graph.body().set_checks(std::move(forward_checks));

  std::vector<Value> gradients;
  gradients.reserve(inputs.size());
  for (const Value& input : inputs) {
    const std::optional<Value>& total = cotangents[input.id()];
    gradients.push_back(total ? astype(*total, input.dtype()) : full_like(input, 0));
  }
  return gradients;
}

}  // namespace

std::vector<bool> transform::active_nodes(const graph::Body& body, const std::vector<Value>& variables) {
  std::vector<bool> active(body.size());
  NodeId first = body.size();
  for (const Value& variable : variables) {
    active[variable.id()] = true;
    first = std::min(first, variable.id());
  }
  for (NodeId id = first; id < body.size(); ++id) {
    const Node& node = body[id];
    if (!is_float(node.dtype) || info(node.op).vjp == nullptr) continue;
    for (const NodeId operand : node.operands) active[id] = active[id] || active[operand];
  }
  return active;
}

std::vector<Value> vjp(const std::vector<Value>& outputs, const std::vector<Value>& cotangents,
                       const std::vector<Value>& inputs) {
  if (outputs.size() != cotangents.size())
    throw ValueError(
        text("vjp: got {} cotangents for {} outputs; give one for each", cotangents.size(), outputs.size()));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].shape() == cotangents[i].shape()) continue;
    throw ShapeError(text("vjp: a cotangent has the shape {}, but its output has {}",
                          to_string(cotangents[i].shape()), to_string(outputs[i].shape())));
  }
  return differentiate("vjp", outputs, cotangents, inputs);
}

std::vector<Value> grad(const Value& output, const std::vector<Value>& inputs) {
  if (output.rank() != 0) {
    throw ShapeError(text("grad: the output must be a scalar, but has the shape {}; sum it, or use vjp",
                          to_string(output.shape())));
  }
  return differentiate("grad", {output}, {full_like(output, 1)}, inputs);
}

Value stop_gradient(const Value& x) { return emit(Op::StopGradient, x.dtype(), x.shape(), {x}); }

}  // namespace frit
