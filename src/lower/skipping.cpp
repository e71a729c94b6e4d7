#include "lower/skipping.h"

#include <algorithm>
#include <numeric>

namespace frit::loop {
namespace {

using schedule::Block;
using schedule::Loop;
using schedule::Path;
using schedule::Step;

/// As many elements as any pass takes in one trip, so that skipping changes the order of no sum.
constexpr std::int64_t kTrip = 64;

}  // namespace

Skipping::Skipping(const Context& context, Steps steps) {
  const kernel::Section& section = context.section;
  const std::optional<kernel::Triangle> triangle = kernel::find_triangle(section);
  if (!triangle) return;
  triangle_ = *triangle;
  if (context.target.has_teams()) {
    find_sweeps(context, steps);
    return;
  }
  const AxisSet both = AxisSet::of(triangle->queries) | AxisSet::of(triangle->keys);

  // The innermost block around all the steps that have both axes. It must cut one and leave the other whole.
  Path around;
  for (const Step* step : steps) {
    if (!domain(section, *step).covers(both)) continue;
    const Path& path = context.homes.of.at(step).path;
    if (around.empty()) around = path;
    around.erase(std::ranges::mismatch(around, path).in1, around.end());
  }
  AxisSet whole = both;
  for (const Block* block : around) {
    for (const Loop& loop : block->loops) whole = whole - AxisSet::of(loop.axis);
  }
  if (whole.empty() || whole == both || !around.back()->steps.empty()) return;
  const AxisId axis = *whole.begin();

  std::int64_t unit = kTrip;
  for (const Step* step : steps) {
    const Home& home = context.homes.of.at(step);
    // A register tile has to start where a panel does.
    if (axis == triangle->queries && step->panel > 0 && home.axes.back() == axis)
      unit = std::lcm(unit, step->panel);
    const auto inside = std::ranges::find(home.path, around.back());
    if (inside == home.path.end() || !domain(section, *step).has(axis)) continue;
    const kernel::Expr& expr = section[step->expr];
    const bool stays = expr.kind != kernel::ExprKind::Store &&
                       std::find(inside, home.path.end(), home.block) != home.path.end();
    const bool serves_both = std::ranges::all_of(home.readers, [&](const Path& reader) {
      return domain(section, reader.back()->steps[0]).covers(both);
    });
    if (home.is_resident || (expr.axes.has(axis) ? !stays || !serves_both : !expr.domain().covers(both)))
      return;
  }
  if (section.extent(axis) <= unit) return;
  block_ = around.back();
  narrowed_ = axis;
  unit_ = unit;
}

void Skipping::find_sweeps(const Context& context, Steps steps) {
  const kernel::Section& section = context.section;
  const AxisSet both = section[triangle_.mask].axes;
  for (const Step* step : steps) {
    const Block* const block = parent_of(context.homes.of.at(step).path);
    if (block == nullptr) continue;
    const Loop* finest = nullptr;
    AxisSet swept;
    for (const Loop& loop : block->loops) {
      if (!both.has(loop.axis)) continue;
      swept |= AxisSet::of(loop.axis);
      finest = &loop;
    }
    if (finest == nullptr || swept == both || block->loops[0].role == schedule::Role::Grid) continue;
    // Each step must either add up what the mask empties, or serve only the trip that it is in.
    const auto allows = [&](const Step* each) {
      const Home& home = context.homes.of.at(each);
      const auto inside = std::ranges::find(home.path, block);
      const kernel::Expr& expr = section[each->expr];
      if (inside == home.path.end()) return true;
      if (expr.over.has(finest->axis)) return expr.domain().covers(both);
      return expr.kind != kernel::ExprKind::Store &&
             std::find(inside, home.path.end(), home.block) != home.path.end();
    };
    if (std::ranges::all_of(steps, allows)) sweeps_[block] = finest;
  }
}

void Skipping::narrow(const Block& block, Cursor& cursor, const std::function<void()>& contents) const {
  if (&block != block_) return contents();
  narrow(narrowed_, unit_, cursor, contents);
}

void Skipping::narrow_sweep(const Block& block, Cursor& cursor, const std::function<void()>& whole) const {
  const auto sweep = sweeps_.find(&block);
  if (sweep == sweeps_.end()) return whole();
  const Loop& loop = *sweep->second;
  // The axis must be whole: a span that begins at zero has an alignment of zero.
  if (cursor.fits(loop.axis, loop.by) || cursor[loop.axis].alignment != 0) return whole();
  narrow(loop.axis, loop.by, cursor, whole);
}

Val Skipping::hides_nothing(const Block& block, const Cursor& cursor) const {
  if (!sweeps_.contains(&block)) return {};
  const Span& keys = cursor[triangle_.keys];
  return keys.begin + (keys.limit.varies() ? keys.length - 1 : cursor.builder().index(keys.limit - 1)) <=
         cursor[triangle_.queries].begin;
}

void Skipping::narrow(AxisId axis, std::int64_t unit, Cursor& cursor,
                      const std::function<void()>& body) const {
  const auto round_down = [&](Val at) { return convert(convert(at, DType::U64) / unit, DType::I64) * unit; };
  Span span = cursor[axis];
  if (axis == triangle_.keys) {
    const Span& queries = cursor[triangle_.queries];
    span.length = min(span.length, round_down(queries.begin + queries.length + (unit - 1)));
  } else {
    span.begin = round_down(min(cursor[triangle_.keys].begin, span.length - 1));
    span.length = span.length - span.begin;
  }
  span.unit = std::gcd(span.unit, unit);
  span.alignment = unit;
  cursor.with(axis, span, body);
}

}  // namespace frit::loop
