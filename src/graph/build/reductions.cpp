#include <algorithm>

#include "frit/error.h"
#include "graph/build/build.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "support/format.h"

namespace frit {
namespace graph {

Axes sorted_axes(std::string_view op, const ReduceAxes& axes, std::int64_t rank) {
  if (!axes) return other_axes({}, rank);
  Axes sorted = resolve_axes(op, *axes, rank);
  std::sort(sorted.begin(), sorted.end());
  return sorted;
}

Value reduce(Op op, const Value& x, const ReduceAxes& axes, bool keepdims, Scalar scalar) {
  check_dtype(info(op).name, x.dtype(), info(op).accepts);
  const Axes sorted = sorted_axes(info(op).name, axes, x.rank());
  const DType dtype = op == Op::ArgMin || op == Op::ArgMax ? DType::I64 : x.dtype();
  const Value result = emit(op, dtype, reduced_shape(x.lengths(), sorted, false), {x}, sorted, scalar);
  return keepdims ? reshape(result, reduced_shape(x.lengths(), sorted, true)) : result;
}

}  // namespace graph

namespace {

using graph::Op;

Value accumulate(Op op, const Value& x, const ReduceAxes& axes, bool keepdims) {
  graph::check_dtype(info(op).name, x.dtype(), info(Op::Add).accepts);
  return astype(graph::reduce(op, graph::widen(x), axes, keepdims), x.dtype());
}

Value extreme(Op op, const Value& x, const ReduceAxes& axes, bool keepdims) {
  const Axes sorted = graph::sorted_axes(info(op).name, axes, x.rank());
  if (graph::reduced_count(x.lengths(), sorted) == 0) {
    throw ShapeError(
        text("{}: cannot reduce the zero-size axes {} of shape {}: there is no element to choose",
             info(op).name, to_string(sorted), to_string(x.shape())));
  }
  return graph::reduce(op, x, sorted, keepdims);
}

Value logical(std::string_view name, Op op, const Value& x, const ReduceAxes& axes, bool keepdims) {
  return graph::reduce(op, astype(x, DType::Bool), graph::sorted_axes(name, axes, x.rank()), keepdims);
}

}  // namespace

Value sum(const Value& x, const ReduceAxes& axes, bool keepdims) {
  return accumulate(Op::Sum, x, axes, keepdims);
}
Value prod(const Value& x, const ReduceAxes& axes, bool keepdims) {
  return accumulate(Op::Prod, x, axes, keepdims);
}
Value min(const Value& x, const ReduceAxes& axes, bool keepdims) {
  return extreme(Op::Min, x, axes, keepdims);
}
Value max(const Value& x, const ReduceAxes& axes, bool keepdims) {
  return extreme(Op::Max, x, axes, keepdims);
}
Value argmin(const Value& x, const ReduceAxes& axes, bool keepdims) {
  return extreme(Op::ArgMin, x, axes, keepdims);
}
Value argmax(const Value& x, const ReduceAxes& axes, bool keepdims) {
  return extreme(Op::ArgMax, x, axes, keepdims);
}
Value any(const Value& x, const ReduceAxes& axes, bool keepdims) {
  return logical("any", Op::Max, x, axes, keepdims);
}
Value all(const Value& x, const ReduceAxes& axes, bool keepdims) {
  return logical("all", Op::Min, x, axes, keepdims);
}

}  // namespace frit
