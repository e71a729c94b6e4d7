// The routines that move or rearrange the elements of a vector core's memory, or fill it.

#include <utility>

#include "demand.h"
#include "routines.h"

namespace frit::sim::npu::final_ir {
namespace {

/// The transfer engine moves contiguous runs, each to or from the start of a block of the core's memory.
/// Where either side has a last stride other than 1, each element is a run of its own.
View as_runs(View local, const View& global) {
  if (local.strides.back() != 1 || global.strides.back() != 1) {
    local.sizes.push_back(1);
    local.strides.push_back(1);
  }
  return local;
}

/// Whether a transfer is left to a scalar loop on account of its strides.
bool needs_scalar_loop(const View& local, const View& global) {
  for (int axis = 0; axis < local.rank(); ++axis) {
    if (local.sizes[axis] > 1 && local.strides[axis] != 1 && local.strides[axis] % local.per_block() != 0)
      return true;
  }
  const bool exchanges_axes =
      local.rank() == 2 && (local.strides[0] < local.strides[1] || global.strides[0] < global.strides[1]);
  return exchanges_axes && !as_runs(local, global).has_aligned_rows();
}

/// Arguments: source, destination, how to pad, the value to pad with, and how many elements to pad on the
/// left. The engine also pads each run on the right, to the end of its last block.
void load(const Call& call) {
  constexpr Bits kWithZeros = 0, kWithValue = 2;
  demand(call.scalar(2) == kWithZeros || call.scalar(2) == kWithValue,
         "there is no stand-in for this padding");
  const Bits pad = call.scalar(2) == kWithValue ? call.scalar(3) : 0;
  const View& from = call.view(0);
  const View to = call.view(1).resized(from.sizes);
  if (from.rows() * from.sizes.back() == 0) return;

  View left = to;
  left.offset -= call.scalar(4) * to.strides.back();
  left.sizes.back() = call.scalar(4);
  fill(left, pad);
  const bool by_scalars = needs_scalar_loop(to, from) ||
                          (to.strides.back() == 1 ? from.strides.back() != 1 : !to.starts_on_block());
  // A scalar loop also takes what lies before the first block that a run starts.
  View runs = as_runs(to, from);
  const std::int64_t lead = to.offset % to.per_block();
  runs.offset -= lead;
  runs.sizes.back() += lead;
  if (!by_scalars && (left.starts_on_block() || runs.sizes.back() > to.per_block())) {
    runs.demand_aligned_rows();
    fill(runs.padding(to.per_block()), pad);
  }
  copy(from, to);
}

void store(const Call& call) {
  demand(call.scalar(2) == 0, "there is no stand-in for an atomic store");
  const View& from = call.view(0);
  const View to = call.view(1).resized(from.sizes);
  if (from.rows() * from.sizes.back() == 0) return;
  // Two sides without gaps go to the engine row by row, whatever the length of a row.
  const auto is_packed = [](const View& view) {
    return view.rank() == 2 && view.strides == Extents{view.sizes[1], 1};
  };
  const bool by_scalars =
      (needs_scalar_loop(from, to) || !from.starts_on_block()) && !(is_packed(from) && is_packed(to));
  if (!by_scalars) as_runs(from, to).demand_aligned_rows();
  copy(from, to);
}

void copy_within(const Call& call) {
  const View& from = call.view(0);
  const View to = call.view(1).resized(from.sizes);
  if (to.type.width == 1) {
    from.demand_aligned_rows();
    to.demand_aligned_rows();
  }
  copy(from, to);
  if (from.has_aligned_rows() && to.has_aligned_rows()) spoil_last_words(to);
}

void broadcast_scalar(const Call& call) {
  View to = call.view(1);
  const bool by_scalars = !to.starts_on_block() || (to.rank() == 2 && to.strides[0] % to.per_block() != 0);
  if (!by_scalars || to.type.width == 1) {
    to.demand_aligned_rows();
    // Bools are set 16 at a time, and the gaps between rows of bytes are set with the rows.
    if (to.type.width == 1) to.sizes.back() = round_up(to.sizes.back(), 16);
    if (to.type.width == 8 && to.rank() == 2) to.sizes[1] = to.strides[0];
  }
  fill(to, call.scalar(0));
}

void broadcast(const Call& call) {
  const View &from = call.view(0), &to = call.view(1);
  const bool along_rows = call.mentions("last_axis") || to.rank() == 1;
  demand(!along_rows || to.type.width > 8,
         "the routine can write past its result when it repeats a bool or a byte");
  const bool by_scalars = !from.starts_on_block() && to.rank() > 1 && to.type.width > 1;
  const bool packs = call.mentions("_unalign_") || (call.mentions("_unknown_") && !to.has_aligned_rows());
  if (!by_scalars && packs) {
    if (to.strides[to.rank() - 2] != to.sizes.back()) refuse("{} has gaps between its rows", to.describe());
    to.demand_aligned_start();
  } else if (!by_scalars) {
    to.demand_aligned_rows();
    if (!along_rows) from.demand_aligned_rows();
  }
  copy(from.repeated(to.sizes), to);
}

/// Exchanges the first axis with the last, or with the second of three.
void transpose(const Call& call) {
  View from = call.view(0);
  const View& to = call.view(1);
  from.demand_contiguous_rows();
  to.demand_contiguous_rows();
  const bool with_last = call.mentions("with_last");
  const bool by_scalars =
      !from.has_aligned_rows() || !to.has_aligned_rows() ||
      (with_last && (from.strides[0] % from.per_block() != 0 || to.strides[0] % to.per_block() != 0 ||
                     (to.type.width == 32 && from.strides[0] % 16 != 0 && to.strides[0] % 16 != 0)));
  if (!by_scalars) {
    // Whole blocks are written. A transpose of rows takes whole squares of them, or 8 by 16 elements of 32
    // bits.
    View written = to;
    written.sizes.back() = round_up(to.sizes.back(), to.per_block());
    if (with_last && to.sizes[0] * to.sizes.back() > 1) {
      const bool needs_16 = to.type.width == 32 && written.sizes.back() % 16 != 0;
      written.sizes[0] = round_up(to.sizes[0], needs_16 ? 16 : to.per_block());
      if (to.sizes[0] == 1) written.strides[0] = written.sizes.back();
    }
    fill(written, kPoison);
  }
  const int other = with_last ? from.rank() - 1 : 1;
  std::swap(from.sizes[0], from.sizes[other]);
  std::swap(from.strides[0], from.strides[other]);
  copy(from, to);
}

/// Packs together the first elements of blocks, which is where a strided load leaves its elements.
void deinterleave(const Call& call) {
  View from = call.view(0);
  const View& to = call.view(1);
  if (to.rank() == 1 && from.strides == to.strides) return copy(from, to);
  if (to.rank() == 2) {
    if (from.strides[1] == 1) from.strides[1] = from.strides[0] / to.strides[0];
    demand(from.strides[0] == to.strides[0] * from.strides[1],
           "the routine does nothing when the two sides pad their rows differently");
  }
  if (from.strides.back() % from.per_block() != 0)
    refuse("the elements of {} do not start blocks", from.describe());
  from.demand_aligned_start();
  to.demand_aligned_start();
  to.demand_contiguous_rows();
  copy(from, to);
  fill(to.padding(to.rank() == 2 ? to.strides[0] : from.sizes[0]), kPoison);
}

/// Arguments: the result, its first value, and the step along each axis.
void arange(const Call& call) {
  const View& to = call.view(0);
  if (to.rank() > 1) to.demand_contiguous_rows();
  to.demand_aligned_start();
  to.demand_in_bounds();
  View values = to;
  // For a single strided row, the routine multiplies the first value by the stride.
  values.offset = call.scalar(1) * (to.rank() == 1 ? to.strides[0] : 1);
  for (int axis = 0; axis < to.rank(); ++axis) values.strides[axis] = call.scalar(2 + axis);
  for (std::int64_t row = 0; row < to.rows(); ++row) {
    for (std::int64_t i = 0; i < to.sizes.back(); ++i) {
      const Bits value = values.row_start(row) + i * values.strides.back();
      to.set(to.row_start(row) + i * to.strides.back(), to.type.is_float() ? encode(value, to.type) : value);
    }
  }
}

}  // namespace

std::span<const StandIn> movement_routines() {
  static constexpr StandIn kRoutines[] = {{"load_gm_to_ubuf_", load},
                                          {"store_ubuf_to_gm_", store},
                                          {"copy_ubuf_to_ubuf_", copy_within},
                                          {"broadcast_scalar_", broadcast_scalar},
                                          {"broadcast_", broadcast, 2},
                                          {"transpose_", transpose, 2},
                                          {"deinterleave_channel_0_from_n_channels_", deinterleave},
                                          {"arange_", arange}};
  return kRoutines;
}

}  // namespace frit::sim::npu::final_ir
