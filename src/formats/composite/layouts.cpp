// Operators that only rearrange elements, and the FRACTAL_NZ layout.

#include <algorithm>

#include "formats/composite/operators.h"
#include "graph/build/build.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "support/arith.h"
#include "support/format.h"

namespace frit::formats::composite {
namespace {

constexpr std::int64_t kBlock = 16;

/// Replaces the last `count` extents.
Value reshape_end(const Value& x, std::int64_t count, const Shape& end) {
  return reshape(x, graph::concatenated(Shape(x.shape().begin(), x.shape().end() - count), end));
}

Value permute_end(const Value& x, const Axes& end) {
  const std::int64_t kept = x.rank() - std::ssize(end);
  Axes order = graph::other_axes({}, kept);
  for (const std::int64_t axis : end) order.push_back(kept + axis);
  return permute_dims(x, order);
}

/// Cuts the matrices into blocks of `height` by `width`.
Value to_blocks(Value x, std::int64_t height, std::int64_t width) {
  if (x.rank() == 1) x = expand_dims(x, 0);
  const std::int64_t rows = x.shape()[x.rank() - 2];
  const std::int64_t columns = x.shape().back();
  x = graph::pad_along(x, x.rank() - 2, 0, round_up(rows, height) - rows);
  x = graph::pad_along(x, x.rank() - 1, 0, round_up(columns, width) - columns);
  return permute_end(reshape_end(x, 2, {ceil_div(rows, height), height, ceil_div(columns, width), width}),
                     {2, 0, 1, 3});
}

/// A list with an entry for each axis. One that is too short covers the last axes.
Shape per_axis(const Call& call, std::string_view name) {
  Shape list = call.integers(name);
  if (list.size() > call.x[0].shape().size())
    throw ShapeError(
        text("'{}' is {}, for the shape {}", name, to_string(list), to_string(call.x[0].shape())));
  list.insert(list.begin(), call.x[0].shape().size() - list.size(), 0);
  return list;
}

/// Python's `begin:end:step`.
Slice python_slice(std::optional<std::int64_t> begin, std::optional<std::int64_t> end, std::int64_t step,
                   std::int64_t extent) {
  if (step == 0) throw ValueError("a stride is zero");
  step = std::clamp(step, -extent - 1, extent + 1);
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = extent + low;
  const auto place = [&](std::int64_t i) { return std::clamp(i < 0 ? i + extent : i, low, high); };
  const std::int64_t start = place(begin.value_or(step > 0 ? 0 : extent));
  const std::int64_t stop = place(end.value_or(step > 0 ? extent : -extent - 1));
  const std::int64_t count = step > 0 ? ceil_div(stop - start, step) : ceil_div(start - stop, -step);
  return {start, std::max<std::int64_t>(count, 0), step};
}

std::vector<Slice> whole_axes(const Value& x) {
  std::vector<Slice> slices;
  for (const std::int64_t extent : x.shape()) slices.push_back({.count = extent});
  return slices;
}

/// An axis in a layout such as "NCHW8c", where `8c` is the inner part of C.
struct LayoutAxis {
  char letter;
  std::int64_t inner;  ///< Zero for an outer part.

  bool operator==(const LayoutAxis&) const = default;
};

std::vector<LayoutAxis> read_layout(const Call& call, std::string_view attribute) {
  const std::string name = call.string(attribute);
  const auto refuse = [&] { throw ValueError(text("{} is no layout such as 'NCHW8c'", in_quotes(name))); };
  std::vector<LayoutAxis> axes;
  std::int64_t number = 0;
  for (const char c : name) {
    const bool is_inner = c >= 'a' && c <= 'z' && number > 0;
    if (c >= '0' && c <= '9' && number < kMaxElements) {
      number = 10 * number + (c - '0');
    } else if ((is_inner || (c >= 'A' && c <= 'Z' && number == 0)) && name.find(c) == name.rfind(c)) {
      axes.push_back({static_cast<char>(is_inner ? c - 'a' + 'A' : c), number});
      if (name.find(axes.back().letter) == std::string::npos) refuse();
      number = 0;
    } else {
      refuse();
    }
  }
  if (number > 0) refuse();
  return axes;
}

/// The order that sorts the axes by letter, with each inner part just after its outer one.
Axes alphabetical(const std::vector<LayoutAxis>& axes) {
  Axes order = graph::other_axes({}, std::ssize(axes));
  std::ranges::sort(order, {}, [&](std::int64_t i) { return std::pair(axes[i].letter, axes[i].inner); });
  return order;
}

}  // namespace

Value from_fractal(const Value& x) {
  if (x.rank() < 4)
    throw ShapeError(text("a FRACTAL_NZ tensor cannot have the shape {}", to_string(x.shape())));
  const Value blocks = permute_end(x, {1, 2, 0, 3});
  const auto end = blocks.shape().end();
  return reshape_end(blocks, 4, {end[-4] * end[-3], end[-2] * end[-1]});
}

Value to_fractal(const Value& x) { return to_blocks(x, kBlock, kBlock); }

Value beside_fractal(const Value& plain, const Shape& fractal) {
  if (num_elements(plain.shape()) == 1 || plain.shape().size() == fractal.size()) return plain;
  const bool has_rows = plain.rank() > 1 && plain.shape()[plain.rank() - 2] != 1;
  const bool has_columns = plain.shape().back() != 1;
  const Value blocks = to_blocks(plain, has_rows ? kBlock : 1, has_columns ? kBlock : 1);
  // A single block would otherwise stretch over several.
  const auto end = blocks.shape().end();
  if ((has_columns && end[-4] != fractal.end()[-4]) || (has_rows && end[-3] != fractal.end()[-3])) {
    throw ShapeError(text("the shape {} does not broadcast against the matrix that FRACTAL_NZ stores as {}",
                          to_string(plain.shape()), to_string(fractal)));
  }
  return blocks;
}

Value without_padding(const Value& x, std::int64_t axis, std::int64_t extent) {
  axis += x.rank();
  const std::int64_t padded = x.shape()[axis];
  return extent < padded && round_up(extent, kBlock) == padded
             ? graph::slice_along(x, axis, {.count = extent})
             : x;
}

Value build_reshape(const Call& call) {
  Shape shape = call.shape;
  // Of several run-time extents, each is the operand's run-time extent of the same rank in order.
  const Shape& declared = call.op.operands[0].shape;
  const std::int64_t unknown = std::ranges::count(shape, kRunTime);
  if (unknown > 1) {
    if (std::ranges::count(declared, kRunTime) != unknown)
      throw ShapeError(text("nothing decides the run-time extents of the shape {}", to_string(shape)));
    for (std::size_t axis = 0; axis < declared.size(); ++axis) {
      if (declared[axis] == kRunTime) *std::ranges::find(shape, kRunTime) = call.x[0].shape()[axis];
    }
  }
  return reshape(call.x[0], shape);
}

Value build_broadcast(const Call& call) {
  Shape shape = call.shape;
  const bool enters_blocks = call.op.results[0].is_fractal && !call.op.operands[0].is_fractal;
  const Value x = enters_blocks ? beside_fractal(call.x[0], shape) : call.x[0];
  for (std::int64_t back = 1; back <= std::ssize(shape); ++back) {
    if (shape.end()[-back] != kRunTime) continue;
    if (back > x.rank() || call.op.operands[0].values)
      throw ShapeError(text("nothing decides the run-time extents of the shape {}", to_string(call.shape)));
    shape.end()[-back] = x.shape().end()[-back];
  }
  return broadcast_to(x, shape);
}

Value build_transpose(const Call& call) {
  const Axes order = call.integers("perm");
  return order.empty() && call.x[0].rank() == 1 ? call.x[0] : permute_dims(call.x[0], order);
}

Value build_expand_dims(const Call& call) {
  const Axes axes = call.integers("axis");
  Shape shape = call.x[0].shape();
  for (const std::int64_t axis : graph::sorted_axes("axis", axes, std::ssize(shape) + std::ssize(axes)))
    shape.insert(shape.begin() + axis, 1);
  return call.as_declared(reshape(call.x[0], shape));
}

Value build_tile(const Call& call) { return tile(call.x[0], call.integers("multiples")); }

Value build_pad(const Call& call) {
  const Field* value = call.op.attribute("pad_val");
  return pad(call.x[0], per_axis(call, "head"), per_axis(call, "tail"),
             value == nullptr ? 0 : read_element(*value, call.x[0].dtype()));
}

Value build_unpad(const Call& call) {
  const Shape tail = per_axis(call, "tail");
  std::vector<Slice> slices;
  for (std::size_t axis = 0; axis < tail.size(); ++axis) {
    const std::int64_t extent = call.x[0].shape()[axis];
    if (tail[axis] < 0 || tail[axis] > extent)
      throw ShapeError(
          text("cannot drop {} from the shape {}", to_string(tail), to_string(call.x[0].shape())));
    slices.push_back({.count = extent - tail[axis]});
  }
  return slice(call.x[0], slices);
}

Value build_concat(const Call& call) {
  std::vector<Value> parts;
  parts.reserve(call.x.size());
  for (const Value& part : call.x) parts.push_back(astype(part, call.dtype()));
  return concat(parts, call.integer("axis"));
}

Value build_split(const Call& call) {
  const Value& x = call.x[0];
  const std::int64_t axis = graph::resolve_axis("axis", call.integer("axis"), x.rank());
  const std::int64_t count = std::ssize(call.op.results);
  if (call.integer("output_num", count) != count)
    throw ValueError(text("output_num is {}, but it has {} results", call.integer("output_num"), count));
  if (x.shape()[axis] % count != 0)
    throw ShapeError(
        text("axis {} of the shape {} has no {} equal parts", axis, to_string(x.shape()), count));
  const std::int64_t length = x.shape()[axis] / count;
  return graph::slice_along(x, axis, {static_cast<std::int64_t>(call.result) * length, length});
}

Value build_strided_slice(const Call& call) {
  const Value& x = call.x[0];
  const Shape begin = call.integers("begin");
  const Shape end = call.integers("end");
  const Shape strides = call.integers("strides", Shape(begin.size(), 1));
  if (end.size() != begin.size() || strides.size() != begin.size())
    throw ValueError("begin, end and strides differ in length");
  const auto has = [&](std::string_view mask, std::size_t i) {
    return (call.integer(mask, 0) >> i & 1) != 0;
  };
  const auto takes_axis = [&](std::size_t i) { return !has("ellipsis_mask", i) && !has("new_axis_mask", i); };
  std::int64_t skipped = x.rank();
  for (std::size_t i = 0; i < begin.size(); ++i) skipped -= takes_axis(i) ? 1 : 0;
  if (skipped < 0) throw ShapeError(text("it slices more axes than the shape {} has", to_string(x.shape())));

  std::vector<Slice> slices;
  const auto skip = [&] {
    for (; skipped > 0; --skipped) slices.push_back({.count = x.shape()[slices.size()]});
  };
  for (std::size_t i = 0; i < begin.size(); ++i) {
    if (has("ellipsis_mask", i)) skip();
    if (!takes_axis(i)) continue;
    const std::int64_t extent = x.shape()[slices.size()];
    const auto bound = [&](std::string_view mask, const Shape& list) {
      return has(mask, i) ? std::nullopt : std::optional(list[i]);
    };
    slices.push_back(has("shrink_axis_mask", i) ? Slice{begin[i] < 0 ? begin[i] + extent : begin[i], 1}
                                                : python_slice(bound("begin_mask", begin),
                                                               bound("end_mask", end), strides[i], extent));
  }
  skip();
  return call.as_declared(slice(x, slices));
}

Value build_strided_slice_v2(const Call& call) {
  const Value& x = call.x[0];
  const Shape begin = call.integers("begin");
  const Shape end = call.integers("end");
  const Axes axes = call.integers("axes", graph::other_axes({}, std::ssize(begin)));
  const Shape strides = call.integers("strides", Shape(begin.size(), 1));
  if (end.size() != begin.size() || axes.size() != begin.size() || strides.size() != begin.size())
    throw ValueError("begin, end, axes and strides differ in length");
  (void)graph::sorted_axes("axes", axes, x.rank());  // Refuses an axis that is named twice.
  std::vector<Slice> slices = whole_axes(x);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t axis = graph::resolve_axis("axes", axes[i], x.rank());
    slices[axis] = python_slice(begin[i], end[i], strides[i], x.shape()[axis]);
  }
  return call.as_declared(slice(x, slices));
}

Value build_slice(const Call& call) {
  const Value& x = call.x[0];
  const Shape begin = call.integers("begin");
  const Shape size = call.integers("size");
  std::vector<Slice> slices = whole_axes(x);
  bool fits = size.size() == begin.size() && begin.size() <= slices.size();
  for (std::size_t axis = 0; fits && axis < begin.size(); ++axis) {
    const std::int64_t extent = x.shape()[axis];
    fits =
        begin[axis] >= 0 && begin[axis] <= extent && size[axis] >= -1 && size[axis] <= extent - begin[axis];
    if (fits) slices[axis] = {begin[axis], size[axis] == -1 ? extent - begin[axis] : size[axis]};
  }
  if (!fits) {
    throw ShapeError(text("begin {} and size {} do not fit the shape {}", to_string(begin), to_string(size),
                          to_string(x.shape())));
  }
  return call.as_declared(slice(x, slices));
}

Value build_trans_data(const Call& call) {
  const auto is_fractal = [&](std::string_view attribute) {
    const std::string format = call.string(attribute);
    if (format != "FRACTAL_NZ" && format != "DefaultFormat" && format != "NCHW" && format != "ND")
      throw ValueError(
          text("the format {} is not supported: it converts to and from FRACTAL_NZ", in_quotes(format)));
    return format == "FRACTAL_NZ";
  };
  if (is_fractal("src_format") == is_fractal("dst_format")) return call.x[0];
  if (is_fractal("dst_format")) return to_fractal(call.x[0]);
  const Value matrices = without_padding(from_fractal(call.x[0]), -1, call.shape.back());
  return call.as_declared(without_padding(matrices, -2, call.shape.size() > 1 ? call.shape.end()[-2] : 1));
}

Value build_layout_transform(const Call& call) {
  const std::vector<LayoutAxis> from = read_layout(call, "src_format");
  const std::vector<LayoutAxis> to = read_layout(call, "dst_format");
  const Value& x = call.x[0];
  const auto refuse = [&] {
    throw ShapeError(text("src_format and dst_format do not fit the shape {}", to_string(x.shape())));
  };
  if (std::ssize(from) != x.rank()) refuse();
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis].inner > 0 && from[axis].inner != x.shape()[axis]) refuse();
    if (std::ranges::count(to, from[axis].letter, &LayoutAxis::letter) == 0) refuse();
  }
  const Axes order = alphabetical(to);
  Shape shape;
  for (const std::int64_t place : order) {
    const auto [letter, inner] = to[place];
    if (inner > 0) {
      if (shape.back() % inner != 0) refuse();
      shape.back() /= inner;
    }
    shape.push_back(std::max<std::int64_t>(inner, 1));
    for (std::size_t axis = 0; inner == 0 && axis < from.size(); ++axis)
      shape.back() *= from[axis].letter == letter ? x.shape()[axis] : 1;
  }
  return permute_dims(reshape(permute_dims(x, alphabetical(from)), shape), graph::inverse_permutation(order));
}

}  // namespace frit::formats::composite
