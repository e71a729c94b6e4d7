#include "schedule/fragments.h"

#include <algorithm>

#include "length/steps.h"

namespace frit::schedule {
namespace {

/// A row of an 8 by 8 matrix of 16-bit elements, and the 32 banks of scratch memory.
constexpr std::int64_t kFragmentRow = 8;
constexpr std::int64_t kBankedHalves = 64;

Loop with_warps(Loop loop, int warps, int warp_stride) {
  loop.threads *= warps;
  loop.groups = warps;
  loop.group_stride = warps == 1 ? 1 : warp_stride;
  return loop;
}

std::int64_t bytes_of(const Section& section, const Home& home, const Extents& spans) {
  const Expr& expr = section[home.step->expr];
  std::int64_t elements = home.copies;
  if (home.factor) {
    const MatrixShape shape = shape_matrices(home, spans);
    for (std::size_t i = 0; i + 1 < home.axes.size(); ++i) elements *= shape.lengths[i];
    return elements * shape.pitch * size_of(*home.factor) + kLineBytes;
  }
  for (const AxisId axis : home.axes) {
    const bool is_fastest = axis == home.axes.back();
    const std::int64_t span = room_for(spans[axis]);
    elements *= is_fastest ? (round_up(span, home.lanes) + home.step->padding) / 2 * 2 + 1 : span;
  }
  const int place = expr.kind == ExprKind::Reduce && expr.index != kernel::kNoIndex ? 8 : 0;
  return elements * (std::max(4, size_of(expr.dtype)) + place) + 2 * kLineBytes;
}

std::int64_t bytes_under(const Section& section, const Homes& homes, const Block& block, Extents spans,
                         bool only_pinned) {
  for (const Loop& loop : block.loops) spans[loop.axis] = std::min(spans[loop.axis], loop.by);
  std::int64_t bytes = 0;
  for (const Block& child : block.children)
    bytes = std::max(bytes, bytes_under(section, homes, child, spans, only_pinned));
  for (const auto& [step, home] : homes.of) {
    if (home.block == &block && (only_pinned ? home.is_pinned() : !home.is_resident))
      bytes += bytes_of(section, home, spans);
  }
  return bytes;
}

}  // namespace

Loop atom_rows(AxisId axis, int warps, int warp_stride) {
  return with_warps({axis, 1, Role::Unrolled, false, MatrixAtom::kColumnThreads, MatrixAtom::kRowThreads},
                    warps, warp_stride);
}

Loop atom_columns(AxisId axis, int warps, int warp_stride) {
  return with_warps({axis, MatrixAtom::kLanes, Role::Vector, false, MatrixAtom::kRowThreads}, warps,
                    warp_stride);
}

std::vector<Loop> as_left_operand(std::vector<Loop> loops) {
  const auto terms = std::ranges::find(loops, Role::Matrix, &Loop::role);
  if (terms == loops.end() || terms->threads > 1) return loops;
  const Loop held = atom_columns(terms->axis);
  loops.erase(terms);
  loops.push_back(held);
  return loops;
}

std::int64_t room_for(Length length) {
  return length.varies() ? ceil_power_within(length, kLeastRoom, INT64_MAX) : length.sample();
}

MatrixShape shape_matrices(const Home& home, const Extents& spans) {
  MatrixShape shape{};
  for (const AxisId axis : home.axes) {
    std::int64_t unit = 1;
    for (const Path& reader : home.readers) {
      for (const Loop& loop : reader.back()->loops) {
        if (loop.axis == axis && loop.is_in_registers())
          unit = std::max<std::int64_t>(unit, loop.by * loop.threads);
      }
    }
    shape.lengths.push_back(round_up(room_for(spans[axis]), unit));
  }
  std::int64_t& row = shape.lengths.back();
  const std::size_t rank = shape.lengths.size();
  if (home.factor == DType::F32) {
    // Along the terms, four rows of eight words are read at once. Across them, every other row of eight.
    const bool runs_along_terms = matrix_loop(*home.readers[0].back())->axis == home.axes.back();
    shape.pitch = runs_along_terms ? round_up(row, 16) + 8 : round_up(row, 8) + 4;
  } else if (row < kBankedHalves && rank > 1 && shape.lengths[rank - 2] % kFragmentRow == 0) {
    row = ceil_power_of_two(row);
    shape.group = kBankedHalves / row;
    shape.slack = kFragmentRow / shape.group;
    shape.pitch = row + shape.slack;
  } else {
    shape.pitch = round_up(row, 2 * kFragmentRow) + kFragmentRow;
  }
  return shape;
}

std::int64_t pinned_bytes(const Section& section, const Homes& homes, const Block& nest) {
  return bytes_under(section, homes, nest, unit_tile(section, {}), true);
}

std::int64_t bytes_to_leave(const Section& section, const Homes& homes, const Home& home) {
  Extents spans = unit_tile(section, {});
  for (const Block* block : home.path) {
    for (const Loop& loop : block->loops) spans[loop.axis] = std::min(spans[loop.axis], loop.by);
    if (block == home.block) break;
  }
  std::int64_t pinned = 0;
  for (const Block& child : home.block->children)
    pinned = std::max(pinned, bytes_under(section, homes, child, spans, true));
  return kMergingBytes + pinned;
}

bool fits_in_scratch(const Section& section, const Block& nest, const Extents& extents, std::int64_t limit) {
  const Schedule alone{{nest}};
  const Homes homes = find_homes(section, alone);
  return bytes_under(section, homes, alone.nests[0], extents, false) + kMergingBytes <= limit;
}

}  // namespace frit::schedule
