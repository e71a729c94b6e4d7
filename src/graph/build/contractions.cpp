#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "frit/contraction.h"
#include "frit/error.h"
#include "graph/build/build.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "support/format.h"

namespace frit {
namespace graph {

Value as_matrices(const Value& x, const Axes& batch, const Axes& rows, const Axes& columns) {
  const Axes order = concatenated(concatenated(batch, rows), columns);
  const Lengths shape = concatenated(entries_at(x.lengths(), batch),
                                     {reduced_count(x.lengths(), rows), reduced_count(x.lengths(), columns)});
  return reshape(std::is_sorted(order.begin(), order.end()) ? x : permute_dims(x, order), shape);
}

Value contract(const Value& a, const Value& b, DType factors) {
  if (a.dtype() != b.dtype()) return contract(widen(a), widen(b), factors);
  if (a.dtype() == DType::Bool) {
    // The count of true products must not wrap around to zero.
    const DType counter =
        a.lengths().back() <= std::numeric_limits<std::int32_t>::max() ? DType::I32 : DType::I64;
    return astype(contract(astype(a, counter), astype(b, counter)), DType::Bool);
  }
  Lengths shape = a.lengths();
  shape.back() = b.lengths().back();
  return emit(Op::MatMul, working_dtype(a.dtype()), std::move(shape), {a, b}, {},
              is_narrow_float(factors) ? Scalar(0).cast(factors) : Scalar());
}

}  // namespace graph

namespace {

/// The dtype to multiply in, so that a result of dtype `result` loses nothing before it is rounded.
DType factor_dtype(DType operands, DType result) {
  if (result == DType::F64) return result;
  if (is_float(operands) || result == DType::Bool) return operands;
  return graph::working_dtype(result);
}

Lengths batch_shape(const Value& x) { return {x.lengths().begin(), x.lengths().end() - 2}; }

Value stack_like(const Value& matrices, Lengths batch) {
  batch.insert(batch.end(), matrices.lengths().end() - 2, matrices.lengths().end());
  return graph::stretch("matmul", matrices, batch);
}

void check_paired(const Value& a, const Value& b, const Axes& a_axes, const Axes& b_axes, bool strict) {
  const Lengths left = graph::entries_at(a.lengths(), a_axes);
  const Lengths right = graph::entries_at(b.lengths(), b_axes);
  const bool flattens = num_elements(left) == num_elements(right);
  if (strict ? left == right : flattens) return;
  throw ShapeError(text("tensordot: cannot contract axes {} of shape {} with axes {} of shape {}: {}",
                        to_string(a_axes), to_string(a.shape()), to_string(b_axes), to_string(b.shape()),
                        text("the extents {} and {} differ{}", to_string(left), to_string(right),
                             flattens ? "; their products agree, so strict=False would flatten each as listed"
                                      : ", and so do their products")));
}

}  // namespace

Value matrix_transpose(const Value& x) {
  if (x.rank() < 2)
    throw ShapeError(
        text("matrix_transpose: needs at least two axes, not the shape {}", to_string(x.shape())));
  Axes order = graph::other_axes({}, x.rank());
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return permute_dims(x, order);
}

Value matmul(const Value& a, const Value& b, std::optional<DType> dtype) {
  graph::check_alike("matmul", a, b);
  const auto refuse = [&](const std::string& why) {
    throw ShapeError(
        text("matmul: cannot multiply {} by {}: {}", to_string(a.shape()), to_string(b.shape()), why));
  };
  if (a.rank() == 0 || b.rank() == 0) refuse("an operand has no axes; use * to scale");
  const DType result = dtype.value_or(a.dtype());
  const DType factors = factor_dtype(a.dtype(), result);
  const Value left = astype(a.rank() == 1 ? expand_dims(a, 0) : a, factors);
  const Value right = astype(b.rank() == 1 ? expand_dims(b, 1) : b, factors);
  const Length depth = right.lengths()[right.rank() - 2];
  if (a.lengths().back() != depth)
    refuse(text("inner sizes {} and {} differ; is one operand transposed?", a.lengths().back(), depth));

  Lengths shape = graph::broadcast_shapes("matmul", batch_shape(left), batch_shape(right));
  const Value product = graph::contract(stack_like(left, shape), stack_like(right, shape));
  if (a.rank() > 1) shape.push_back(a.lengths()[a.rank() - 2]);
  if (b.rank() > 1) shape.push_back(b.lengths().back());
  return reshape(astype(product, result), shape);
}

Value tensordot(const Value& a, const Value& b, std::int64_t count, bool strict) {
  if (count < 0 || count > std::min(a.rank(), b.rank())) {
    throw AxisError(
        text("tensordot: cannot contract {} axes of the shapes {} and {}; give a number from 0 to {}", count,
             to_string(a.shape()), to_string(b.shape()), std::min(a.rank(), b.rank())));
  }
  Axes last(count);
  std::iota(last.begin(), last.end(), a.rank() - count);
  return tensordot(a, b, last, graph::other_axes({}, count), strict);
}

Value tensordot(const Value& a, const Value& b, const Axes& a_axes, const Axes& b_axes, bool strict) {
  graph::check_alike("tensordot", a, b);
  const Axes a_summed = graph::resolve_axes("tensordot", a_axes, a.rank());
  const Axes b_summed = graph::resolve_axes("tensordot", b_axes, b.rank());
  check_paired(a, b, a_summed, b_summed, strict);

  const Axes rows = graph::other_axes(a_summed, a.rank());
  const Axes columns = graph::other_axes(b_summed, b.rank());
  const Lengths shape =
      graph::concatenated(graph::entries_at(a.lengths(), rows), graph::entries_at(b.lengths(), columns));
  graph::check_shape("tensordot", shape, a.dtype());
  const Value product = graph::contract(graph::as_matrices(a, {}, rows, a_summed),
                                        graph::as_matrices(b, {}, b_summed, columns));
  return reshape(astype(product, a.dtype()), shape);
}

}  // namespace frit
