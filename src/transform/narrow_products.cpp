#include <algorithm>
#include <utility>

#include "graph/build/build.h"
#include "target/atom.h"
#include "transform/rewrite.h"
#include "transform/transforms.h"

namespace frit::transform {
namespace {

using graph::Node;
using graph::NodeId;
using graph::Op;

/// A smaller product gains too little from a matrix instruction to be worth a rounding.
bool fills_atoms(const graph::Body& body, const Node& product) {
  constexpr std::int64_t kLeastTerms = 8;
  const Length terms = body[product.operands[0]].shape.back();
  return terms >= kLeastTerms && terms * product.shape.back() * product.shape.end()[-2] >=
                                     2 * MatrixAtom::kRows * MatrixAtom::kColumns * kLeastTerms;
}

/// Rounds before any views, where that may undo a widening.
NodeId rounded_operand(graph::Body& body, NodeId id, DType dtype, int depth = 0) {
  constexpr int kMaxViews = 16;
  Node node = body[id];
  if (node.dtype == dtype) return id;
  if (!is_pure_view(node.op) || depth == kMaxViews) return body.add({Op::Cast, dtype, node.shape, {id}});
  node.dtype = dtype;
  node.operands = {rounded_operand(body, node.operands[0], dtype, depth + 1)};
  return body.add(std::move(node));
}

/// For each node, the widest float that some result follows from it in: float16, then bfloat16, whose range
/// is larger, and then float32 for anything else.
std::vector<DType> find_widest_results(const graph::Body& body) {
  static_assert(DType::F16 < DType::BF16 && DType::BF16 < DType::F32);
  std::vector<DType> widest(body.size(), DType::F16);
  for (const NodeId output : body.outputs()) widest[output] = DType::F32;
  for (NodeId id = body.size() - 1; id >= 0; --id) {
    const DType passed = is_narrow_float(body[id].dtype) ? body[id].dtype : widest[id];
    for (const NodeId operand : body[id].operands) widest[operand] = std::max(widest[operand], passed);
  }
  return widest;
}

}  // namespace

Graph narrow_products(const Graph& graph) {
  const std::vector<DType> widest = find_widest_results(graph.body());
  return rewrite(graph, [&](const Graph& result, NodeId id, Node node) {
    graph::Body& body = result.body();
    if (node.op == Op::Exp && node.scalar == Scalar(true) && node.dtype == DType::F32 &&
        is_narrow_float(widest[id]))
      node.scalar = Scalar(0).cast(widest[id]);
    if (node.op == Op::MatMul && is_narrow_float(node.scalar.dtype()) && fills_atoms(body, node)) {
      for (NodeId& operand : node.operands) operand = rounded_operand(body, operand, node.scalar.dtype());
      node.scalar = {};
    }
    return body.add(std::move(node));
  });
}

}  // namespace frit::transform
