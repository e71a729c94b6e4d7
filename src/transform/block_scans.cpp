#include "graph/build/build.h"
#include "graph/validate.h"
#include "support/arith.h"
#include "transform/rewrite.h"
#include "transform/transforms.h"

namespace frit::transform {
namespace {

using graph::Node;
using graph::Op;

constexpr std::int64_t kMaxUnblocked = 1024;
constexpr std::int64_t kBlock = 256;

/// A float product stays in order, where an overflow and a zero meet as they do in NumPy.
bool is_blocked(Op op, DType dtype, Length length) {
  return length > kMaxUnblocked && !(op == Op::Mul && is_float(dtype));
}

Value blocked_scan(const Value& x, std::int64_t axis, Op op) {
  const auto plain_scan = [&](const Value& value, std::int64_t along) {
    return emit(Op::Scan, value.dtype(), value.lengths(), {value}, {along, static_cast<std::int64_t>(op)});
  };
  const Length length = x.lengths()[axis];
  if (!is_blocked(op, x.dtype(), length) || x.lengths().size() == graph::kMaxRank) return plain_scan(x, axis);

  const Length blocks = ceil_div(length, kBlock);
  const Value padded =
      graph::pad_along(x, axis, 0, blocks * kBlock - length, graph::combining_identity(op, x.dtype()));
  Lengths shape = x.lengths();
  shape[axis] = kBlock;
  shape.insert(shape.begin() + axis, blocks);
  const Value local = plain_scan(reshape(padded, shape), axis + 1);

  // Each block's total is its own last result, carried in float64, so that sums of positive numbers rise.
  const DType carried = op == Op::Add && is_float(x.dtype()) ? DType::F64 : x.dtype();
  const Value totals =
      graph::slice_along(graph::slice_along(local, axis + 1, {kBlock - 1, 1}), axis, {0, blocks - 1});
  const Value before =
      graph::pad_along(astype(totals, carried), axis, 1, 0, graph::combining_identity(op, carried));
  const Value starts = broadcast_to(blocked_scan(before, axis, op), shape);
  const Value whole = emit(op, carried, shape, {starts, astype(local, carried)});
  return graph::slice_along(reshape(astype(whole, x.dtype()), padded.lengths()), axis, {0, length});
}

}  // namespace

Graph block_scans(const Graph& graph) {
  return rewrite(graph, [](const Graph& result, graph::NodeId /*id*/, Node node) {
    if (node.op != Op::Scan) return result.body().add(std::move(node));
    return blocked_scan({result, node.operands[0]}, node.ints[0], graph::combining_op(node)).id();
  });
}

}  // namespace frit::transform
