#include "ascend/reductions.h"

#include <algorithm>

#include "loop/bits.h"
#include "loop/ops/elementwise.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

using graph::Op;
using loop::Val;

Op plain_reduction(Op op) {
  if (op == Op::MatMul) return Op::Sum;
  if (op == Op::ArgMin) return Op::Min;
  return op == Op::ArgMax ? Op::Max : op;
}

Op elementwise_op(Op reduction) {
  if (reduction == Op::Sum) return Op::Add;
  if (reduction == Op::Prod) return Op::Mul;
  return reduction == Op::Min ? Op::Minimum : Op::Maximum;
}

std::string combiner(Op reduction, DType dtype) {
  if (reduction == Op::Sum || reduction == Op::Prod)
    return text("arith.{}{}", reduction == Op::Sum ? "add" : "mul", is_float(dtype) ? 'f' : 'i');
  return text("arith.{}{}", reduction == Op::Min ? "min" : "max", is_float(dtype) ? "imumf" : "si");
}

/// Whether `x` is the extreme `best`. If any element is NaN, so is the extreme.
Val attains(Val x, Val best) { return is_float(x.dtype()) ? eq(x, best) | ne(x, x) : eq(x, best); }

}  // namespace

Reduction::Reduction(Arithmetic& arithmetic, const kernel::Section& section, kernel::ExprId id)
    : arithmetic_(arithmetic), expr_(section[id]), op_(plain_reduction(expr_.op)) {
  const DType element = section[expr_.args[0]].dtype;
  identity_.push_back(typed_constant(graph::reduction_identity(op_, element)));
  if (expr_.index == kernel::kNoIndex) return;
  const DType place = section.index(expr_.index).range.high < INT32_MAX ? DType::I32 : DType::I64;
  identity_.push_back(typed_constant(graph::reduction_identity(Op::Min, place)));
}

Partial Reduction::start(const std::vector<Typed>& arguments, const std::optional<Typed>& position) {
  if (expr_.op == Op::MatMul) return {arithmetic_.apply(Op::Mul, expr_.dtype, arguments)};
  if (!position) return arguments;
  return {arguments[0], arithmetic_.cast(*position, identity_[1].dtype)};
}

Typed Reduction::fold(Op op, const Typed& value, kernel::AxisSet over, const Spans& spans) {
  Tiles& tiles = arithmetic_.tiles();
  const Dims reduced = tiles.ordered(dims_over(spans, over));
  if (reduced.empty()) return value;
  // The library takes signed numbers only. With its top bit flipped, an unsigned one sorts as a signed one.
  const DType dtype = value.dtype;
  const DType held = dtype == DType::Bool ? DType::I32 : value.tile.dtype;
  const bool flips =
      (op == Op::Min || op == Op::Max) && is_unsigned_int(dtype) && size_of(dtype) == size_of(held);
  const auto flipped = [&](const Typed& x) {
    return flips ? arithmetic_.compute({x}, [&](auto bits) { return bits[0] + loop::top_bit(dtype); }) : x;
  };
  Tile tile = arithmetic_.cast(flipped(value), held).tile;
  tile = tiles.spread(tile, tiles.joined(std::array{tile, Tile{.dims = reduced}}));
  // Whole rows combine faster than the elements of one, so the fastest dimension goes last.
  for (const Dim& dim : reduced)
    tile = tiles.reduce(tile, dim.axis, spans[dim.axis].valid, combiner(op, held),
                        graph::reduction_identity(op, held));
  return is_float(dtype) ? Typed{tile, dtype} : flipped(arithmetic_.cast({tile, held}, dtype));
}

Partial Reduction::fold(const Partial& partial, kernel::AxisSet over, const Spans& spans) {
  const Typed total = fold(op_, partial[0], over, spans);
  if (partial.size() == 1) return {total};
  const Typed places = arithmetic_.compute({partial[0], total, partial[1], identity_[1]},
                                           [](auto x) { return select(attains(x[0], x[1]), x[2], x[3]); });
  return {total, fold(Op::Min, places, over, spans)};
}

Typed Reduction::finish(const Partial& partial) {
  // The library leaves out the identity, and so would make -0 the sum of negative zeros.
  if (op_ == Op::Sum) return arithmetic_.apply(Op::Add, expr_.dtype, {partial[0], identity_[0]});
  return arithmetic_.cast(partial.back(), expr_.dtype);
}

Partial Reduction::merge(const Partial& a, const Partial& b) {
  const Typed total = arithmetic_.apply(elementwise_op(op_), a[0].dtype, {a[0], b[0]});
  if (a.size() == 1) return {total};
  return {total, arithmetic_.compute({total, a[0], a[1], b[0], b[1], identity_[1]}, [](auto x) {
            return min(select(attains(x[1], x[0]), x[2], x[5]), select(attains(x[3], x[0]), x[4], x[5]));
          })};
}

}  // namespace frit::ascend
