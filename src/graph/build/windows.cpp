#include "graph/build/windows.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "frit/error.h"
#include "graph/shapes.h"
#include "support/arith.h"
#include "support/format.h"

namespace frit::graph {
namespace {

constexpr std::size_t kIntsOfSliding = 5;

/// `count` windows, which may be fewer than fit.
Value window_view(const Value& x, std::int64_t axis, const Sliding& sliding) {
  const auto& [size, stride, dilation, before, count] = sliding;
  if (size == 1) return expand_dims(slice_along(x, axis, {0, count, stride}), axis);
  if (count == 1) return expand_dims(slice_along(x, axis, {0, size, dilation}), axis + 1);
  Lengths shape = x.lengths();
  shape[axis] = count;
  shape.insert(shape.begin() + axis, size);
  if (size == 0) return full(x.graph(), shape, 0, x.dtype());
  return emit(Op::Window, x.dtype(), std::move(shape), {x}, {axis, stride, dilation});
}

/// Every phase of an axis of this extent, in order. Those that no tap falls on have a `back` of size 0.
std::vector<Phases> phases_along(const Sliding& sliding, Length extent) {
  const auto& [size, stride, dilation, before, count] = sliding;
  const std::int64_t common = std::gcd(stride, dilation);
  const std::int64_t tap_step = stride / common;
  const Length places = ceil_div(extent, stride);
  std::map<std::int64_t, Phases> reached;
  for (std::int64_t tap = std::max<std::int64_t>(0, size - tap_step); tap < size; ++tap) {
    const std::int64_t periods = floor_div(tap * dilation - before, stride);
    reached[tap * dilation - before - periods * stride] = {
        1, tap, tap_step, {tap / tap_step + 1, 1, dilation / common, periods, places}};
  }

  const std::int64_t end = std::min<Length>(stride, extent);
  std::vector<Phases> runs;
  std::int64_t next = 0;
  const auto skip_to = [&](std::int64_t phase) {
    if (phase > next) runs.push_back({.count = phase - next, .back = {.size = 0, .count = places}});
    next = phase + 1;
  };
  for (const auto& [phase, single] : reached) {
    if (phase >= end) break;
    skip_to(phase);
    const bool continues = !runs.empty() && runs.back().back.size == single.back.size &&
                           runs.back().back.before == single.back.before &&
                           runs.back().last_tap + runs.back().count == single.last_tap;
    if (continues) {
      ++runs.back().count;
    } else {
      runs.push_back(single);
    }
  }
  skip_to(end);
  return runs;
}

}  // namespace

Sliding slide(std::string_view op, Length extent, std::int64_t size, std::int64_t stride,
              std::int64_t dilation, std::int64_t before, std::int64_t after) {
  // No sum of a few products of these overflows.
  constexpr std::int64_t kLargest = std::int64_t{1} << 30;
  const auto check_range = [&](std::string_view name, std::int64_t number, std::int64_t least) {
    if (number < least || number > kLargest)
      throw ValueError(text("{}: {} must be from {} to {}, not {}", op, name, least, kLargest, number));
  };
  check_range("the size of a window", size, 1);
  check_range("a stride", stride, 1);
  check_range("a dilation", dilation, 1);
  check_range("the padding", before, 0);
  check_range("the padding", after, 0);
  const std::int64_t reach = (size - 1) * dilation + 1;
  const Length padded =
      (extent.varies() ? extent : Length(std::min(extent.sample(), INT64_MAX / 2))) + before + after;
  if (reach > padded)
    throw ShapeError(
        text("{}: a window of {} elements does not fit a padded extent of {}", op, reach, padded));
  return {size, stride, dilation, before, (padded - reach) / stride + 1};
}

Lengths sizes_of(const Slidings& slidings) {
  Lengths sizes;
  for (const Sliding& sliding : slidings) sizes.push_back(sliding.size);
  return sizes;
}

Lengths counts_of(const Slidings& slidings) {
  Lengths counts;
  for (const Sliding& sliding : slidings) counts.push_back(sliding.count);
  return counts;
}

Lengths as_ints(const Slidings& slidings) {
  Lengths ints;
  for (const auto& [size, stride, dilation, before, count] : slidings)
    ints.insert(ints.end(), {size, stride, dilation, before, count});
  return ints;
}

Slidings slidings_in(const Node& node, std::size_t first) {
  const Lengths& ints = node.ints;
  Slidings slidings;
  for (std::size_t i = first; i + kIntsOfSliding <= ints.size(); i += kIntsOfSliding)
    slidings.push_back({ints[i], ints[i + 1], ints[i + 2], ints[i + 3], ints[i + 4]});
  return slidings;
}

bool covers(const Slidings& slidings, const Lengths& shape) {
  return std::equal(slidings.rbegin(), slidings.rend(), shape.rbegin(),
                    [](const Sliding& sliding, Length extent) {
                      const bool has_no_gaps = sliding.stride == 1
                                                   ? sliding.dilation <= sliding.count
                                                   : sliding.dilation == 1 && sliding.stride <= sliding.size;
                      return has_no_gaps && sliding.before >= 0 && sliding.span() - sliding.before >= extent;
                    });
}

Value windows_along(const Value& x, std::int64_t axis, std::int64_t size, std::int64_t stride,
                    std::int64_t dilation) {
  const Length count = (x.lengths()[axis] - (size - 1) * dilation - 1) / stride + 1;
  return window_view(x, axis, {size, stride, dilation, 0, count});
}

Value spanned(Value x, const Slidings& slidings, Scalar fill) {
  Lengths before(x.rank());
  Lengths after(x.rank());
  std::int64_t axis = x.rank() - std::ssize(slidings);
  for (const Sliding& sliding : slidings) {
    const Length extent = x.lengths()[axis];
    const Length first = std::clamp<Length>(-sliding.before, 0, extent);
    const Length end = std::clamp(sliding.span() - sliding.before, first, extent);
    if (end - first < extent) x = slice_along(x, axis, {first, end - first});
    before[axis] = std::clamp<Length>(sliding.before, 0, sliding.span());
    after[axis] = sliding.span() - before[axis] - (end - first);
    ++axis;
  }
  return before == Lengths(x.rank()) && before == after ? x : pad(x, before, after, fill);
}

Value windows_of(Value span, const Slidings& slidings) {
  const std::int64_t first = span.rank() - std::ssize(slidings);
  for (std::int64_t i = std::ssize(slidings); i-- > 0;) span = window_view(span, first + i, slidings[i]);
  return span;
}

Axes tap_axes(std::int64_t rank, std::int64_t pairs) { return window_axes(rank - 1, pairs); }

Axes window_axes(std::int64_t rank, std::int64_t pairs) {
  Axes axes;
  for (std::int64_t axis = rank - 2 * pairs + 1; axis < rank; axis += 2) axes.push_back(axis);
  return axes;
}

Slidings slidings_of(const PhaseRuns& runs) {
  Slidings slidings;
  for (const Phases& phases : runs) slidings.push_back(phases.back);
  return slidings;
}

Value taps_of(const Value& x, std::int64_t axis, const Phases& phases) {
  const Sliding taps{phases.back.size, 1, phases.tap_step, 0, phases.count};
  const std::int64_t first = phases.last_tap - (taps.size - 1) * phases.tap_step;
  return flip_along(window_view(slice_along(x, axis, {first, taps.span()}), axis, taps), axis);
}

Value by_phases(const Graph& graph, DType dtype, const Lengths& shape, const Slidings& slidings,
                const std::function<Value(const PhaseRuns&)>& part) {
  if (num_elements(shape) == 0 || num_elements(counts_of(slidings)) == 0) return full(graph, shape, 0, dtype);
  const std::int64_t pairs = std::ssize(slidings);
  const std::int64_t first = std::ssize(shape) - pairs;
  const Lengths leading(shape.begin(), shape.begin() + first);

  PhaseRuns chosen;
  const std::function<Value()> join_runs = [&] {
    const std::int64_t i = std::ssize(chosen);
    if (i == pairs) {
      if (num_elements(sizes_of(slidings_of(chosen))) > 0) return part(chosen);
      Lengths empty = leading;
      for (const Phases& phases : chosen) empty.insert(empty.end(), {phases.count, phases.back.count});
      return full(graph, empty, 0, dtype);
    }
    std::vector<Value> parts;
    for (const Phases& phases : phases_along(slidings[i], shape[first + i])) {
      chosen.push_back(phases);
      parts.push_back(join_runs());
      chosen.pop_back();
    }
    return concat(parts, first + 2 * i);
  };
  const Value joined = join_runs();

  Axes order = other_axes({}, first);
  Lengths whole = leading;
  for (const std::int64_t phase : tap_axes(joined.rank(), pairs)) {
    order.insert(order.end(), {phase + 1, phase});
    whole.push_back(joined.lengths()[phase] * joined.lengths()[phase + 1]);
  }
  std::vector<Slice> box;
  for (const Length extent : shape) box.push_back({.count = extent});
  return slice(reshape(permute_dims(joined, order), whole), box);
}

}  // namespace frit::graph
