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
  if (!triangle || context.target.has_teams()) return;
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
  triangle_ = *triangle;
  narrowed_ = axis;
  unit_ = unit;
}

void Skipping::narrow(const Block& block, Cursor& cursor, const std::function<void()>& contents) const {
  if (&block != block_) return contents();
  const auto round_down = [&](Val at) {
    return convert(convert(at, DType::U64) / unit_, DType::I64) * unit_;
  };
  Span span = cursor[narrowed_];
  if (narrowed_ == triangle_.keys) {
    const Span& queries = cursor[triangle_.queries];
    span.length = min(span.length, round_down(queries.begin + queries.length + (unit_ - 1)));
  } else {
    span.begin = round_down(min(cursor[triangle_.keys].begin, span.length - 1));
    span.length = span.length - span.begin;
  }
  span.unit = std::gcd(span.unit, unit_);
  span.alignment = unit_;
  cursor.with(narrowed_, span, contents);
}

}  // namespace frit::loop
