// Assignments along an axis make a B-tree of concats. A write replaces one path and shares the rest with the
// earlier versions, and `simplify` flattens what only one version uses.

#include "graph/build/splice.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "frit/error.h"
#include "graph/build/build.h"
#include "graph/shapes.h"
#include "support/format.h"

namespace frit::graph {
namespace {

using Box = std::vector<Slice>;
using Pieces = std::vector<Value>;

/// The most parts of a concat in the tree. A longer one counts as a single piece.
constexpr std::size_t kFanOut = 16;
/// These bound the work of one step, whatever made `x`. Beyond them a value counts as a single piece too.
constexpr int kMaxDescent = 24;
constexpr int kMaxVisits = 128;

/// A box is small if it has at most this share of the elements. For a larger one the whole costs little more.
constexpr std::int64_t kSmallShare = 8;
/// A mask fuses better than pieces along several axes do, but it takes a pass over the whole for each write.
constexpr int kMaxMaskedWrites = 4;

const Node& node_of(const Value& x) { return x.graph().body()[x.id()]; }

Value operand_of(const Value& x, std::size_t i = 0) { return {x.graph(), node_of(x).operands[i]}; }

Box whole_box(const Lengths& shape) {
  Box box;
  for (const Length extent : shape) box.push_back({.count = extent});
  return box;
}

Lengths shape_of(const Box& box) {
  Lengths shape;
  for (const Slice& side : box) shape.push_back(side.count);
  return shape;
}

/// `whole_box`, narrowed along one axis.
Box strip_of(const Value& x, std::int64_t axis, Length begin, Length end) {
  Box box = whole_box(x.lengths());
  box[axis] = {begin, end - begin};
  return box;
}

bool is_whole(const Value& x, const Box& box) {
  return shape_of(box) == x.lengths() &&
         std::ranges::all_of(box, [](const Slice& s) { return s.start == 0; });
}

bool is_small(const Value& x, const Box& box) {
  return num_elements(shape_of(box)) <= num_elements(x.lengths()) / kSmallShare;
}

/// A box of a Slice node, as one of its operand.
Box under_slice(const Node& node, Box box) {
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    const Length step = node.ints[2 * axis + 1];
    Slice& side = box[axis];
    side = {node.ints[2 * axis] + side.start * step, side.count,
            side.count > 1 ? side.step * step : Length(1)};
  }
  return box;
}

/// Never a slice of a slice, as the rest of an array would otherwise gain one at each write.
Value cut(const Value& x, const Box& box) {
  if (is_whole(x, box)) return x;
  return node_of(x).op == Op::Slice ? slice(operand_of(x), under_slice(node_of(x), box)) : slice(x, box);
}

bool is_branch(const Value& x) {
  return node_of(x).op == Op::Concat && node_of(x).operands.size() <= kFanOut;
}

bool is_branch_along(const Value& x, std::int64_t axis) { return is_branch(x) && node_of(x).ints[0] == axis; }

/// Calls `visit(part, begin, end)` for each part of a concat that is not empty.
template <typename Visit>
void for_each_part(const Value& x, Visit visit) {
  Length begin = 0;
  for (std::size_t i = 0; i < node_of(x).operands.size(); ++i) {
    const Value part = operand_of(x, i);
    const Length end = begin + part.lengths()[node_of(x).ints[0]];
    if (begin < end) visit(part, begin, end);
    begin = end;
  }
}

Value joined(const Pieces& pieces, std::int64_t axis) {
  return pieces.size() == 1 ? pieces[0] : concat(pieces, axis);
}

Axes long_axes(const Lengths& shape) {
  Axes axes;
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

/// `x` with its axes `from` moved to the axes `to` of `shape`. All other axes of both have one element.
Value rearranged(const Value& x, const Axes& from, const Axes& to, const Lengths& shape) {
  Axes order(to.size());
  const auto rank_in = [](const Axes& axes, std::int64_t axis) {
    return std::ranges::count_if(axes, [&](std::int64_t other) { return other < axis; });
  };
  for (std::size_t i = 0; i < to.size(); ++i) order[rank_in(to, to[i])] = rank_in(from, from[i]);
  if (std::ranges::is_sorted(order)) return reshape(x, shape);
  Axes kept = from;
  std::ranges::sort(kept);
  return reshape(permute_dims(reshape(x, entries_at(x.lengths(), kept)), order), shape);
}

/// A branch that a value shows with its axes in another order, or with other axes of one element. Transposes
/// and integer indices leave such views.
struct Shown {
  Value branch;
  Axes own_axes;     ///< The value's long axes...
  Axes branch_axes;  ///< ...and which of the branch's each is.

  [[nodiscard]] Box in_branch(const Box& box) const {
    Box result = whole_box(branch.lengths());
    for (std::size_t i = 0; i < own_axes.size(); ++i) result[branch_axes[i]] = box[own_axes[i]];
    return result;
  }
};

std::optional<Shown> branch_under(const Value& x) {
  Shown shown{x, long_axes(x.lengths()), long_axes(x.lengths())};
  Value& at = shown.branch;
  Lengths shape =
      x.lengths();  // What `branch_axes` refer to, which is not that of `at` in a run of reshapes.
  for (int depth = 0; depth < kMaxDescent; ++depth, at = operand_of(at)) {
    const Node& node = node_of(at);
    if (node.op == Op::Reshape) continue;
    if ((node.op != Op::Permute && !is_branch(at)) || without_ones(shape) != without_ones(node.shape)) break;
    const Axes before = long_axes(shape);
    const Axes after = long_axes(node.shape);
    for (std::int64_t& axis : shown.branch_axes)
      axis = after[std::ranges::find(before, axis) - before.begin()];
    if (node.op != Op::Permute) return shown;
    shown.branch_axes = entries_at(node.ints, shown.branch_axes);
    shape = operand_of(at).lengths();
  }
  return std::nullopt;
}

class PartReader {
 public:
  /// With `joins`, a box that spans several pieces is put together from them.
  explicit PartReader(bool joins) : joins_(joins) {}

  Value read(const Value& x, const Box& box, int depth = 0) {
    if (is_whole(x, box) || depth == kMaxDescent || --visits_left_ < 0) return cut(x, box);
    if (node_of(x).op == Op::Slice) return read(operand_of(x), under_slice(node_of(x), box), depth + 1);
    const std::optional<Shown> shown = branch_under(x);
    if (!shown) return cut(x, box);
    const Pieces pieces = read_parts(shown->branch, shown->in_branch(box), depth + 1);
    if (pieces.empty()) return cut(x, box);
    return rearranged(joined(pieces, node_of(shown->branch).ints[0]), shown->branch_axes, shown->own_axes,
                      shape_of(box));
  }

 private:
  /// None if the box is better cut from the whole.
  Pieces read_parts(const Value& branch, Box box, int depth) {
    const std::int64_t axis = node_of(branch).ints[0];
    const Slice side = box[axis];
    const Length last = side.start + (side.count - 1) * side.step;
    Pieces pieces;
    for_each_part(branch, [&](const Value& part, Length begin, Length end) {
      if (begin <= std::min(side.start, last) && std::max(side.start, last) < end) {
        box[axis] = {side.start - begin, side.count, side.step};
        pieces.push_back(read(part, box, depth));
      } else if (joins_ && side.step == 1 && side.start < end && begin <= last) {
        const Length from = std::max(begin, side.start);
        box[axis] = {from - begin, std::min(end, last + 1) - from};
        const bool takes_every_piece = box[axis].count == end - begin && is_branch_along(part, axis);
        pieces.push_back(takes_every_piece ? cut(part, box) : read(part, box, depth));
      }
    });
    return pieces;
  }

  bool joins_;
  int visits_left_ = kMaxVisits;
};

/// The elements [from, to) along the axis of a tree.
Value trimmed(const Value& x, std::int64_t axis, Length from, Length to, int depth) {
  if (to - from == x.lengths()[axis] || depth == kMaxDescent || !is_branch_along(x, axis))
    return cut(x, strip_of(x, axis, from, to));
  Pieces pieces;
  for_each_part(x, [&](const Value& part, Length begin, Length end) {
    if (from >= end || to <= begin) return;
    pieces.push_back(
        trimmed(part, axis, std::max(from, begin) - begin, std::min(to, end) - begin, depth + 1));
  });
  return joined(pieces, axis);
}

/// What `x` becomes with `strip` at `from` along `axis`: one branch, or two if that would be too long.
Pieces spliced(const Value& x, std::int64_t axis, Length from, const Value& strip, int depth) {
  const Length to = from + strip.lengths()[axis];
  Pieces pieces;
  const auto add = [&](const Value& part, Length begin, Length end) {
    if (from >= end || to <= begin) return pieces.push_back(part);
    const bool is_inside = begin <= from && to <= end && to - from < end - begin;
    if (is_inside && depth < kMaxDescent && is_branch_along(part, axis)) {
      for (Value& branch : spliced(part, axis, from - begin, strip, depth + 1))
        pieces.push_back(std::move(branch));
      return;
    }
    if (begin < from) pieces.push_back(trimmed(part, axis, 0, from - begin, depth));
    if (begin <= from) pieces.push_back(strip);
    if (to < end) pieces.push_back(trimmed(part, axis, to - begin, end - begin, depth));
  };
  if (is_branch_along(x, axis)) {
    for_each_part(x, add);
  } else {
    add(x, 0, x.lengths()[axis]);
  }
  if (pieces.size() <= kFanOut) return {joined(pieces, axis)};
  const auto middle = pieces.begin() + std::ssize(pieces) / 2;
  return {joined({pieces.begin(), middle}, axis), joined({middle, pieces.end()}, axis)};
}

Axes partial_axes(const Value& x, const Box& box) {
  Axes axes;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (box[axis].count < x.lengths()[axis]) axes.push_back(axis);
  }
  return axes;
}

/// For a box without gaps. One that is partial along several axes goes into its strip of `x` first.
Value with_piece(const Value& x, Box box, const Value& part) {
  const Axes partial = partial_axes(x, box);
  if (partial.empty()) return part;
  if (const std::optional<Shown> shown = is_branch(x) ? std::nullopt : branch_under(x)) {
    const Box inner = shown->in_branch(box);
    const Value turned = rearranged(part, shown->own_axes, shown->branch_axes, shape_of(inner));
    return rearranged(with_piece(shown->branch, inner, turned), shown->branch_axes, shown->own_axes,
                      x.lengths());
  }
  const auto known =
      std::ranges::find_if(partial, [&](std::int64_t axis) { return is_branch_along(x, axis); });
  const std::int64_t axis = known == partial.end() ? partial[0] : *known;
  const Length from = std::exchange(box[axis].start, 0);
  Value strip = part;
  if (partial.size() > 1) strip = with_piece(trimmed(x, axis, from, from + box[axis].count, 0), box, part);
  return joined(spliced(x, axis, from, strip, 0), axis);
}

/// `part` at the place of `box` in an array of zeros.
Value placed(Value part, const Box& box, const Lengths& shape) {
  Lengths before;
  Lengths after;
  for (std::int64_t axis = 0; axis < std::ssize(box); ++axis) {
    const Slice& side = box[axis];
    const Length span = (side.count - 1) * side.step + 1;
    // Only the gaps, so that one pad adds all the margins.
    if (span > side.count) part = unslice_along(part, axis, 0, side.step, span);
    before.push_back(side.start);
    after.push_back(shape[axis] - side.start - span);
  }
  return pad(part, before, after, false);
}

/// Follows the bulk of `x` back through its masks and its pieces.
bool is_often_written(Value x) {
  std::int64_t writes = 0;
  for (int depth = 0; depth < kMaxVisits && writes < kMaxMaskedWrites; ++depth) {
    const Node& node = node_of(x);
    if (node.op == Op::Select) {
      ++writes;
      x = operand_of(x, 2);
    } else if (node.op == Op::Concat) {
      writes += std::ssize(node.operands) / 2;
      if (writes >= kMaxMaskedWrites) break;
      const auto size = [&](NodeId id) { return num_elements(x.graph().body()[id].shape); };
      x = Value(x.graph(), *std::ranges::max_element(node.operands, {}, size));
    } else if (node.op == Op::Slice || node.op == Op::Reshape || node.op == Op::Permute) {
      x = operand_of(x);
    } else {
      break;
    }
  }
  return writes >= kMaxMaskedWrites;
}

/// Gives a side of one element the step 1.
Box checked_box(const Value& x, Box box) {
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    if (std::ssize(box) != x.rank() || box[axis].step == 0 || !fits(box[axis], x.lengths()[axis]))
      throw ShapeError(text("the slice of axis {} does not fit the shape {}", axis, to_string(x.shape())));
    if (box[axis].count == 1) box[axis].step = 1;
  }
  return box;
}

}  // namespace

Value part_of(const Value& x, const std::vector<Slice>& box) {
  if (std::ssize(box) != x.rank() || num_elements(shape_of(checked_box(x, box))) == 0) return slice(x, box);
  Value part = PartReader(is_small(x, box)).read(x, checked_box(x, box));
  // A concat is stored. After padding two axes, reading much of the inner one would store it as well as `x`.
  const Node& source = node_of(node_of(part).op == Op::Slice ? operand_of(part) : part);
  const bool is_inner = source.op == Op::Concat && is_branch(x) && !is_branch_along(x, source.ints[0]);
  return is_inner && !is_small(x, box) ? cut(x, checked_box(x, box)) : part;
}

Value with_part(const Value& x, std::vector<Slice> box, Value part) {
  box = checked_box(x, std::move(box));
  if (part.rank() != x.rank() || part.lengths() != shape_of(box))
    throw ShapeError(
        text("cannot put {} in the place of {}", to_string(part.shape()), to_string(shape_of(box))));
  if (num_elements(part.lengths()) == 0) return x;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    Slice& side = box[axis];
    if (side.step > 0) continue;
    part = flip_along(part, axis);
    side = {side.start + (side.count - 1) * side.step, side.count, -side.step};
  }
  const bool has_gaps = std::ranges::any_of(box, [](const Slice& side) { return side.step > 1; });
  if (!has_gaps && (partial_axes(x, box).size() <= 1 || (is_small(x, box) && is_often_written(x))))
    return with_piece(x, box, part);
  const Value inside = placed(full(x.graph(), part.lengths(), true, DType::Bool), box, x.lengths());
  return where(inside, placed(part, box, x.lengths()), x);
}

}  // namespace frit::graph
