#include "graph/build/build.h"
#include "transform/rewrite.h"
#include "transform/transforms.h"

namespace frit::transform {
namespace {

using graph::Node;
using graph::Op;

/// Flips the magnitude of a negative number, which orders the bits of floats as integers. It undoes itself.
Value in_order(const Value& bits) {
  return bitwise_xor(bits,
                     bitwise_and(bitwise_right_shift(bits, full_like(bits, 15)), full_like(bits, 0x7fff)));
}

}  // namespace

Graph order_bits(const Graph& graph) {
  return rewrite(graph, [](const Graph& result, graph::NodeId /*id*/, Node node) {
    const bool is_extreme = node.op == Op::Max || node.op == Op::Min;
    if (!is_extreme || !is_narrow_float(node.dtype) || result.body()[node.operands[0]].op != Op::Input)
      return result.body().add(std::move(node));
    // The NaNs of one sign lie past the wrong end, and this offset wraps them round to the other.
    const DType dtype = node.dtype;
    const int nans = dtype == DType::F16 ? 1023 : 127;
    const int offset = node.op == Op::Max ? -nans : nans;
    node.operands[0] = (in_order(bitcast({result, node.operands[0]}, DType::I16)) + offset).id();
    node.dtype = DType::I16;
    return bitcast(in_order(graph::emit(result, std::move(node)) - offset), dtype).id();
  });
}

}  // namespace frit::transform
