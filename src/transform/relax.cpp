// Every rewrite here leaves each node with one value for all of its users. A product that was rounded for a
// maximum and not for the subtraction of that maximum would make softmax overflow.

#include <cmath>
#include <utility>

#include "graph/body.h"
#include "graph/build/build.h"
#include "transform/rewrite.h"
#include "transform/transforms.h"

namespace frit::transform {
namespace {

using graph::Node;
using graph::NodeId;
using graph::Op;

/// Whether the node is 16-bit arithmetic that means the same in float32.
bool can_widen(const Node& node) {
  return is_narrow_float(node.dtype) && info(node.op).kind == graph::OpKind::Elementwise &&
         node.op != Op::Cast && node.op != Op::Bitcast && node.op != Op::NextAfter;
}

/// Does 16-bit arithmetic in float32, and rounds only the values that something else reads.
Graph widen_chains(const Graph& graph) {
  const graph::Body& body = graph.body();
  std::vector<bool> rounded(body.size());
  for (const NodeId output : body.outputs()) rounded[output] = true;
  for (NodeId id = 0; id < body.size(); ++id) {
    if (can_widen(body[id]) || body[id].op == Op::Cast) continue;
    for (const NodeId operand : body[id].operands) rounded[operand] = true;
  }
  return rewrite(graph, [&](const Graph& result, NodeId id, Node node) {
    if (node.op == Op::Cast) return astype({result, node.operands[0]}, node.dtype).id();
    if (!can_widen(node)) return result.body().add(std::move(node));
    for (NodeId& operand : node.operands) operand = graph::widen({result, operand}).id();
    node.dtype = DType::F32;
    const Value wide = graph::emit(result, std::move(node));
    return rounded[id] ? astype(wide, body[id].dtype).id() : wide.id();
  });
}

/// Whether the reciprocal is computed less often than the division, and is in range as far as can be known.
bool reciprocal_pays(const Node& divisor) {
  if (divisor.op != Op::Constant) return divisor.op == Op::Broadcast;
  const double inverse = 1 / divisor.scalar.to_double();
  return divisor.dtype == DType::F64 ? std::isnormal(inverse) : std::isnormal(static_cast<float>(inverse));
}

Graph multiply_by_reciprocals(const Graph& graph) {
  return rewrite(graph, [](const Graph& result, NodeId /*id*/, Node node) {
    if (node.op != Op::Div || !reciprocal_pays(result.body()[node.operands[1]]))
      return result.body().add(std::move(node));
    return multiply({result, node.operands[0]}, reciprocal({result, node.operands[1]})).id();
  });
}

Graph form_fmas(const Graph& graph) {
  const graph::Body& body = graph.body();
  const std::vector<int> uses = count_uses(body);
  return rewrite(graph, [&](const Graph& result, NodeId id, Node node) {
    const bool is_sum = (node.op == Op::Add || node.op == Op::Sub) && accepts(Op::Fma, node.dtype);
    for (int side = 0; is_sum && side < 2; ++side) {
      const Node& product = result.body()[node.operands[side]];
      if (product.op != Op::Mul || uses[body[id].operands[side]] != 1) continue;
      Value factor(result, product.operands[1]);
      Value term(result, node.operands[1 - side]);
      Value& subtracted = side == 0 ? term : factor;
      if (node.op == Op::Sub) subtracted = -subtracted;
      return graph::multiply_add({result, product.operands[0]}, factor, term).id();
    }
    return result.body().add(std::move(node));
  });
}

}  // namespace

Graph relax(const Graph& graph) {
  // Simplifying moves the new casts before the broadcasts, where they do not hide a broadcast divisor.
  return form_fmas(multiply_by_reciprocals(simplify(widen_chains(graph))));
}

Graph split_multiply_adds(const Graph& graph) {
  return rewrite(graph, [](const Graph& result, NodeId /*id*/, Node node) {
    if (node.op != Op::Fma || node.scalar != Scalar(true)) return result.body().add(std::move(node));
    const Value product = multiply(Value(result, node.operands[0]), Value(result, node.operands[1]));
    return add(product, Value(result, node.operands[2])).id();
  });
}

}  // namespace frit::transform
