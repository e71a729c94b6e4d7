#pragma once

// Where the code being generated stands: a stretch of each axis, and in the innermost loop a tile of
// registers.

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "lower/numbers.h"
#include "schedule/schedule.h"

namespace frit::loop {

using kernel::AxisId;
using kernel::AxisSet;

/// The stretch of one axis that the enclosing loops have left.
struct Span {
  Val begin;
  Val length;
  Length limit;               ///< `length` is at most this...
  std::int64_t unit;          ///< ...and a multiple of this.
  std::int64_t alignment;     ///< `begin` is a multiple of this, or zero if this is.
  int depth = 0;              ///< How many loops were open when `begin` was set.
  bool limit_varies = false;  ///< Whether `limit` is a parameter of the launch.
  std::int64_t least = 0;     ///< `length` is at least this.
  /// If the span has been started early so that the index `aligned` is a multiple of `alignment` there: how
  /// many of its first elements are masked. That is below `alignment`, and absent if none are.
  kernel::IndexId aligned = kernel::kNoIndex;
  Val lead{};
};

class Cursor {
 public:
  Cursor(Builder& builder, const kernel::Section& section, Numbers& numbers);

  [[nodiscard]] Builder& builder() const { return builder_; }
  [[nodiscard]] Numbers& numbers() const { return numbers_; }
  /// Whether the span is too short to need a loop by `step`. A varying span never is, unless the target
  /// `fixes_task_size`.
  [[nodiscard]] bool fits(AxisId axis, std::int64_t step) const;
  [[nodiscard]] const Span& operator[](AxisId axis) const { return spans_[axis]; }

  /// From now on, a loop that covers many points of any of these domains is `kLong`.
  void mark_long_loops(std::vector<AxisSet> domains) { watched_ = std::move(domains); }

  /// Narrows `axis` for good to its piece number `piece` of length `step`.
  void enter_piece(AxisId axis, Val piece, Number step);

  /// Starts `axis` early for good, at the last place where `index` is a multiple of `unit`. `first` is its
  /// value at the present beginning.
  void align(AxisId axis, kernel::IndexId index, Val first, std::int64_t unit);

  /// The `step` elements from `at` on of the present span, or as many as there are.
  [[nodiscard]] Span piece(AxisId axis, Val at, std::int64_t step) const;

  /// Runs `body` on this span of the axis.
  void with(AxisId axis, const Span& span, const std::function<void()>& body);

  /// Runs `body` on each piece of `step` elements; the last may be short. `flags` are the loop's.
  void for_pieces(AxisId axis, std::int64_t step, const std::function<void()>& body, std::uint8_t flags = 0);

  /// Likewise for a body that holds its piece in registers, and so must know its size: `body` is generated
  /// once for whole pieces and once for the rest, which is either of a known length or at most `grain` at a
  /// time. With `guesses_rest`, the length also counts as known if only the end of the axis can leave a rest,
  /// and an unknown rest goes in halves.
  void for_register_pieces(AxisId axis, std::int64_t step, std::int64_t grain, bool guesses_rest,
                           const std::function<void()>& body);

 private:
  /// Loops over [begin, end) by `step`, with pieces of exactly `step` if they are `whole`.
  void iterate(AxisId axis, Val begin, Val end, std::int64_t step, bool whole,
               const std::function<void()>& body, std::uint8_t flags = 0);
  [[nodiscard]] bool covers_many_points() const;

  Builder& builder_;
  Numbers& numbers_;
  std::vector<Span> spans_;
  std::vector<AxisSet> watched_;
  int depth_ = 0;
};

/// The registers of one thread that a leaf's Unrolled and Vector loops fill. Its points are numbered with the
/// last loop fastest.
class Tile {
 public:
  /// Of `loops`, takes those in registers and over `axes`.
  Tile(const Cursor& cursor, std::span<const schedule::Loop> loops, AxisSet axes);

  [[nodiscard]] const Cursor& cursor() const { return cursor_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] AxisId vector_axis() const { return vector_axis_; }
  [[nodiscard]] int lanes() const { return lanes_; }
  /// Registers along `axis`; 1 if the tile does not extend along it.
  [[nodiscard]] int count(AxisId axis) const { return dimension(axis).count; }
  [[nodiscard]] std::vector<AxisId> unrolled_axes() const;

  /// The point's register number along `axis`.
  [[nodiscard]] int coordinate(int point, AxisId axis) const;
  /// The point's first lane is `thread_offset` plus `displacement` from the span's beginning along `axis`.
  [[nodiscard]] Val thread_offset(AxisId axis) const;
  [[nodiscard]] std::int64_t displacement(int point, AxisId axis) const;
  /// How far the registers of all the threads extend along `axis`.
  [[nodiscard]] std::int64_t reach(AxisId axis) const;
  /// The point with the same coordinates along `axes`, and zero along the others.
  [[nodiscard]] int project(int point, AxisSet axes) const;
  /// The number of that point in the tile that extends along `axes` only.
  [[nodiscard]] int number_within(int point, AxisSet axes) const;

  /// How many elements of `axis` remain from the point on, if that may be too few to fill its register.
  [[nodiscard]] Val remaining(int point, AxisId axis) const;
  /// The point's lanes that lie inside the spans of `axes`: absent if all do, and scalar if they agree.
  [[nodiscard]] Val mask(int point, AxisSet axes) const;

  /// The bits of a thread's number that make no difference to the points that it holds.
  [[nodiscard]] int spare_thread_bits() const;
  /// Whether this is the first of the threads that hold the same points; absent if each has its own.
  [[nodiscard]] Val is_leader() const;

 private:
  struct Dimension {
    AxisId axis;
    std::int64_t by = 1;
    int threads = 1;
    int thread_bits = 0;
    int count = 1;
    int stride = 1;  ///< In point numbers.
  };
  /// One element long if the tile does not extend along `axis`.
  [[nodiscard]] Dimension dimension(AxisId axis) const;

  const Cursor& cursor_;
  std::vector<Dimension> dimensions_;
  int size_ = 1;
  AxisId vector_axis_ = kernel::kNoAxis;
  int lanes_ = 1;
};

/// The int32 that these bits of the thread's number make when they are pushed together.
[[nodiscard]] Val pick_thread_bits(Builder& builder, int bits);

}  // namespace frit::loop
