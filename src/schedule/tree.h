#pragma once

// Walks over the tree of a schedule.

#include <algorithm>
#include <vector>

#include "schedule/homes.h"
#include "support/arith.h"

namespace frit::schedule {

/// The path to each leaf, in order.
[[nodiscard]] std::vector<Path> leaves_of(const Schedule& schedule);
[[nodiscard]] std::vector<std::vector<Block*>> leaves_of(Schedule& schedule);

/// A loop, and its `span`: the longest range of its axis that the enclosing loops leave to it.
struct SpannedLoop {
  const Loop* loop;
  const Block* block;
  Length span;

  [[nodiscard]] bool repeats() const { return span > loop->by; }
  /// How many of a register loop's trips each thread holds.
  [[nodiscard]] std::int64_t registers() const { return ceil_div(span, loop->by * loop->threads); }
};

/// The loops on the way to a leaf, outermost first.
template <typename AnyPath>
[[nodiscard]] std::vector<SpannedLoop> loops_of(const Section& section, const AnyPath& path) {
  Extents spans = unit_tile(section, {});
  std::vector<SpannedLoop> loops;
  for (const Block* block : path) {
    for (const Loop& loop : block->loops) {
      loops.push_back({&loop, block, spans[loop.axis]});
      spans[loop.axis] = smaller(spans[loop.axis], loop.by);
    }
  }
  return loops;
}

/// Where a nest's grid loops end, and where a leaf's register loops begin.
[[nodiscard]] auto end_of_grid(auto& nest) {
  return std::ranges::find_if(nest.loops, [](const Loop& loop) { return loop.role != Role::Grid; });
}
[[nodiscard]] auto first_in_registers(auto& leaf) {
  return std::ranges::find_if(leaf.loops, &Loop::is_in_registers);
}

/// The axes that the steps of a leaf loop over.
[[nodiscard]] inline AxisSet domain(const Section& section, const Block& leaf) {
  return domain(section, leaf.steps.at(0));
}

[[nodiscard]] inline bool holds(const Block& leaf, ExprId id) {
  return std::any_of(leaf.steps.begin(), leaf.steps.end(), [&](const Step& step) { return step.expr == id; });
}

/// "%5 (max over i1)" or "%9 (the store into b3)", for a message.
[[nodiscard]] std::string describe_value(const Section& section, ExprId id);

}  // namespace frit::schedule
