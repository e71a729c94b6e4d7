#include "graph/build/build.h"

#include <utility>

#include "graph/validate.h"

namespace frit {
namespace graph {

Value emit(const Graph& graph, Node node) {
  check_shape(info(node.op).name, node.shape, node.dtype);
  return {graph, graph.body().add(std::move(node))};
}

Value emit(Op op, DType dtype, Lengths shape, const std::vector<Value>& operands, Lengths ints,
           Scalar scalar) {
  Node node{op, dtype, std::move(shape), {}, std::move(ints), scalar};
  for (const Value& operand : operands) node.operands.push_back(operand.id());
  return emit(operands[0].graph(), std::move(node));
}

Value emit_checked(Op op, Lengths shape, const std::vector<Value>& operands, Lengths ints) {
  const Value& x = operands[0];
  x.graph().body().add_check({operands[1].id(), x.lengths()[ints[0]]});
  return emit(op, x.dtype(), std::move(shape), operands, std::move(ints));
}

std::optional<Scalar> constant_value(const Value& x) {
  // Front ends wrap a number in only a few nodes, and a bound keeps building linear in the size of the graph.
  constexpr int kMaxDepth = 16;
  const Body& body = x.graph().body();
  std::vector<DType> dtypes;
  for (const Node* node = &body[x.id()]; dtypes.size() < kMaxDepth; node = &body[node->operands[0]]) {
    if (node->op == Op::Constant) {
      Scalar value = node->scalar;
      for (auto dtype = dtypes.rbegin(); dtype != dtypes.rend(); ++dtype) value = value.cast(*dtype);
      return value;
    }
    if (node->op != Op::Cast && !is_pure_view(node->op)) break;
    dtypes.push_back(node->dtype);
  }
  return std::nullopt;
}

}  // namespace graph

using graph::Op;

Value full(const Graph& graph, const Lengths& shape, Scalar value, DType dtype) {
  graph::check_shape("full", shape, dtype);
  return emit(graph,
              graph::Node{.op = Op::Constant, .dtype = dtype, .shape = shape, .scalar = value.cast(dtype)});
}

Value length_like(const Value& like, Length length) {
  if (!length.varies()) return full_like(like, length.sample());
  const graph::Node node{.op = Op::Length, .dtype = DType::I64, .shape = {}, .ints = {length}};
  return broadcast_to(astype(emit(like.graph(), node), like.dtype()), like.lengths());
}

Value full_like(const Value& like, Scalar value) {
  return full(like.graph(), like.lengths(), value, like.dtype());
}

Value iota(const Graph& graph, const Lengths& shape, std::int64_t axis) {
  axis = graph::resolve_axis("iota", axis, std::ssize(shape));
  return emit(graph, graph::Node{.op = Op::Iota, .dtype = DType::I64, .shape = shape, .ints = {axis}});
}

}  // namespace frit
