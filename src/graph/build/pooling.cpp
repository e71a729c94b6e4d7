#include "graph/build/pooling.h"

#include <limits>

#include "frit/convolution.h"
#include "frit/error.h"
#include "graph/build/convolution.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "support/format.h"

namespace frit {
namespace graph {
namespace {

Lengths pooled_extents(const Lengths& shape, const Slidings& slidings) {
  return {shape.end() - std::ssize(slidings), shape.end()};
}

DType place_dtype(const Lengths& extents) {
  return num_elements(extents) < std::numeric_limits<std::int32_t>::max() / 2 ? DType::I32 : DType::I64;
}

/// 0, 1, 2, ... along one axis of a shape of this rank, which is 1 long along the others.
Value ramp(const Graph& graph, std::int64_t rank, std::int64_t axis, Length length, DType dtype) {
  Lengths shape(rank, 1);
  shape[axis] = length;
  return astype(iota(graph, shape, axis), dtype);
}

Value windows_with(const Value& x, const Slidings& slidings, Scalar fill) {
  return windows_of(spanned(x, slidings, fill), slidings);
}

/// The row-major index of each place that these runs of phases give, as (phase, place, phase, place, ...). A
/// place past the end of its axis is dropped later, so its index does not matter.
Value places_of(const Graph& graph, const PhaseRuns& runs, const Slidings& slidings, const Lengths& extents,
                DType dtype) {
  const std::int64_t rank = 2 * std::ssize(runs);
  Value places = full(graph, Lengths(rank, 1), 0, dtype);
  for (std::int64_t i = 0; i < std::ssize(runs); ++i) {
    const Sliding& sliding = slidings[i];
    const std::int64_t first_phase =
        runs[i].last_tap * sliding.dilation - sliding.before - runs[i].back.before * sliding.stride;
    const Value phase = ramp(graph, rank, 2 * i, runs[i].count, dtype) + first_phase;
    places = places * extents[i] +
             (ramp(graph, rank, 2 * i + 1, runs[i].back.count, dtype) * sliding.stride + phase);
  }
  return places;
}

}  // namespace

Value pool(Op op, const Value& x, const Slidings& slidings) {
  check_dtype(info(op).name, x.dtype(), info(op).accepts);
  const Lengths leading(x.lengths().begin(), x.lengths().end() - std::ssize(slidings));
  return emit(op, x.dtype(), concatenated(leading, counts_of(slidings)), {x}, as_ints(slidings));
}

Value expand_pool(const Node& node, const Value& x) {
  const Slidings slidings = slidings_in(node);
  const Op op = node.op == Op::MaxPool ? Op::Max : Op::Sum;
  const Value windows = windows_with(x, slidings, reduction_identity(op, x.dtype()));
  return reduce(op, op == Op::Sum ? widen(windows) : windows, tap_axes(windows.rank(), std::ssize(slidings)),
                false);
}

Value pool_winners(const Value& x, const Slidings& slidings) {
  const Lengths extents = pooled_extents(x.lengths(), slidings);
  const Length area = num_elements(extents);
  const std::int64_t nowhere = place_dtype(extents) == DType::I32 ? INT32_MAX : INT64_MAX;
  const Value all = reshape(ramp(x.graph(), 1, 0, area, place_dtype(extents)), extents);
  const Value places = windows_with(all, slidings, nowhere);
  const Value windows = windows_with(x, slidings, reduction_identity(Op::Max, x.dtype()));
  const Axes taps = tap_axes(windows.rank(), std::ssize(slidings));
  const Value most = reshape(pool(Op::MaxPool, x, slidings), reduced_shape(windows.lengths(), taps, true));
  // The least rank wins. That of a NaN is negative, and falls as its place rises.
  const Value ranks =
      where(equal(windows, most), places,
            where(not_equal(windows, windows), bitwise_invert(places), full_like(places, nowhere)));
  const Value least = reduce(Op::Min, ranks, taps, false);
  const Value winners = where(less(least, full_like(least, 0)), bitwise_invert(least), least);
  return where(equal(winners, full_like(winners, nowhere)), full_like(winners, -1), winners);
}

Value unpool(const Value& g, const Slidings& slidings, const Lengths& shape,
             const std::optional<Value>& winners) {
  const std::int64_t pairs = std::ssize(slidings);
  const Lengths extents = pooled_extents(shape, slidings);
  return by_phases(g.graph(), working_dtype(g.dtype()), shape, slidings, [&](const PhaseRuns& runs) {
    // (..., tap, 1, place, tap, 1, place), to broadcast along the phases.
    const auto windows = [&](const Value& value, Scalar fill) {
      Value spaced = windows_with(value, slidings_of(runs), fill);
      for (std::int64_t i = 0; i < pairs; ++i) spaced = expand_dims(spaced, g.rank() - pairs + 3 * i + 1);
      return spaced;
    };
    Value terms = widen(windows(g, 0));
    Axes taps;
    Lengths of_places;
    Lengths part(shape.begin(), shape.end() - pairs);
    for (std::int64_t i = 0; i < pairs; ++i) {
      taps.push_back(g.rank() - pairs + 3 * i);
      of_places.insert(of_places.end(), {1, runs[i].count, runs[i].back.count});
      part.insert(part.end(), {runs[i].count, runs[i].back.count});
    }
    if (winners) {
      const DType dtype = place_dtype(extents);
      const Value places = reshape(places_of(g.graph(), runs, slidings, extents, dtype), of_places);
      terms = where(equal(windows(astype(*winners, dtype), -1), places), terms, full_like(terms, 0));
    }
    return broadcast_to(sum(terms, taps), part);
  });
}

}  // namespace graph

namespace {

graph::Slidings pool_slidings(std::string_view op, const Value& x, const Shape& window,
                              const PoolOptions& options) {
  const std::int64_t axes = window.size() == 1 ? std::max<std::int64_t>(x.rank() - 2, 1) : std::ssize(window);
  if (axes < 1 || axes > 3 || x.rank() < axes + 1 || x.rank() > axes + 2) {
    throw ShapeError(
        text("{}: cannot pool the shape {} with the window {}: the axes are (batch, channels) and "
             "then 1 to 3 spatial ones",
             op, to_string(x.shape()), to_string(window)));
  }
  const Lengths sizes = graph::for_each_axis(op, "window", window, axes);
  const Lengths strides =
      options.stride.empty() ? sizes : graph::for_each_axis(op, "stride", options.stride, axes);
  const Lengths paddings = graph::for_each_axis(op, "padding", options.padding, axes);
  graph::Slidings slidings;
  for (std::int64_t i = 0; i < axes; ++i) {
    const Length extent = x.lengths()[x.rank() - axes + i];
    slidings.push_back(graph::slide(op, extent, sizes[i], strides[i], 1, paddings[i], paddings[i]));
    if (extent == 0)
      throw ShapeError(text("{}: a spatial axis of the shape {} is empty", op, to_string(x.shape())));
    if (2 * paddings[i] > sizes[i]) {
      throw ValueError(
          text("{}: a padding of {} is more than half of a window of {}", op, paddings[i], sizes[i]));
    }
  }
  return slidings;
}

}  // namespace

Value max_pool(const Value& x, const Shape& window, const PoolOptions& options) {
  return graph::pool(graph::Op::MaxPool, x, pool_slidings("max_pool", x, window, options));
}

Value avg_pool(const Value& x, const Shape& window, const PoolOptions& options) {
  graph::check_dtype("avg_pool", x.dtype(), info(graph::Op::SumPool).accepts);
  const graph::Slidings slidings = pool_slidings("avg_pool", x, window, options);
  double taps = 1;
  for (const graph::Sliding& sliding : slidings) taps *= static_cast<double>(sliding.size);
  return astype(graph::pool(graph::Op::SumPool, graph::widen(x), slidings) / taps, x.dtype());
}

}  // namespace frit
