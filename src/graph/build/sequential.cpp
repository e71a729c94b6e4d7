// Scans and scatters, whose elements combine in order.

#include <array>

#include "frit/error.h"
#include "graph/build/build.h"
#include "graph/validate.h"
#include "support/format.h"

namespace frit {
namespace {

using graph::Op;

Op checked_op(std::string_view name, Combine combine, DType dtype) {
  constexpr std::array kOps{Op::Copy, Op::Add, Op::Mul, Op::Minimum, Op::Maximum, Op::And, Op::Or, Op::Xor};
  if (dtype == DType::Bool && combine == Combine::Add) combine = Combine::Or;
  if (dtype == DType::Bool && combine == Combine::Multiply) combine = Combine::And;
  const Op op = kOps.at(static_cast<std::size_t>(combine));
  graph::check_dtype(text("{} by {}", name, info(op).name), dtype, info(op).accepts);
  return op;
}

}  // namespace

Value scan(const Value& x, std::int64_t axis, Combine combine) {
  const Op op = checked_op("scan", combine, x.dtype());
  axis = graph::resolve_axis("scan", axis, x.rank());
  if (op == Op::Copy) return x;
  const Value wide = graph::widen(x);
  return astype(emit(Op::Scan, wide.dtype(), x.lengths(), {wide}, {axis, static_cast<std::int64_t>(op)}),
                x.dtype());
}

Value scatter(const Value& x, const Value& indices, const Value& updates, std::int64_t axis,
              Combine combine) {
  constexpr std::string_view kName = "scatter";
  const Op op = checked_op(kName, combine, x.dtype());
  graph::check_alike(kName, x, updates);
  axis = graph::resolve_axis(kName, axis, x.rank());
  const Value places = graph::places_along(kName, x, indices, axis);
  Lengths shape = x.lengths();
  shape[axis] = places.lengths()[axis];
  if (places.lengths() != shape) {
    throw ShapeError(text("{}: off axis {}, the indices of shape {} must broadcast to the array's shape {}",
                          kName, axis, to_string(indices.shape()), to_string(x.shape())));
  }
  return emit_checked(Op::Scatter, x.lengths(), {x, places, graph::stretch(kName, updates, shape)},
                      {axis, static_cast<std::int64_t>(op)});
}

}  // namespace frit
