#include "lower/cursor.h"

#include <algorithm>
#include <numeric>

#include "length/estimate.h"
#include "length/steps.h"
#include "lower/packets.h"
#include "support/arith.h"
#include "support/check.h"

namespace frit::loop {

Cursor::Cursor(Builder& builder, const kernel::Section& section, Numbers& numbers)
    : builder_(builder), numbers_(numbers) {
  // Aligned accesses need rows of whole vectors, and sums need whole packets, so such code depends on what
  // divides an extent.
  const Target& target = builder.target();
  const auto unit_of = [&](AxisId axis, Length extent) -> std::int64_t {
    return target.needs_aligned_vectors ? Length(std::gcd(assumed_factor(extent), target.max_lanes))
                                        : gcd(extent, packet_terms(section, axis, target));
  };
  for (AxisId axis = 0; axis < section.num_axes(); ++axis) {
    const Number extent = numbers.extent(axis);
    spans_.push_back({.begin = builder.index(0),
                      .length = extent.in(builder),
                      .limit = extent.value,
                      .unit = extent.varies() ? unit_of(axis, extent.value) : extent.value.sample(),
                      .alignment = 0,
                      .limit_varies = extent.varies()});
  }
}

bool Cursor::fits(AxisId axis, std::int64_t step) const {
  return (!spans_[axis].limit_varies || builder_.target().fixes_task_size) && spans_[axis].limit <= step;
}

void Cursor::enter_piece(AxisId axis, Val piece, Number step) {
  Span& span = spans_[axis];
  const Val size = step.in(builder_);
  const Val skipped = piece * size;
  const std::int64_t factor = known_factor(step.value);
  const bool is_whole = length::bounds(step.value - span.limit).low >= 0;
  span = {.begin = span.begin + skipped,
          .length = !step.varies() && span.unit % factor == 0 ? size : min(span.length - skipped, size),
          .limit = !step.varies() && span.limit.varies() ? step.value : smaller(span.limit, step.value),
          .unit = std::gcd(span.unit, factor),
          .alignment = is_whole ? span.alignment : std::gcd(span.alignment, factor),
          .depth = ++depth_,
          .limit_varies = step.varies()};
}

void Cursor::align(AxisId axis, kernel::IndexId index, Val first, std::int64_t unit) {
  Span& span = spans_[axis];
  const std::optional<Scalar> known = span.length.constant();
  const Val lead = first & (unit - 1);
  span = {.begin = span.begin - lead,
          .length = span.length + lead,
          .limit = span.limit + unit - 1,
          .unit = 1,
          .alignment = unit,
          .depth = ++depth_,
          .limit_varies = span.limit_varies,
          .least = known ? known->to_int() : 0,
          .aligned = index,
          .lead = lead};
}

Span Cursor::piece(AxisId axis, Val at, std::int64_t step) const {
  const Span& outer = spans_[axis];
  if (fits(axis, step)) return outer;
  const bool whole = outer.unit % step == 0;
  return {.begin = outer.begin + at,
          .length = whole ? builder_.index(step) : min(outer.length - at, step),
          .limit = step,
          .unit = std::gcd(outer.unit, step),
          .alignment = std::gcd(outer.alignment, step),
          .aligned = outer.aligned,
          .lead = outer.lead ? outer.lead - at : Val()};
}

void Cursor::with(AxisId axis, const Span& span, const std::function<void()>& body) {
  const Span outer = spans_[axis];
  spans_[axis] = span;
  spans_[axis].depth = ++depth_;
  body();
  --depth_;
  spans_[axis] = outer;
}

bool Cursor::covers_many_points() const {
  // At most some tens of milliseconds, and far more than the innermost loops of a matmul cover.
  constexpr double kManyPoints = 1 << 20;
  return std::ranges::any_of(watched_, [&](AxisSet domain) {
    Estimate points = 1;
    for (const AxisId axis : domain) points *= spans_[axis].limit;
    return points > kManyPoints;
  });
}

void Cursor::iterate(AxisId axis, Val begin, Val end, std::int64_t step, bool whole,
                     const std::function<void()>& body, std::uint8_t flags) {
  // Counting from zero keeps the trip count a constant wherever the length is one.
  const Span outer = spans_[axis];
  const auto trip = [&](Val at) {
    with(axis,
         {.begin = outer.begin + at,
          .length = whole ? builder_.index(step) : min(end - at, step),
          .limit = step,
          .unit = whole ? step : std::gcd(outer.unit, step),
          .alignment = std::gcd(outer.alignment, step),
          .aligned = outer.aligned,
          .lead = outer.lead ? outer.lead - at : Val()},
         body);
  };
  builder_.loop(begin, end, step, trip, flags | (covers_many_points() ? kLong : 0));
}

void Cursor::for_pieces(AxisId axis, std::int64_t step, const std::function<void()>& body,
                        std::uint8_t flags) {
  const Span span = spans_[axis];
  if (fits(axis, step)) return body();
  iterate(axis, builder_.index(0), span.length, step, span.unit % step == 0, body, flags);
}

void Cursor::for_register_pieces(AxisId axis, std::int64_t step, std::int64_t grain, bool guesses_rest,
                                 const std::function<void()>& body) {
  const Span span = spans_[axis];
  const std::optional<Scalar> known = span.length.constant();
  if (fits(axis, known ? step : grain)) return body();

  Val done = builder_.index(0);
  if (!fits(axis, step - 1)) {
    // Unsigned, since the length is never negative and signed division by a constant takes more work.
    const Val rest = convert(convert(span.length, DType::U64) % step, DType::I64);
    done = span.unit % step == 0 ? span.length : span.length - rest;
    iterate(axis, builder_.index(0), done, step, true, body);
    if (span.unit % step == 0) return;
  }
  const Number extent = numbers_.extent(axis);
  if (!known && !(guesses_rest && !extent.varies() && span.alignment % step == 0)) {
    for (std::int64_t piece = grain * floor_power_of_two((step - 1) / grain); guesses_rest && piece > grain;
         piece /= 2) {
      const Val is_there = span.length - done >= piece;
      builder_.when(is_there, [&] {
        with(axis, {span.begin + done, builder_.index(piece), piece, piece, std::gcd(span.alignment, grain)},
             body);
      });
      done = select(is_there, done + piece, done);
    }
    return iterate(axis, done, span.length, grain, span.unit % grain == 0, body);
  }
  const std::int64_t rest = (known ? Length(known->to_int()) : extent.value) % step;
  if (rest == 0) return;
  builder_.when(done < span.length, [&] {
    with(axis, {span.begin + done, builder_.index(rest), rest, rest, std::gcd(span.alignment, step)}, body);
  });
}

Tile::Tile(const Cursor& cursor, std::span<const schedule::Loop> loops, AxisSet axes) : cursor_(cursor) {
  for (auto loop = loops.rbegin(); loop != loops.rend() && loop->is_in_registers(); ++loop) {
    if (!axes.has(loop->axis)) continue;
    const Span& span = cursor[loop->axis];
    const std::optional<Scalar> known = span.length.constant();
    check(known || span.limit <= loop->by || cursor.builder().target().masks_tails,
          "a register tile of unknown size");
    const std::int64_t reach = loop->by * loop->threads;
    const auto count =
        static_cast<int>(ceil_div(known ? known->to_int() : cursor.numbers().most(span.limit, reach), reach));
    dimensions_.push_back({loop->axis, loop->by, loop->threads, loop->thread_bits(), count, size_});
    size_ *= count;
    if (loop->role == schedule::Role::Vector) {
      vector_axis_ = loop->axis;
      lanes_ = static_cast<int>(loop->by);
    }
  }
}

Tile::Dimension Tile::dimension(AxisId axis) const {
  const auto found = std::ranges::find(dimensions_, axis, &Dimension::axis);
  return found == dimensions_.end() ? Dimension{axis} : *found;
}

std::vector<AxisId> Tile::unrolled_axes() const {
  std::vector<AxisId> axes;
  for (const Dimension& s : dimensions_) {
    if (s.axis != vector_axis_) axes.push_back(s.axis);
  }
  return axes;
}

int Tile::coordinate(int point, AxisId axis) const {
  const Dimension s = dimension(axis);
  return point / s.stride % s.count;
}

std::int64_t Tile::displacement(int point, AxisId axis) const {
  const Dimension s = dimension(axis);
  return coordinate(point, axis) * s.by * s.threads;
}

Val Tile::thread_offset(AxisId axis) const {
  const Dimension s = dimension(axis);
  if (s.threads == 1) return cursor_.builder().index(0);
  return convert(pick_thread_bits(cursor_.builder(), s.thread_bits) * s.by, DType::I64);
}

std::int64_t Tile::reach(AxisId axis) const {
  const Dimension s = dimension(axis);
  return s.count * s.by * s.threads;
}

int Tile::project(int point, AxisSet axes) const {
  int projected = 0;
  for (const Dimension& s : dimensions_)
    projected += axes.has(s.axis) ? coordinate(point, s.axis) * s.stride : 0;
  return projected;
}

int Tile::number_within(int point, AxisSet axes) const {
  int number = 0;
  int stride = 1;
  for (const Dimension& s : dimensions_) {
    if (!axes.has(s.axis)) continue;
    number += coordinate(point, s.axis) * stride;
    stride *= s.count;
  }
  return number;
}

Val Tile::remaining(int point, AxisId axis) const {
  const Dimension s = dimension(axis);
  const Span& span = cursor_[axis];
  const std::optional<Scalar> known = span.length.constant();
  const std::int64_t start = displacement(point, axis);
  if (start + s.by * s.threads <= (known ? known->to_int() : std::max(span.unit, span.least))) return {};
  return span.length - start - thread_offset(axis);
}

Val Tile::mask(int point, AxisSet axes) const {
  Val inside;
  for (const AxisId axis : axes) {
    const Span& span = cursor_[axis];
    if (span.lead && displacement(point, axis) < cursor_.builder().target().max_lanes) {
      const Val masked = span.lead - displacement(point, axis) - thread_offset(axis);
      inside =
          both(inside, cursor_.builder().lane_index(DType::I64, axis == vector_axis_ ? lanes_ : 1) >= masked);
    }
    const Val left = remaining(point, axis);
    if (!left) continue;
    const bool splits_vector = axis == vector_axis_ && span.unit % lanes_ != 0;
    inside = both(inside, cursor_.builder().lane_index(DType::I32, splits_vector ? lanes_ : 1) <
                              convert(left, DType::I32));
  }
  return inside;
}

int Tile::spare_thread_bits() const {
  int bits = cursor_.builder().target().team_size - 1;
  for (const Dimension& s : dimensions_) bits &= ~s.thread_bits;
  return bits;
}

Val Tile::is_leader() const {
  const int spare = spare_thread_bits();
  return spare == 0 ? Val() : eq(cursor_.builder().thread() & spare, 0);
}

Val pick_thread_bits(Builder& builder, int bits) {
  Val picked = builder.constant(DType::I32, 0);
  int width = 0;
  for (auto rest = static_cast<unsigned>(bits); rest != 0;) {
    const int low = std::countr_zero(rest);
    const int run = std::countr_one(rest >> low);
    picked = picked | (((builder.thread() >> low) & ((1 << run) - 1)) << width);
    width += run;
    rest &= ~0U << (low + run);
  }
  return picked;
}

}  // namespace frit::loop
