#include <algorithm>
#include <limits>
#include <utility>

#include "frit/error.h"
#include "graph/build/build.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "support/arith.h"
#include "support/format.h"

namespace frit {
namespace {

using graph::Op;

/// `shape` with ones in front, up to `rank` axes.
Lengths with_rank(Lengths shape, std::size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Lengths with_extent(Lengths shape, std::int64_t axis, Length extent) {
  shape[axis] = extent;
  return shape;
}

void check_one_per_axis(std::string_view op, std::string_view what, std::size_t count, const Value& x) {
  if (count != x.lengths().size()) {
    throw ShapeError(text("{}: got {} {} for an array of shape {}; give one for each axis", op, count, what,
                          to_string(x.shape())));
  }
}

/// The result's extent along `axis` is `exact`.
void check_extent(std::string_view op, std::size_t axis, __int128_t exact) {
  if (exact > INT64_MAX)
    throw ShapeError(text("{}: the result is too big: the extent of axis {} overflows int64", op, axis));
}

/// `indices` as integers of `dtype`, which holds `depth`. Those that name no class still name none.
Value class_numbers(const Value& indices, Length depth, DType dtype) {
  if (!is_float(indices.dtype()) && size_of(indices.dtype()) <= size_of(dtype)) return astype(indices, dtype);
  Value wide = astype(indices, DType::I64);
  const Value none = full_like(wide, -1);
  if (is_float(indices.dtype())) wide = where(equal(indices, trunc(indices)), wide, none);
  return astype(clip(wide, none, length_like(wide, depth)), dtype);
}

}  // namespace

bool graph::fits(const Slice& part, Length extent) {
  if (part.count <= 0) return part.count == 0;
  std::int64_t sample = 0;
  if (__builtin_mul_overflow(part.count.sample() - 1, part.step.sample(), &sample) ||
      __builtin_add_overflow(sample, part.start.sample(), &sample)) {
    return false;
  }
  const Length last = part.start + (part.count - 1) * part.step;
  return std::min(part.start, last) >= 0 && std::max(part.start, last) < extent;
}

Value graph::stretch(std::string_view op, const Value& x, const Lengths& shape) {
  if (x.lengths() == shape) return x;
  check_shape(op, shape, x.dtype());
  const auto stretches = [](Length from, Length to) { return from == 1 || from == to; };
  if (x.lengths().size() > shape.size() ||
      !std::equal(x.lengths().rbegin(), x.lengths().rend(), shape.rbegin(), stretches)) {
    throw ShapeError(text("{}: cannot broadcast shape {} to {}", op, to_string(x.shape()), to_string(shape)));
  }
  const Value aligned = reshape(x, with_rank(x.lengths(), shape.size()));
  return aligned.lengths() == shape ? aligned : emit(Op::Broadcast, x.dtype(), shape, {aligned});
}

std::vector<Value> graph::broadcast_together(std::string_view op, std::vector<Value> values) {
  Lengths shape = values[0].lengths();
  for (const Value& value : values) {
    check_same_graph(op, values[0].graph(), value);
    if (value.lengths() != shape) shape = broadcast_shapes(op, shape, value.lengths());
  }
  for (Value& value : values) value = stretch(op, value, shape);
  return values;
}

Value broadcast_to(const Value& x, const Lengths& shape) { return graph::stretch("broadcast_to", x, shape); }

Value reshape(const Value& x, const Lengths& shape) {
  if (std::count(shape.begin(), shape.end(), -1) > 1) {
    throw ShapeError(text("reshape: only one extent of {} may be -1", to_string(shape)));
  }
  Lengths result = shape;
  const Length size = num_elements(x.lengths());
  const auto unknown = std::find(result.begin(), result.end(), -1);
  if (unknown != result.end()) *unknown = 1;
  graph::check_shape("reshape", result, x.dtype());
  const Length known = num_elements(result);
  if (unknown == result.end() ? known != size : known == 0 || size % known != 0) {
    throw ShapeError(text("reshape: cannot reshape an array of shape {}, which has {} elements, into {}",
                          to_string(x.shape()), size, to_string(shape)));
  }
  if (unknown != result.end()) *unknown = size / known;
  return result == x.lengths() ? x : emit(Op::Reshape, x.dtype(), std::move(result), {x});
}

Value permute_dims(const Value& x, const Axes& axes) {
  check_one_per_axis("permute_dims", "axes", axes.size(), x);
  const Axes order = graph::resolve_axes("permute_dims", axes, x.rank());
  return emit(Op::Permute, x.dtype(), graph::entries_at(x.lengths(), order), {x}, order);
}

Value expand_dims(const Value& x, std::int64_t axis) {
  Lengths shape = x.lengths();
  shape.insert(shape.begin() + graph::resolve_axis("expand_dims", axis, x.rank() + 1), 1);
  graph::check_shape("expand_dims", shape, x.dtype());
  return reshape(x, shape);
}

Value slice(const Value& x, const std::vector<Slice>& slices) {
  check_one_per_axis("slice", "slices", slices.size(), x);
  Lengths shape;
  Lengths ints;
  for (std::size_t axis = 0; axis < slices.size(); ++axis) {
    const Slice& part = slices[axis];
    if (part.step == 0) throw ValueError(text("slice: the step of axis {} cannot be zero", axis));
    if (!graph::fits(part, x.lengths()[axis])) {
      throw ShapeError(text("slice: {} elements from {} in steps of {} do not fit axis {} of shape {}",
                            part.count, part.start, part.step, axis, to_string(x.shape())));
    }
    shape.push_back(part.count);
    ints.push_back(part.count > 0 ? part.start : Length(0));
    ints.push_back(part.count > 1 ? part.step : Length(1));
  }
  return emit(Op::Slice, x.dtype(), std::move(shape), {x}, std::move(ints));
}

Value tile(const Value& x, const Lengths& repetitions) {
  const std::size_t rank = std::max(x.lengths().size(), repetitions.size());
  const Lengths counts = with_rank(repetitions, rank);
  Lengths result = with_rank(x.lengths(), rank);
  // Each repeated axis gets a new one in front. Leaving out the extents of 1 keeps the rank within its limit.
  Lengths single;
  Lengths repeated;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (counts[axis] < 0)
      throw ValueError(text("tile: the repetitions {} cannot be negative", to_string(repetitions)));
    if (counts[axis] != 1) {
      single.push_back(1);
      repeated.push_back(counts[axis]);
    }
    if (result[axis] != 1) {
      single.push_back(result[axis]);
      repeated.push_back(result[axis]);
    }
    check_extent("tile", axis, __int128_t{result[axis].sample()} * counts[axis].sample());
    result[axis] *= counts[axis];
  }
  graph::check_shape("tile", result, x.dtype());
  if (num_elements(result) == 0) return full(x.graph(), result, 0, x.dtype());
  return reshape(broadcast_to(reshape(x, single), repeated), result);
}

Value pad(const Value& x, const Lengths& before, const Lengths& after, Scalar value) {
  check_one_per_axis("pad", "widths before", before.size(), x);
  check_one_per_axis("pad", "widths after", after.size(), x);
  Lengths shape = x.lengths();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    for (const Length width : {before[axis], after[axis]}) {
      if (width < 0)
        throw ValueError(text("pad: the width {} of axis {} is negative; use slice to crop", width, axis));
      check_extent("pad", axis, __int128_t{shape[axis].sample()} + width.sample());
      shape[axis] += width;
    }
  }
  return emit(Op::Pad, x.dtype(), std::move(shape), {x}, before, value.cast(x.dtype()));
}

Value concat(const std::vector<Value>& parts, std::int64_t axis) {
  if (parts.empty()) throw ValueError("concat: needs at least one array");
  const Value& first = parts[0];
  axis = graph::resolve_axis("concat", axis, first.rank());
  const Lengths common = with_extent(first.lengths(), axis, 0);
  Lengths shape = common;
  for (const Value& part : parts) {
    graph::check_alike("concat", first, part);
    if (part.rank() != first.rank() || with_extent(part.lengths(), axis, 0) != common) {
      throw ShapeError(text("concat: the shapes {} and {} may differ only along axis {}",
                            to_string(first.shape()), to_string(part.shape()), axis));
    }
    check_extent("concat", axis, __int128_t{shape[axis].sample()} + part.lengths()[axis].sample());
    shape[axis] += part.lengths()[axis];
  }
  return emit(Op::Concat, first.dtype(), std::move(shape), parts, {axis});
}

Value graph::slice_along(const Value& x, std::int64_t axis, Slice part) {
  std::vector<Slice> slices;
  for (const Length extent : x.lengths()) slices.push_back({.count = extent});
  slices[axis] = part;
  return slice(x, slices);
}

Value graph::pad_along(const Value& x, std::int64_t axis, Length before, Length after, Scalar value) {
  const Lengths none(x.rank());
  return before + after == 0 ? x
                             : pad(x, with_extent(none, axis, before), with_extent(none, axis, after), value);
}

Value graph::flip_along(const Value& x, std::int64_t axis) {
  return slice_along(x, axis, {x.lengths()[axis] - 1, x.lengths()[axis], -1});
}

Value graph::unslice_along(Value x, std::int64_t axis, Length start, Length step, Length extent) {
  const Length count = x.lengths()[axis];
  if (step < 0) return unslice_along(flip_along(x, axis), axis, start + (count - 1) * step, -step, extent);
  if (step > 1 && count > 1) {
    const Value spaced = pad_along(expand_dims(x, axis + 1), axis + 1, 0, step - 1);
    x = reshape(spaced, with_extent(x.lengths(), axis, count * step));
    x = slice_along(x, axis, {.count = (count - 1) * step + 1});
  }
  return pad_along(x, axis, start, extent - start - x.lengths()[axis]);
}

Value graph::places_along(std::string_view op, const Value& x, const Value& indices, std::int64_t axis) {
  check_same_graph(op, x.graph(), indices);
  if (!is_integer(indices.dtype()))
    throw TypeError(text("{}: the indices are {}; use astype to get integers", op, name_of(indices.dtype())));
  if (indices.rank() != x.rank()) {
    throw ShapeError(
        text("{}: the array of shape {} and the indices of shape {} need the same number of axes", op,
             to_string(x.shape()), to_string(indices.shape())));
  }
  const Lengths shape = broadcast_shapes(op, with_extent(x.lengths(), axis, 1), indices.lengths());
  if (x.lengths()[axis] == 0 && num_elements(shape) > 0)
    throw IndexError(text("{}: cannot index the empty axis {} of shape {}", op, axis, to_string(x.shape())));
  // The largest unsigned indices would turn into valid negative ones.
  const Value bounded = indices.dtype() == DType::U64
                            ? minimum(indices, full_like(indices, std::numeric_limits<std::int64_t>::max()))
                            : indices;
  return stretch(op, astype(bounded, DType::I64), shape);
}

Value take_along_axis(const Value& x, const Value& indices, std::int64_t axis) {
  constexpr std::string_view kName = "take_along_axis";
  axis = graph::resolve_axis(kName, axis, x.rank());
  const Value places = graph::places_along(kName, x, indices, axis);
  const Value source = graph::stretch(kName, x, with_extent(places.lengths(), axis, x.lengths()[axis]));
  return emit_checked(Op::Gather, places.lengths(), {source, places}, {axis});
}

Value one_hot(const Value& indices, Length depth, std::int64_t axis, Scalar on, Scalar off, DType dtype) {
  if (depth < 0) throw ValueError(text("one_hot: the depth {} cannot be negative", depth));
  axis = graph::resolve_axis("one_hot", axis, indices.rank() + 1);
  Lengths shape = indices.lengths();
  shape.insert(shape.begin() + axis, depth);
  graph::check_shape("one_hot", shape, dtype);

  const Graph& graph = indices.graph();
  const DType compared = depth <= std::numeric_limits<std::int32_t>::max() ? DType::I32 : DType::I64;
  const Value classes =
      astype(iota(graph, with_extent(Lengths(shape.size(), 1), axis, depth), axis), compared);
  const Value hit = equal(expand_dims(class_numbers(indices, depth, compared), axis), classes);
  return where(hit, full(graph, shape, on, dtype), full(graph, shape, off, dtype));
}

}  // namespace frit
