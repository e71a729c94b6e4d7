#include "graph/validate.h"

#include <algorithm>
#include <vector>

#include "frit/error.h"
#include "support/format.h"

namespace frit::graph {

void check_shape(std::string_view op, const Lengths& shape, DType dtype) {
  if (shape.size() > kMaxRank) {
    throw ShapeError(text("{}: an array has at most {} axes, not {}", op, kMaxRank, shape.size()));
  }
  // As in NumPy, an empty axis excuses nothing: strides are products of the other extents.
  std::int64_t bytes = size_of(dtype);
  for (const Length extent : shape) {
    if (extent < 0) throw ShapeError(text("{}: the shape {} has a negative extent", op, to_string(shape)));
    if (extent.sample() > 0 && __builtin_mul_overflow(bytes, extent.sample(), &bytes)) {
      throw ShapeError(text("{}: an array of {} with shape {} is too big: its size in bytes overflows int64",
                            op, name_of(dtype), to_string(shape)));
    }
  }
}

void check_dtype(std::string_view op, DType dtype, DTypeSet accepted) {
  if ((accepted & set_of(dtype)) != 0) return;
  std::vector<DType> choices;
  for (int i = 0; i < kNumDTypes; ++i) {
    if ((accepted & set_of(static_cast<DType>(i))) != 0) choices.push_back(static_cast<DType>(i));
  }
  throw TypeError(text("{}: does not take {}; use astype to get one of {}", op, name_of(dtype),
                       join(choices, ", ", name_of)));
}

void check_same_graph(std::string_view op, const Graph& graph, const Value& value) {
  if (&graph.body() != &value.graph().body()) {
    throw ValueError(text("{}: a {} value of shape {} belongs to another graph; pass it in as an input", op,
                          name_of(value.dtype()), to_string(value.shape())));
  }
}

void check_alike(std::string_view op, const Value& a, const Value& b) {
  check_same_graph(op, a.graph(), b);
  if (a.dtype() != b.dtype()) {
    throw TypeError(text("{}: the operands are {} and {}; use astype to give them one dtype", op,
                         name_of(a.dtype()), name_of(b.dtype())));
  }
}

std::int64_t resolve_axis(std::string_view op, std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) {
    throw AxisError(text("{}: axis {} is out of bounds for an array of dimension {}", op, axis, rank));
  }
  return axis < 0 ? axis + rank : axis;
}

Axes resolve_axes(std::string_view op, const Axes& axes, std::int64_t rank) {
  Axes resolved;
  for (const std::int64_t axis : axes) {
    const std::int64_t place = resolve_axis(op, axis, rank);
    if (std::find(resolved.begin(), resolved.end(), place) != resolved.end()) {
      throw AxisError(text("{}: axis {} is repeated in {}", op, place, to_string(axes)));
    }
    resolved.push_back(place);
  }
  return resolved;
}

Lengths broadcast_shapes(std::string_view op, const Lengths& a, const Lengths& b) {
  Lengths result = a.size() >= b.size() ? a : b;
  const Lengths& shorter = a.size() >= b.size() ? b : a;
  auto extent = result.end() - std::ssize(shorter);
  for (const Length other : shorter) {
    if (*extent == 1) {
      *extent = other;
    } else if (other != 1 && other != *extent) {
      throw ShapeError(
          text("{}: cannot broadcast shapes {} and {} together: extents {} and {} differ and neither is 1",
               op, to_string(a), to_string(b), *extent, other));
    }
    ++extent;
  }
  return result;
}

}  // namespace frit::graph
