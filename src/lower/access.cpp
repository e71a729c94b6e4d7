#include "lower/access.h"

#include <algorithm>

namespace frit::loop {
namespace {

/// Reads only between the first lane's element and the last's: the last vector overlaps the one before it.
Val read_by_shuffles(int buffer, Type type, const Address& address, std::uint8_t flags) {
  Builder& builder = address.offset.builder();
  const std::int64_t lanes = type.lanes;
  const std::int64_t stride = address.stride.value;
  const std::int64_t reach = std::abs(stride) * (lanes - 1) + 1;
  const std::int64_t lowest = std::min<std::int64_t>(0, stride * (lanes - 1));
  Val result;
  for (std::int64_t next = 0; next < reach; next += lanes) {
    const std::int64_t start = std::min(next, reach - lanes);
    const Val chunk = builder.load(type, buffer, address.offset + (lowest + start), {}, flags);
    std::vector<std::int64_t> picks;
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
      const std::int64_t within = lane * stride - lowest - start;
      picks.push_back(within >= 0 && within < lanes ? lanes + within : lane);
    }
    result = shuffle(result ? result : chunk, chunk, std::move(picks));
  }
  return result;
}

/// The offset operand of a Load or Store.
Val operand_for(const Address& address, int lanes) {
  if (address.offset.lanes() > 1 || address.stride.value == 1 || lanes == 1) return address.offset;
  return lane_offsets(address, lanes, DType::I64);
}

}  // namespace

Address affine_address(const Tile& tile, int point, Val base, Number constant, AxisStrides strides) {
  const Cursor& cursor = tile.cursor();
  std::ranges::stable_sort(strides, {}, [&](const auto& stride) { return cursor[stride.first].depth; });
  Builder& builder = cursor.builder();
  Address address{base ? base : builder.index(0)};
  for (const auto& [axis, stride] : strides)
    address.offset = address.offset + tile.thread_offset(axis) * stride.in(builder);
  // The literal parts come last, so that the points of a tile share the rest.
  Val displacement = builder.index(constant.varies() ? Length(0) : constant.value);
  if (constant.varies()) address.offset = address.offset + constant.in(builder);
  for (const auto& [axis, stride] : strides) {
    address.offset = address.offset + cursor[axis].begin * stride.in(builder);
    Val& part = stride.varies() ? address.offset : displacement;
    part = part + stride.in(builder)*tile.displacement(point, axis);
    if (axis == tile.vector_axis()) address.stride = stride;
  }
  address.offset = address.offset + displacement;
  return address;
}

Val lane_offsets(const Address& address, int lanes, DType dtype) {
  const Val first = convert(address.offset, dtype);
  if (address.stride.value == 0 || lanes == 1) return first;
  Builder& builder = first.builder();
  return first + builder.lane_index(dtype, lanes) * convert(address.stride.in(builder), dtype);
}

Val read(int buffer, DType dtype, const Address& address, int lanes, Val mask, std::uint8_t flags) {
  Builder& builder = address.offset.builder();
  if (address.is_uniform()) {
    return builder.load({dtype, 1}, buffer, address.offset, mask && mask.lanes() > 1 ? any(mask) : mask,
                        flags);
  }
  if (address.is_shuffled() && builder.target().has_shuffles && !address.is_contiguous() && !mask &&
      lanes > 1) {
    return read_by_shuffles(buffer, {dtype, lanes}, address, flags);
  }
  return builder.load({dtype, lanes}, buffer, operand_for(address, lanes), mask ? splat(mask, lanes) : mask,
                      flags);
}

void write(int buffer, const Address& address, Val value, int lanes, Val mask, std::uint8_t flags) {
  Builder& builder = address.offset.builder();
  if (address.is_uniform()) {
    // Whichever lane is on writes the one element.
    return builder.store(buffer, mask ? splat(address.offset, mask.lanes()) : address.offset, value, mask);
  }
  builder.store(buffer, operand_for(address, lanes), splat(value, lanes), mask, flags);
}

std::vector<Val> transpose(std::vector<Val> rows) {
  // Each round swaps the off-diagonal blocks of one size.
  const auto size = static_cast<std::int64_t>(rows.size());
  for (std::int64_t block = size / 2; block >= 1; block /= 2) {
    std::vector<std::int64_t> upper;
    std::vector<std::int64_t> lower;
    for (std::int64_t lane = 0; lane < size; ++lane) {
      upper.push_back((lane & block) == 0 ? lane : size + lane - block);
      lower.push_back((lane & block) == 0 ? lane + block : size + lane);
    }
    for (std::int64_t row = 0; row < size; ++row) {
      if ((row & block) != 0) continue;
      const Val a = rows[row];
      const Val b = rows[row + block];
      rows[row] = shuffle(a, b, upper);
      rows[row + block] = shuffle(a, b, lower);
    }
  }
  return rows;
}

std::vector<Val> interleave(const std::vector<Val>& columns) {
  const std::int64_t width = std::ssize(columns);
  const std::int64_t lanes = columns[0].lanes();
  std::vector<Val> vectors(width, columns[0]);
  for (std::int64_t vector = 0; vector < width; ++vector) {
    for (std::int64_t column = 1; column < width; ++column) {
      std::vector<std::int64_t> picks;
      for (std::int64_t lane = 0; lane < lanes; ++lane) {
        const auto [row, source] = std::div(vector * lanes + lane, width);
        picks.push_back(source == column ? lanes + row : column == 1 ? row : lane);
      }
      vectors[vector] = shuffle(vectors[vector], columns[column], std::move(picks));
    }
  }
  return vectors;
}

}  // namespace frit::loop
