#include "graph/build/convolution.h"

#include <algorithm>

#include "frit/convolution.h"
#include "frit/error.h"
#include "graph/memory_order.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "support/format.h"

namespace frit {
namespace graph {
namespace {

Value emit_convolution(Op op, const Convolution& conv, const Value& a, const Value& b, Lengths shape) {
  if (a.dtype() != b.dtype()) return emit_convolution(op, conv, widen(a), widen(b), std::move(shape));
  return emit(op, working_dtype(a.dtype()), std::move(shape), {a, b},
              concatenated<Lengths>({conv.groups}, as_ints(conv.slidings)));
}

/// Cuts an axis of channels into (group, channel).
Value in_groups(const Value& x, std::int64_t axis, std::int64_t groups) {
  Lengths shape = x.lengths();
  shape[axis] /= groups;
  shape.insert(shape.begin() + axis, groups);
  return reshape(x, shape);
}

Value channels_last(const Value& x) {
  return x.lengths()[1] < kManyChannels ? x : emit(Op::Innermost, x.dtype(), x.lengths(), {x}, {1});
}

/// The windows of data, as (batch, group, channel, tap, window, tap, window, ...). If they overlap, each
/// element is read many times, which repays moving the channels together.
Value patches_of(const Value& x, std::int64_t groups, const Slidings& slidings) {
  const Value span = spanned(x, slidings, 0);
  const bool overlap = std::ranges::any_of(slidings, [](const Sliding& s) { return s.size > s.stride; });
  return in_groups(windows_of(overlap ? channels_last(span) : span, slidings), 1, groups);
}

/// Filters in which one of the axes of channels is the fastest. A matmul could not pack others in vectors,
/// since their taps are too few.
Value packable(const Value& w, std::int64_t preferred) {
  if (w.lengths()[preferred] == 1 || num_elements(w.lengths()) == w.lengths()[0] * w.lengths()[1]) return w;
  return emit(Op::Innermost, w.dtype(), w.lengths(), {w}, {preferred, 1 - preferred});
}

/// Multiplies patches by a stack of matrices whose rows are (tap..., channel), and whose columns have the
/// shape `columns`. Gives (group, batch, window..., columns...).
Value apply_filters(const Value& patches, std::int64_t pairs, const Value& matrices, const Lengths& columns) {
  const Axes rows = concatenated({0}, window_axes(patches.rank(), pairs));
  const Value left = as_matrices(patches, {1}, rows, concatenated(tap_axes(patches.rank(), pairs), {2}));
  return reshape(contract(left, matrices),
                 concatenated(entries_at(patches.lengths(), concatenated({1}, rows)), columns));
}

Value expand_results(const Convolution& conv, const Value& x, const Value& w, const Lengths& shape) {
  const std::int64_t pairs = std::ssize(conv.slidings);
  const Value filters = in_groups(packable(w, 0), 0, conv.groups);
  const Value matrices = as_matrices(filters, {0}, concatenated(other_axes({0, 1, 2}, pairs + 3), {2}), {1});
  const Value y =
      apply_filters(patches_of(x, conv.groups, conv.slidings), pairs, matrices, {filters.lengths()[1]});
  const Axes order = concatenated({1, 0, pairs + 2}, other_axes({0, 1}, pairs + 2));
  return channels_last(reshape(permute_dims(y, order), shape));
}

Value expand_data(const Convolution& conv, const Value& y, const Value& w, const Lengths& shape) {
  const std::int64_t pairs = std::ssize(conv.slidings);
  const Value all_taps = in_groups(packable(w, w.lengths()[1] == 1 ? 0 : 1), 0, conv.groups);
  return by_phases(y.graph(), working_dtype(y.dtype()), shape, conv.slidings, [&](const PhaseRuns& runs) {
    Value filters = all_taps;
    for (std::int64_t i = pairs; i-- > 0;) filters = taps_of(filters, 3 + i, runs[i]);
    const Axes columns = concatenated(window_axes(filters.rank(), pairs), {2});
    const Value matrices =
        as_matrices(filters, {0}, concatenated(tap_axes(filters.rank(), pairs), {1}), columns);
    const Value x = apply_filters(patches_of(y, conv.groups, slidings_of(runs)), pairs, matrices,
                                  entries_at(filters.lengths(), columns));
    // From (group, batch, place..., phase..., channel).
    Axes order{1, 0, x.rank() - 1};
    Lengths part{shape[0], shape[1]};
    for (std::int64_t i = 0; i < pairs; ++i) {
      order.insert(order.end(), {2 + pairs + i, 2 + i});
      part.insert(part.end(), {runs[i].count, runs[i].back.count});
    }
    return channels_last(reshape(permute_dims(x, order), part));
  });
}

Value expand_filters(const Convolution& conv, const Value& x, const Value& y, const Lengths& shape) {
  const std::int64_t pairs = std::ssize(conv.slidings);
  const Value patches = patches_of(x, conv.groups, conv.slidings);
  const Value left = as_matrices(in_groups(y, 1, conv.groups), {1}, {2}, other_axes({1, 2}, pairs + 3));
  const Value right = as_matrices(patches, {1}, concatenated({0}, window_axes(patches.rank(), pairs)),
                                  concatenated(tap_axes(patches.rank(), pairs), {2}));
  const Value w =
      reshape(contract(left, right),
              concatenated(concatenated<Lengths>({shape[0]}, sizes_of(conv.slidings)), {shape[1]}));
  return permute_dims(w, concatenated({0, pairs + 1}, other_axes({0}, pairs + 1)));
}

}  // namespace

Value Convolution::results(const Value& x, const Value& w) const {
  return emit_convolution(Op::Conv, *this, x, w,
                          concatenated<Lengths>({x.lengths()[0], w.lengths()[0]}, counts_of(slidings)));
}

Value Convolution::data(const Value& y, const Value& w, const Lengths& extents) const {
  return emit_convolution(Op::ConvData, *this, y, w,
                          concatenated<Lengths>({y.lengths()[0], w.lengths()[1] * groups}, extents));
}

Value Convolution::filters(const Value& x, const Value& y) const {
  return emit_convolution(
      Op::ConvFilters, *this, x, y,
      concatenated<Lengths>({y.lengths()[1], x.lengths()[1] / groups}, sizes_of(slidings)));
}

Value expand_convolution(const Node& node, const Value& a, const Value& b) {
  if (num_elements(node.shape) == 0 || num_elements(a.lengths()) == 0 || num_elements(b.lengths()) == 0)
    return full(a.graph(), node.shape, 0, node.dtype);
  const auto expansion = node.op == Op::Conv       ? expand_results
                         : node.op == Op::ConvData ? expand_data
                                                   : expand_filters;
  return expansion(Convolution::of(node), a, b, node.shape);
}

Lengths for_each_axis(std::string_view op, std::string_view name, const Lengths& list, std::int64_t count) {
  if (list.size() == 1) return Lengths(count, list[0]);  // NOLINT(modernize-return-braced-init-list)
  if (std::ssize(list) == count) return list;
  throw ValueError(text("{}: {} is {}; give one number, or one for each of the {} spatial axes", op, name,
                        to_string(list), count));
}

}  // namespace graph

namespace {

/// The checked arguments of `conv` or `conv_transpose`.
struct ConvCall {
  Value x;  ///< With a batch axis.
  bool is_batched;
  Lengths stride, padding, dilation, extra;

  [[nodiscard]] Value result(const Value& wide) const {
    const Value rounded = astype(wide, x.dtype());
    return is_batched ? rounded : reshape(rounded, {wide.lengths().begin() + 1, wide.lengths().end()});
  }
};

ConvCall check_call(std::string_view op, const Value& x, const Value& w, const ConvOptions& options,
                    bool is_transposed) {
  graph::check_alike(op, x, w);
  graph::check_dtype(op, x.dtype(), info(graph::Op::Conv).accepts);
  const std::int64_t groups = options.groups;
  if (groups < 1) throw ValueError(text("{}: groups must be 1 or more, not {}", op, groups));
  const auto refuse = [&](const std::string& why) {
    throw ShapeError(text("{}: data of shape {} and filters of shape {} do not fit: {}", op,
                          to_string(x.shape()), to_string(w.shape()), why));
  };
  const std::int64_t axes = w.rank() - 2;
  if (axes < 1 || axes > 3) refuse("the filters need two axes of channels, and then 1 to 3 of taps");
  const bool is_batched = x.rank() == w.rank();
  if (!is_batched && x.rank() != axes + 1)
    refuse(text("the data need the axes (batch, channels) and then {} spatial ones", axes));
  if (w.lengths()[0] % groups != 0) refuse(text("{} groups do not divide the filters' first axis", groups));
  const std::int64_t channels = x.lengths()[is_batched ? 1 : 0];
  if (is_transposed ? channels != w.lengths()[0]
                    : channels % groups != 0 || channels / groups != w.lengths()[1]) {
    refuse(text("the data have {} channels, and the filters take {}{}", channels,
                w.lengths()[is_transposed ? 0 : 1],
                is_transposed || groups == 1 ? "" : text(" in each of {} groups", groups)));
  }
  const auto each = [&](std::string_view name, const Lengths& list) {
    return graph::for_each_axis(op, name, list, axes);
  };
  const Lengths dilation = each("dilation", options.dilation);  // First, since a padding may follow from it.
  return {is_batched ? x : expand_dims(x, 0), is_batched, each("stride", options.stride),
          each("padding", options.padding),   dilation,   each("output_padding", options.extra)};
}

}  // namespace

Value conv(const Value& x, const Value& w, const ConvOptions& options) {
  const ConvCall call = check_call("conv", x, w, options, /*is_transposed=*/false);
  graph::Convolution convolution{options.groups, {}};
  for (std::size_t i = 0; i < call.stride.size(); ++i) {
    std::int64_t after = 0;
    if (__builtin_add_overflow(std::int64_t{call.padding[i]}, std::int64_t{call.extra[i]}, &after))
      after = INT64_MAX;
    convolution.slidings.push_back(graph::slide("conv", call.x.lengths()[2 + i], w.lengths()[2 + i],
                                                call.stride[i], call.dilation[i], call.padding[i], after));
  }
  return call.result(convolution.results(call.x, w));
}

Value conv_transpose(const Value& x, const Value& w, const ConvOptions& options) {
  constexpr std::string_view kName = "conv_transpose";
  const ConvCall call = check_call(kName, x, w, options, /*is_transposed=*/true);
  graph::Convolution convolution{options.groups, {}};
  Lengths extents;
  for (std::size_t i = 0; i < call.stride.size(); ++i) {
    // The extent is not known yet, so this only checks the other numbers.
    graph::Sliding sliding = graph::slide(kName, INT64_MAX, w.lengths()[2 + i], call.stride[i],
                                          call.dilation[i], call.padding[i], 0);
    sliding.count = call.x.lengths()[2 + i];
    if (call.extra[i] < 0 || call.extra[i] >= std::max(sliding.stride, sliding.dilation)) {
      throw ValueError(
          text("{}: output_padding is {}; it must be zero or more, and below the stride or the dilation",
               kName, call.extra[i]));
    }
    if (sliding.count > INT64_MAX / 2 / sliding.stride)
      throw ShapeError(
          text("{}: the result is too big: the extent of axis {} overflows int64", kName, 2 + i));
    extents.push_back(sliding.span() - 2 * sliding.before + call.extra[i]);
    if (sliding.count == 0 || extents.back() < 1) {
      throw ShapeError(text("{}: data of shape {} with a padding of {} leave no result", kName,
                            to_string(x.shape()), to_string(call.padding)));
    }
    convolution.slidings.push_back(sliding);
  }
  if (w.lengths()[1] > INT64_MAX / options.groups) throw ShapeError(text("{}: the result is too big", kName));
  return call.result(convolution.data(call.x, w, extents));
}

}  // namespace frit
