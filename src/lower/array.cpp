#include "lower/array.h"

#include <algorithm>

#include "loop/ops/elementwise.h"
#include "schedule/fragments.h"
#include "support/arith.h"

namespace frit::loop {

Length Arena::take(Length bytes) {
  const Length start = used;
  used += round_up(bytes, kLineBytes);
  peak = larger(peak, used);
  return start;
}

Array::Array(const Cursor& cursor, Arena& arena, DType dtype, const Home& home, Length copies)
    : dtype_(register_dtype(dtype)),
      axes_(AxisSet::of(home.axes)),
      stored_(home.step->is_transposed && size_of(dtype_) < 4 ? DType::I32 : memory_dtype(dtype_)),
      buffer_(arena.buffer),
      panel_(home.step->panel),
      shift_(cursor.builder().index(0)) {
  if (home.factor) {
    lay_out_matrices(cursor, arena, home, copies);
    return;
  }
  Numbers& numbers = cursor.numbers();
  Length size = 1;
  bool varies = false;
  for (auto axis = home.axes.rbegin(); axis != home.axes.rend(); ++axis) {
    const Span& span = cursor[*axis];
    shift_ =
        shift_ -
        span.begin * strides_.emplace_back(*axis, numbers.make(size, varies)).second.in(cursor.builder());
    const bool is_fastest = axis == home.axes.rbegin();
    // The size of a bounded scratch memory is part of the code. What is longer than that overflows anyway.
    const std::optional<std::int64_t> bound = cursor.builder().target().scratch_limit;
    const bool is_reserved = buffer_ == kScratch && bound && span.limit.varies() && span.limit <= *bound;
    const Length limit = is_reserved ? Length(numbers.most(span.limit, schedule::kLeastRoom)) : span.limit;
    varies = varies || (span.limit_varies && !is_reserved && !(is_fastest && panel_ > 0));
    if (is_fastest) {
      lengths_.push_back(panel_ > 0 ? Length(panel_) : round_up(limit, home.lanes));
      pitch_ = lengths_[0] + home.step->padding;
      size = pitch_ = home.step->is_transposed ? pitch_ / 2 * 2 + 1 : pitch_;
    } else {
      size *= lengths_.emplace_back(limit);
    }
  }
  if (panel_ > 0) {
    const Span& span = cursor[home.axes.back()];
    panel_gap_ = numbers.make(size - panel_, varies);
    panel_origin_ = span.begin;
    size *= ceil_div(span.limit, panel_);
    varies = varies || span.limit_varies;
  }
  size_ = numbers.make(size, varies && copies > 1);
  const Length start = arena.take(size * copies * size_of(stored_)) / size_of(stored_);
  start_ = numbers.make(start, start > 0 && !numbers.varying_axes().empty());
}

void Array::lay_out_matrices(const Cursor& cursor, Arena& arena, const Home& home, Length copies) {
  schedule::Extents spans(kernel::kMaxAxes);
  for (const AxisId axis : home.axes)
    spans[axis] = cursor.numbers().most(cursor[axis].limit, schedule::kLeastRoom);
  const schedule::MatrixShape shape = shape_matrices(home, spans);
  std::int64_t size = 1;
  for (std::size_t i = home.axes.size(); i-- > 0;) {
    shift_ = shift_ - cursor[home.axes[i]].begin * size;
    strides_.emplace_back(home.axes[i], size);
    lengths_.push_back(shape.lengths[i]);
    size *= strides_.size() == 1 ? shape.pitch : shape.lengths[i];
  }
  pitch_ = shape.pitch - shape.slack;
  group_ = shape.group;
  slack_ = shape.slack;
  if (group_ > 1) row_origin_ = cursor[strides_[1].first].begin;
  size_ = size;
  start_ = cursor.numbers().make(arena.take(size * copies * size_of(stored_)) / size_of(stored_), false);
}

Array::Array(const Cursor& cursor, DType dtype, const Home& home)
    : dtype_(register_dtype(dtype)), axes_(AxisSet::of(home.axes)) {
  Builder& builder = cursor.builder();
  const Tile tile(cursor, home.path.back()->loops, axes_);
  const Val zero = home.factor && dtype == DType::U16 ? builder.constant(DType::U32, 0)
                                                      : builder.constant(dtype_, 0, tile.lanes());
  for (int point = 0; point < tile.size(); ++point) variables_.push_back(builder.variable(zero));
}

Address Array::address(const Tile& tile, int point) const {
  if (group_ > 1) {
    const AxisId rows = strides_[1].first;
    const Val row = tile.cursor()[rows].begin - row_origin_ + tile.thread_offset(rows) +
                    tile.displacement(point, rows) % group_;
    return affine_address(tile, point, shift_ - (row & (group_ - 1)) * slack_, start_, strides_);
  }
  if (panel_ == 0) return affine_address(tile, point, shift_, start_, strides_);
  // A register tile never straddles two panels.
  const Val passed = convert(tile.cursor()[strides_[0].first].begin - panel_origin_, DType::U64) / panel_;
  return affine_address(tile, point, shift_ + convert(passed, DType::I64) * panel_gap_.in(passed.builder()),
                        start_, strides_);
}

Array Array::at(Val copy) const {
  Array chosen = *this;
  chosen.shift_ = shift_ + copy * size_.in(copy.builder());
  return chosen;
}

Array Array::moved(AxisId axis, Val distance) const {
  Array seen = *this;
  const Number stride = std::ranges::find(strides_, axis, &AxisStrides::value_type::first)->second;
  seen.shift_ = shift_ + distance * stride.in(distance.builder());
  return seen;
}

Array Array::in_function(const Cursor& cursor) const {
  Array seen = *this;
  seen.shift_ = cursor.builder().index(0);
  return seen;
}

bool Array::is_aligned(const Tile& tile) const {
  return !strides_.empty() && strides_[0].first == tile.vector_axis() &&
         known_factor(pitch_) % tile.lanes() == 0 &&
         tile.cursor()[tile.vector_axis()].alignment % tile.lanes() == 0;
}

AxisSet Array::padded_axes(const Tile& tile) const {
  AxisSet padded;
  for (std::size_t i = 0; i < strides_.size(); ++i) {
    const AxisId axis = strides_[i].first;
    // Padding along a varying axis would need code for each alignment. Masking a peeled tail costs less.
    if (tile.cursor().numbers().varying_axes().has(axis) && !tile.cursor().builder().target().masks_tails)
      continue;
    // Whole registers can lie past the end only if the target masks them.
    const bool is_vector = axis == tile.vector_axis();
    const std::int64_t unit =
        tile.cursor().builder().target().masks_tails || !is_vector ? tile.reach(axis) : tile.lanes();
    if (known_factor(lengths_[i]) % unit == 0 && tile.cursor()[axis].alignment % unit == 0 &&
        (i == 0 || !is_vector))
      padded |= AxisSet::of(axis);
  }
  return padded;
}

Val Array::load(const Tile& tile, int point) const {
  if (!variables_.empty()) return tile.cursor().builder().read(variables_[tile.number_within(point, axes_)]);
  const Val stored = read(buffer_, stored_, address(tile, point), tile.lanes(),
                          tile.mask(point, axes_ - padded_axes(tile)), is_aligned(tile) ? kAligned : 0);
  return from_memory(convert(stored, memory_dtype(dtype_)), dtype_);
}

void Array::prefetch(const Tile& tile, int point, Val distance) const {
  tile.cursor().builder().prefetch(memory_dtype(dtype_), buffer_, address(tile, point).offset + distance);
}

void Array::store(const Tile& tile, int point, Val value) const {
  if (!variables_.empty()) return value.builder().assign(variables_[tile.number_within(point, axes_)], value);
  write(buffer_, address(tile, point), convert(to_memory(value, dtype_), stored_), tile.lanes(),
        writers(tile, point), is_aligned(tile) ? kAligned : 0);
}

Val Array::writers(const Tile& tile, int point) const {
  return both(tile.mask(point, axes_ - padded_axes(tile)), tile.is_leader());
}

bool Array::start_copy(const Tile& tile, int point, int buffer, DType dtype, Val offset, Val mask) const {
  constexpr int kLeastBytes = 4;
  Builder& builder = offset.builder();
  const Val is_writer = writers(tile, point);
  if (!builder.target().has_async_copies || buffer_ != kScratch || dtype != stored_ || !is_aligned(tile) ||
      tile.lanes() * size_of(dtype) < kLeastBytes || (is_writer && is_writer.lanes() > 1))
    return false;
  const Inst copy{Opcode::StartCopy,
                  {dtype, tile.lanes()},
                  {offset.id(), mask.id(), address(tile, point).offset.id()},
                  buffer,
                  kAligned};
  builder.when(is_writer ? is_writer : builder.constant(DType::Bool, true), [&] { builder.emit(copy); });
  return true;
}

Val Array::corner(const Cursor& cursor) const { return address(Tile(cursor, {}, {}), 0).offset; }

std::int64_t Array::stride(AxisId axis) const {
  const auto found = std::ranges::find(strides_, axis, &AxisStrides::value_type::first);
  return found == strides_.end() ? Length(0) : found->second.value;
}

Val Array::distance(AxisId axis, Val count) const {
  const Val even = count * stride(axis);
  return group_ > 1 && axis == strides_[1].first ? even - (count & (group_ - 1)) * slack_ : even;
}

Arrays make_arrays(const Cursor& cursor, Arena& arena, const std::vector<DType>& dtypes, const Home& home,
                   Length copies) {
  Arrays arrays;
  for (const DType dtype : dtypes) arrays.emplace_back(cursor, arena, dtype, home, copies);
  return arrays;
}

}  // namespace frit::loop
