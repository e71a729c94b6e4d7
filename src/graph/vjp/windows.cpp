// The gradients of sliding windows, convolution and pooling, and the elements that they reach.

#include <algorithm>

#include "graph/build/convolution.h"
#include "graph/build/pooling.h"
#include "graph/shapes.h"
#include "graph/vjp/vjp.h"

namespace frit::graph {
namespace {

Lengths spatial_extents(const Lengths& shape) { return {shape.begin() + 2, shape.end()}; }

/// Whether any element counts, for each channel. Keeps the rank.
Value any_of_channel(const Value& mask, std::int64_t axis) {
  return any(mask, other_axes({axis}, mask.rank()), true);
}

/// For data or results: whether any channel of each group counts, as a number.
Value any_in_group(const Value& mask, std::int64_t groups) {
  const Lengths grouped = concatenated<Lengths>({mask.lengths()[0], groups, mask.lengths()[1] / groups},
                                                spatial_extents(mask.lengths()));
  return astype(any(reshape(mask, grouped), Axes{2}), DType::F32);
}

/// The mask of data or results of this shape, from a count for each group.
Value for_each_channel(const Value& counts, const Lengths& shape) {
  Lengths grouped = concatenated<Lengths>({shape[0], counts.lengths()[1], shape[1] / counts.lengths()[1]},
                                          spatial_extents(shape));
  return reshape(broadcast_to(expand_dims(astype(counts, DType::Bool), 2), grouped), shape);
}

/// A mask with an element for each channel, as axis `axis` of this shape.
Value along_axis(const Value& channels, std::int64_t axis, const Lengths& shape) {
  return broadcast_to(reshape(channels, reduced_shape(shape, other_axes({axis}, std::ssize(shape)), true)),
                      shape);
}

/// Whether it is sure that each window, and each tap, meets some element of data of this shape.
bool all_meet(const Slidings& slidings, const Lengths& shape) {
  for (std::size_t i = 0; i < slidings.size(); ++i) {
    const Sliding& s = slidings[i];
    const auto [near, far] = std::minmax<Length>({(s.size - 1) * s.dilation, (s.count - 1) * s.stride});
    if (near < s.before || far - s.before >= shape[2 + i] || std::max(s.stride, s.dilation) > shape[2 + i])
      return false;
  }
  return true;
}

/// The padding of a transposed convolution crops its result, and so can leave elements and taps out.
Reach transposed_reach(const Backward& step, std::size_t index) {
  const auto [groups, slidings] = Convolution::of(step.node);
  if (!step.reach.mask && all_meet(slidings, step.node.shape)) return {};
  const Value mask = step.reach.mask.value_or(full(step.result.graph(), step.node.shape, true, DType::Bool));
  const Lengths& shape = step.operand(index).lengths();
  if (index == 0) return {for_each_channel(pool(Op::SumPool, any_in_group(mask, groups), slidings), shape)};
  const Value windows = windows_of(spanned(any(mask, Axes{0}), slidings, false), slidings);
  const Value taps = any(windows, window_axes(windows.rank(), std::ssize(slidings)));
  Lengths grouped{groups, 1, shape[1], num_elements(sizes_of(slidings))};
  const Value by_group = reshape(taps, grouped);
  grouped[1] = shape[0] / groups;
  return {reshape(broadcast_to(by_group, grouped), shape)};
}

}  // namespace

Value vjp::window(const Backward& step) {
  const std::int64_t axis = step.node.ints[0];
  const Lengths& shape = step.operand(0).lengths();
  const std::int64_t last = std::ssize(shape) - 1;
  const Sliding sliding = sliding_of(step.node);
  const Value g =
      permute_dims(step.cotangent, concatenated(other_axes({axis, axis + 1}, last + 2), {axis, axis + 1}));
  const Axes order = concatenated(other_axes({axis}, last + 1), {axis});
  const Value sums = by_phases(
      g.graph(), working_dtype(g.dtype()), entries_at(shape, order), {sliding}, [&](const PhaseRuns& runs) {
        // (..., tap, phase, tap again, place), of which the terms are where the two taps agree.
        const Slidings back = slidings_of(runs);
        const Value all = windows_of(spanned(taps_of(g, last, runs[0]), back, 0), back);
        const std::int64_t taps = back[0].size;
        const Value squares =
            as_matrices(all, concatenated(other_axes({}, last), {last + 1}), {last, last + 2}, {last + 3});
        return frit::sum(widen(slice_along(squares, last + 1, {0, taps, taps + 1})), Axes{last + 1});
      });
  return permute_dims(sums, inverse_permutation(order));
}

Value vjp::convolution(const Backward& step) {
  const Convolution conv = Convolution::of(step.node);
  const Value other = convolution_reach(step, 1 - step.index).only(step.operand(1 - step.index));
  const Value g = narrowed_to(step.cotangent, other.dtype());
  const Lengths extents = spatial_extents(step.operand(step.index).lengths());
  const bool is_first = step.index == 0;
  if (step.node.op == Op::Conv) return is_first ? conv.data(g, other, extents) : conv.filters(other, g);
  if (step.node.op == Op::ConvData) return is_first ? conv.results(g, other) : conv.filters(g, other);
  return is_first ? conv.data(other, g, extents) : conv.results(other, g);
}

Reach convolution_reach(const Backward& step, std::size_t index) {
  const auto [groups, slidings] = Convolution::of(step.node);
  const Op op = step.node.op;
  if (op == Op::ConvData) return transposed_reach(step, index);
  const Lengths& shape = step.operand(index).lengths();
  if (op == Op::Conv && index == 0 && (step.reach.mask || !covers(slidings, shape))) {
    const Value counts = step.reach.mask
                             ? any_in_group(*step.reach.mask, groups)
                             : full(step.result.graph(),
                                    concatenated<Lengths>({shape[0], 1}, counts_of(slidings)), 1, DType::F32);
    const Lengths of_groups = concatenated<Lengths>({shape[0], counts.lengths()[1]}, spatial_extents(shape));
    return {for_each_channel(unpool(counts, slidings, of_groups), shape)};
  }
  if (!step.reach.mask) return {};
  const Value& mask = *step.reach.mask;
  if (op == Op::Conv) return {along_axis(any_of_channel(mask, 1), 0, shape)};

  const Lengths& filters = step.node.shape;
  const Lengths grouped{groups, filters[0] / groups, filters[1], num_elements(sizes_of(slidings))};
  return {
      along_axis(index == 0 ? any(reshape(mask, grouped), Axes{1, 3}) : any_of_channel(mask, 0), 1, shape)};
}

Value vjp::pool(const Backward& step) {
  const Slidings slidings = slidings_in(step.node);
  const Value x = step.operand(0);
  return unpool(step.cotangent, slidings, x.lengths(),
                step.node.op == Op::MaxPool ? std::optional(pool_winners(x, slidings)) : std::nullopt);
}

}  // namespace frit::graph
