// The gradients of the views, and of matmul, which is mostly a matter of views.

#include "frit/contraction.h"
#include "graph/shapes.h"
#include "graph/vjp/vjp.h"

namespace frit::graph {
namespace {

Value operand_of(const Value& x, std::size_t index) { return {x.graph(), node_of(x).operands[index]}; }

/// The sum of a MatMul over batch axes, as one longer contraction that never forms the separate products.
Value sum_over_batch(const Value& product, const Axes& axes) {
  const std::int64_t rows = product.rank() - 2;
  const Length columns = rows + 1;
  const Axes kept = other_axes(axes, rows);
  return contract(as_matrices(operand_of(product, 0), kept, {rows}, concatenated(axes, {columns})),
                  as_matrices(operand_of(product, 1), kept, concatenated(axes, {rows}), {columns}),
                  node_of(product).scalar.dtype());
}

}  // namespace

Axes stretched_axes(const Value& x) {
  Axes stretched;
  if (node_of(x).op != Op::Broadcast) return stretched;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (operand_of(x, 0).lengths()[axis] != x.lengths()[axis]) stretched.push_back(axis);
  }
  return stretched;
}

Value narrowed_to(const Value& cotangent, DType dtype) {
  const bool is_widened = node_of(cotangent).op == Op::Cast && operand_of(cotangent, 0).dtype() == dtype;
  return is_widened ? operand_of(cotangent, 0) : cotangent;
}

Value vjp::broadcast(const Backward& step) {
  const Lengths& shape = step.operand(0).lengths();
  const Axes stretched = stretched_axes(step.result);
  const Value g = astype(step.cotangent, working_dtype(step.node.dtype));
  const bool folds = node_of(g).op == Op::MatMul && !stretched.empty() && stretched.back() < g.rank() - 2;
  return frit::reshape(folds ? sum_over_batch(g, stretched) : frit::sum(g, stretched), shape);
}

Value vjp::reshape(const Backward& step) { return frit::reshape(step.cotangent, step.operand(0).lengths()); }

Value vjp::permute(const Backward& step) {
  return permute_dims(step.cotangent, inverse_permutation(step.node.ints));
}

Value vjp::slice(const Backward& step) {
  if (num_elements(step.node.shape) == 0) return full_like(step.operand(0), 0);
  Value g = step.cotangent;
  const Lengths& ints = step.node.ints;
  for (std::int64_t axis = 0; axis < g.rank(); ++axis)
    g = unslice_along(g, axis, ints[2 * axis], ints[2 * axis + 1], step.operand(0).lengths()[axis]);
  return g;
}

Value vjp::pad(const Backward& step) {
  std::vector<Slice> inside;
  for (const Length extent : step.operand(0).lengths())
    inside.push_back({step.node.ints[inside.size()], extent});
  return frit::slice(step.cotangent, inside);
}

Value vjp::concat(const Backward& step) {
  const std::int64_t axis = step.node.ints[0];
  const Body& body = step.result.graph().body();
  Length start = 0;
  for (std::size_t i = 0; i < step.index; ++i) start += body[step.node.operands[i]].shape[axis];
  return slice_along(step.cotangent, axis, {start, step.operand(step.index).lengths()[axis]});
}

Value vjp::gather(const Backward& step) {
  const std::int64_t axis = step.node.ints[0];
  const Lengths& shape = step.operand(0).lengths();
  const Value indices = step.operand(1);
  const bool is_mask = step.cotangent.dtype() == DType::Bool;
  const Value g = is_mask ? step.cotangent : astype(step.cotangent, working_dtype(step.node.dtype));
  if (g.lengths()[axis] != 1)
    return frit::scatter(full(g.graph(), shape, 0, g.dtype()), indices, g, axis, Combine::Add);
  // One index a row, as in a loss, is a comparison that fuses with whatever uses the gradient.
  const Value places = where(signbit(indices), indices + shape[axis], indices);
  const Value hits = one_hot(places, shape[axis], axis + 1, true, false, DType::Bool);
  return Backward::only(frit::reshape(hits, shape), g);
}

Value vjp::matmul(const Backward& step) {
  const Value other = matrix_transpose(cleared_factor(step));
  const Value g = narrowed_to(step.cotangent, other.dtype());
  const DType factors = step.node.scalar.dtype();
  return step.index == 0 ? contract(g, other, factors) : contract(other, g, factors);
}

Value vjp::stand_in(const Backward& step) {
  return step.index == 0 ? full_like(step.cotangent, 0) : step.cotangent;
}

}  // namespace frit::graph
