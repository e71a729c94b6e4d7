#include "lower/array.h"

#include <algorithm>

#include "loop/ops/elementwise.h"
#include "support/arith.h"

namespace frit::loop {

std::int64_t Arena::take(std::int64_t bytes) {
  const std::int64_t start = used;
  used += round_up(bytes, kLineBytes);
  peak = std::max(peak, used);
  return start;
}

Array::Array(const Cursor& cursor, Arena& arena, DType dtype, const Home& home, std::int64_t copies)
    : dtype_(register_dtype(dtype)),
      axes_(AxisSet::of(home.axes)),
      stored_(home.step->is_transposed && size_of(dtype_) < 4 ? DType::I32 : memory_dtype(dtype_)),
      buffer_(arena.buffer),
      panel_(home.step->panel),
      shift_(cursor.builder().index(0)) {
  Numbers& numbers = cursor.numbers();
  std::int64_t size = 1;
  bool varies = false;
  for (auto axis = home.axes.rbegin(); axis != home.axes.rend(); ++axis) {
    const Span& span = cursor[*axis];
    shift_ =
        shift_ -
        span.begin * strides_.emplace_back(*axis, numbers.make(size, varies)).second.in(cursor.builder());
    const bool is_fastest = axis == home.axes.rbegin();
    varies = varies || (span.limit_varies && !(is_fastest && panel_ > 0));
    if (is_fastest) {
      lengths_.push_back(panel_ > 0 ? panel_ : round_up(span.limit, home.lanes));
      size = pitch_ = (lengths_[0] + home.step->padding) | (home.step->is_transposed ? 1 : 0);
    } else {
      size *= lengths_.emplace_back(span.limit);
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
  const std::int64_t start = arena.take(size * copies * size_of(stored_)) / size_of(stored_);
  start_ = numbers.make(start, start > 0 && !numbers.varying_axes().empty());
}

Array::Array(const Cursor& cursor, DType dtype, const Home& home)
    : dtype_(register_dtype(dtype)), axes_(AxisSet::of(home.axes)) {
  Builder& builder = cursor.builder();
  const Tile tile(cursor, home.path.back()->loops, axes_);
  for (int point = 0; point < tile.size(); ++point)
    variables_.push_back(builder.variable(builder.constant(dtype_, 0, tile.lanes())));
}

Address Array::address(const Tile& tile, int point) const {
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
  return !strides_.empty() && strides_[0].first == tile.vector_axis() && pitch_ % tile.lanes() == 0 &&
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
    if (lengths_[i] % unit == 0 && tile.cursor()[axis].alignment % unit == 0 && (i == 0 || !is_vector))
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
        both(tile.mask(point, axes_ - padded_axes(tile)), tile.is_leader()), is_aligned(tile) ? kAligned : 0);
}

Arrays make_arrays(const Cursor& cursor, Arena& arena, const std::vector<DType>& dtypes, const Home& home,
                   std::int64_t copies) {
  Arrays arrays;
  for (const DType dtype : dtypes) arrays.emplace_back(cursor, arena, dtype, home, copies);
  return arrays;
}

}  // namespace frit::loop
