// Operators that take indices from a tensor.

#include <algorithm>

#include "formats/composite/operators.h"
#include "graph/build/build.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "support/format.h"

namespace frit::formats::composite {
namespace {

using graph::concatenated;

Shape extents(const Value& x, std::int64_t first, std::int64_t last) {
  return {x.shape().begin() + first, x.shape().begin() + last};
}

/// `x` as a matrix, with a row for each element of its first `count` axes.
Value as_rows(const Value& x, std::int64_t count) {
  return reshape(x, {num_elements(extents(x, 0, count)), num_elements(extents(x, count, x.rank()))});
}

/// Row numbers, as a column. Those that are not `is_inside` are zero.
struct Rows {
  Value numbers;
  Value is_inside;
};

/// The rows that tuples of indices name among axes with these `bounds`.
Rows rows_of(const Call& call, const Value& indices, const Shape& bounds) {
  if (!is_integer(indices.dtype()))
    throw ValueError(text("the indices are {}, not integers", name_of(indices.dtype())));
  call.index_uses.push_back({indices, std::ranges::min(bounds)});
  const std::int64_t count = num_elements(indices.shape()) / std::ssize(bounds);
  const Value tuples = astype(reshape(indices, {count, std::ssize(bounds)}), DType::I64);
  const Value zero = full(indices.graph(), {count, 1}, 0, DType::I64);
  Rows rows{zero, full(indices.graph(), {count, 1}, true, DType::Bool)};
  for (std::int64_t axis = 0; axis < std::ssize(bounds); ++axis) {
    const Value index = graph::slice_along(tuples, 1, {axis, 1});
    const Value fits = bitwise_and(greater_equal(index, zero), less(index, full_like(index, bounds[axis])));
    rows = {rows.numbers * bounds[axis] + index, bitwise_and(rows.is_inside, fits)};
  }
  return {where(rows.is_inside, rows.numbers, zero), rows.is_inside};
}

/// The rows of `x`, which has them on `axis`, with zeros for those that are outside.
Value take_rows(const Value& x, const Rows& rows, std::int64_t axis) {
  Shape along(x.rank(), 1);
  along[axis] = rows.numbers.shape()[0];
  const Value source = x.shape()[axis] == 0 ? graph::pad_along(x, axis, 0, 1) : x;
  const Value taken = take_along_axis(source, reshape(rows.numbers, along), axis);
  return where(reshape(rows.is_inside, along), taken, full_like(taken, 0));
}

/// Updates whose rows are outside are dropped: adding -0 changes no number.
Value add_rows(const Value& matrix, const Rows& rows, const Value& updates) {
  if (matrix.shape()[0] == 0) return matrix;
  const Value wide = graph::widen(matrix);
  const Value addends = astype(reshape(updates, {rows.numbers.shape()[0], matrix.shape()[1]}), wide.dtype());
  return scatter(wide, rows.numbers, where(rows.is_inside, addends, full_like(addends, -0.0)), 0,
                 Combine::Add);
}

/// How many leading axes of `x` each tuple of `indices` covers.
std::int64_t tuple_length(const Value& x, const Value& indices) {
  const std::int64_t length = indices.shape().back();
  if (length < 1 || length > x.rank()) {
    throw ShapeError(text("indices of shape {} do not index the shape {}", to_string(indices.shape()),
                          to_string(x.shape())));
  }
  return length;
}

}  // namespace

Value build_one_hot(const Call& call) {
  const std::int64_t depth = call.integer("depth");
  call.index_uses.push_back({call.x[0], depth});
  const Value is_hit = one_hot(call.x[0], depth, call.integer("axis", -1), true, false, DType::Bool);
  return call.as_declared(where(is_hit, astype(call.x[1], call.dtype()), astype(call.x[2], call.dtype())));
}

Value build_gather(const Call& call) {
  const Value& x = call.x[0];
  const Value& indices = call.x[1];
  if (call.integer("batch_dims", 0) != 0) throw ValueError("batch_dims other than 0 is not supported");
  const std::int64_t axis = graph::resolve_axis("axis", call.integer("axis", 0), x.rank());
  const Value taken = take_rows(x, rows_of(call, indices, {x.shape()[axis]}), axis);
  const Shape shape =
      concatenated(concatenated(extents(x, 0, axis), indices.shape()), extents(x, axis + 1, x.rank()));
  return call.as_declared(reshape(taken, shape));
}

Value build_gather_nd(const Call& call) {
  const Value& x = call.x[0];
  const Value& indices = call.x[1];
  const std::int64_t length = tuple_length(x, indices);
  const Value taken = take_rows(as_rows(x, length), rows_of(call, indices, extents(x, 0, length)), 0);
  const Shape shape = concatenated(extents(indices, 0, indices.rank() - 1), extents(x, length, x.rank()));
  return call.as_declared(reshape(taken, shape));
}

Value build_segment_sum(const Call& call) {
  const Value& x = call.x[0];
  const Value& ids = call.x[1];
  if (ids.rank() > x.rank() || extents(x, 0, ids.rank()) != ids.shape()) {
    throw ShapeError(text("the ids' shape {} is not the start of the data's shape {}", to_string(ids.shape()),
                          to_string(x.shape())));
  }
  const std::int64_t count = call.integer("num_segments");
  const Value zeros = full(x.graph(), concatenated({count}, extents(x, ids.rank(), x.rank())), 0, x.dtype());
  return reshape(add_rows(as_rows(zeros, 1), rows_of(call, ids, {count}), x), zeros.shape());
}

Value build_scatter_add(const Call& call) {
  const Value& x = call.x[0];
  const Value indices = call.x[1].rank() == 1 ? expand_dims(call.x[1], 1) : call.x[1];
  const std::int64_t length = tuple_length(x, indices);
  const Shape wanted = concatenated(extents(indices, 0, indices.rank() - 1), extents(x, length, x.rank()));
  if (graph::without_ones(call.x[2].shape()) != graph::without_ones(wanted))
    throw ShapeError(
        text("the updates have the shape {}, not {}", to_string(call.x[2].shape()), to_string(wanted)));
  const Rows rows = rows_of(call, indices, extents(x, 0, length));
  return reshape(add_rows(as_rows(x, length), rows, call.x[2]), x.shape());
}

}  // namespace frit::formats::composite
