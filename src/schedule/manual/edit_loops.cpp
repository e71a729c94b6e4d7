#include <algorithm>
#include <set>

#include "frit/error.h"
#include "schedule/auto/auto_schedule.h"
#include "schedule/manual/edit.h"
#include "schedule/tree.h"
#include "support/format.h"

namespace frit::schedule {
namespace {

using kernel::axis_name;
using Paths = std::vector<std::vector<Block*>>;

/// The paths to the leaves that an edit along `axis` applies to.
Paths select(Part& part, AxisId axis, ExprId stage) {
  Paths paths = stage == kernel::kNoExpr ? leaves_of(part.schedule) : Paths{find_leaf(part, stage)};
  std::erase_if(paths, [&](const auto& path) { return !domain(*part.section, *path.back()).has(axis); });
  if (!paths.empty()) return paths;
  if (stage == kernel::kNoExpr) throw ScheduleError(text("no pass loops over {}", axis_name(axis)));
  throw ScheduleError(text("the pass of %{} does not loop over {}", stage, axis_name(axis)));
}

bool matches(const Loop& loop, LoopName name) {
  return loop.axis == name.axis && !loop.is_in_registers() && (name.by == 0 || loop.by == name.by);
}

/// The leaf's loop in registers over `axis`. A new one is unrolled, and covers one element.
Loop& register_loop(Block& leaf, AxisId axis) {
  const auto first = first_in_registers(leaf);
  const auto found = std::ranges::find(first, leaf.loops.end(), axis, &Loop::axis);
  return found != leaf.loops.end() ? *found : *leaf.loops.insert(first, {axis, 1, Role::Unrolled});
}

/// Makes the leaf's innermost serial loop over `axis` go by `length`, and drops those that then do nothing.
void hold(const Section& section, Block& leaf, AxisId axis, std::int64_t length) {
  const auto is_serial = [&](const Loop& loop) { return loop.axis == axis && loop.role == Role::Serial; };
  const auto last = std::find_if(leaf.loops.rbegin(), leaf.loops.rend(), is_serial);
  if (last == leaf.loops.rend()) {
    // Outside the loops over reduced axes, so that sums stay in registers.
    const AxisSet over = section[leaf.steps[0].expr].over;
    const auto inner = [&](const Loop& loop) {
      return loop.is_in_registers() || (loop.role == Role::Serial && over.has(loop.axis) && !over.has(axis));
    };
    leaf.loops.insert(std::find_if(leaf.loops.begin(), leaf.loops.end(), inner),
                      {axis, length, Role::Serial});
    return;
  }
  last->by = length;
  const auto end = std::prev(last.base());
  leaf.loops.erase(std::remove_if(leaf.loops.begin(), end,
                                  [&](const Loop& loop) { return is_serial(loop) && loop.by <= length; }),
                   end);
}

/// Sorts the named loops of one role among the places that they have. Returns whether there were several.
bool reorder_within(Block& block, Role role, const std::vector<LoopName>& order) {
  std::vector<std::pair<std::ptrdiff_t, Loop>> ranked;
  std::vector<Loop*> places;
  for (Loop& loop : block.loops) {
    const auto name = std::find_if(order.begin(), order.end(), [&](LoopName n) { return matches(loop, n); });
    if (loop.role != role || name == order.end()) continue;
    ranked.emplace_back(name - order.begin(), loop);
    places.push_back(&loop);
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });
  for (std::size_t i = 0; i < places.size(); ++i) *places[i] = ranked[i].second;
  for (auto outer = block.loops.begin(); outer != block.loops.end(); ++outer) {
    for (auto inner = outer + 1; inner != block.loops.end() && outer->role == role; ++inner) {
      const auto is_moved = [&](auto loop) { return std::count(places.begin(), places.end(), &*loop) != 0; };
      if (inner->role == role && inner->axis == outer->axis && inner->by > outer->by &&
          (is_moved(inner) || is_moved(outer)))
        throw ScheduleError(text("'{}' works within a piece of '{}', so it cannot go outside it",
                                 to_string(*outer), to_string(*inner)));
    }
  }
  return !ranked.empty() && ranked.front().first != ranked.back().first;
}

std::vector<Loop>::iterator find_grid(Block& nest, AxisId axis) {
  return std::ranges::find(nest.loops.begin(), end_of_grid(nest), axis, &Loop::axis);
}

/// Hands the serial loops of a block with one child down to it, where they can change places with its own.
void gather_serial_loops(Block& block) {
  if (block.children.size() == 1) {
    std::vector<Loop>& inner = block.children[0].loops;
    inner.insert(inner.begin(), end_of_grid(block), block.loops.end());
    block.loops.erase(end_of_grid(block), block.loops.end());
  }
  for (Block& child : block.children) gather_serial_loops(child);
}

void fuse_axes(Part& part, AxisId outer, AxisId inner) {
  if (to_string(*part.section, part.schedule) !=
      to_string(*part.section, auto_schedule(*part.section, part.target)))
    throw ScheduleError(
        "fusing axes starts again from the automatic schedule, so it must come before other edits");
  regroup(part, {.axis = outer, .inner = inner});
  part.schedule = auto_schedule(*part.section, part.target);
}

}  // namespace

void split(Part& part, AxisId axis, std::int64_t length, ExprId stage) {
  for (const std::vector<Block*>& path : select(part, axis, stage)) {
    for (Block* block : path) {
      const auto finer = std::find_if(block->loops.begin(), block->loops.end(), [&](const Loop& loop) {
        return loop.axis == axis && (loop.by <= length || loop.is_in_registers());
      });
      if (finer == block->loops.end()) continue;
      if (finer->role == Role::Grid)
        throw ScheduleError(
            text("'{}' leaves a task no more than that; change it with parallel", to_string(*finer)));
      if (finer->is_in_registers() || finer->by < length)
        block->loops.insert(std::min(finer, first_in_registers(*block)), {axis, length, Role::Serial});
      break;
    }
  }
}

void fuse_loops(Part& part, LoopName outer, LoopName inner) {
  if (outer.axis != inner.axis) return fuse_axes(part, outer.axis, inner.axis);
  for (Block& nest : part.schedule.nests) gather_serial_loops(nest);
  bool is_found = false;
  for (const std::vector<Block*>& path : select(part, outer.axis, kernel::kNoExpr)) {
    for (Block* block : path) {
      const auto pair = std::adjacent_find(
          block->loops.begin(), block->loops.end(),
          [&](const Loop& a, const Loop& b) { return matches(a, outer) && matches(b, inner); });
      if (pair == block->loops.end()) continue;
      pair->by = std::next(pair)->by;
      block->loops.erase(std::next(pair));
      is_found = true;
    }
  }
  if (!is_found) throw ScheduleError("no block has the first of those loops directly around the second");
}

void reorder(Part& part, const std::vector<LoopName>& order, ExprId stage) {
  for (Block& nest : part.schedule.nests) gather_serial_loops(nest);
  std::set<Block*> blocks;
  for (const LoopName name : order) {
    bool exists = false;
    for (const std::vector<Block*>& path : select(part, name.axis, stage)) {
      blocks.insert(path.begin(), path.end());
      for (const SpannedLoop& spanned : loops_of(*part.section, path))
        exists = exists || matches(*spanned.loop, name);
    }
    if (!exists) throw ScheduleError(text("{} has no such grid or serial loop", axis_name(name.axis)));
  }
  bool are_together = false;
  for (Block* block : blocks) {
    for (const Role role : {Role::Grid, Role::Serial})
      are_together = reorder_within(*block, role, order) || are_together;
  }
  if (!are_together) throw ScheduleError("no block has two of those as grid loops, or as serial loops");
}

void parallelise(Part& part, AxisId axis, std::int64_t length, ExprId stage) {
  for (const std::vector<Block*>& path : select(part, axis, stage)) {
    Block& nest = *path[0];
    const auto present = find_grid(nest, axis);
    if (present == end_of_grid(nest)) {
      nest.loops.insert(present, {axis, length, Role::Grid});
    } else {
      present->by = length;
    }
  }
}

void serialise(Part& part, AxisId axis, ExprId stage) {
  for (const std::vector<Block*>& path : select(part, axis, stage)) {
    Block& nest = *path[0];
    const auto present = find_grid(nest, axis);
    const auto end = end_of_grid(nest);
    if (present == end) continue;
    present->role = Role::Serial;
    std::rotate(present, present + 1, end);
  }
}

void deal_to_threads(Part& part, AxisId axis, int count, ExprId stage) {
  if (!part.target.has_teams())
    throw ScheduleError("only a GPU has threads within a task; on a CPU use parallel");
  for (const std::vector<Block*>& path : select(part, axis, stage)) {
    Loop& loop = register_loop(*path.back(), axis);
    loop.threads = count;
    hold(*part.section, *path.back(), axis, loop.by * count);
  }
}

void vectorise(Part& part, AxisId axis, int lanes, ExprId stage) {
  for (const std::vector<Block*>& path : select(part, axis, stage)) {
    Block& leaf = *path.back();
    if (!leaf.loops.empty() && leaf.loops.back().role == Role::Vector && leaf.loops.back().axis != axis) {
      Loop& old = leaf.loops.back();
      old.role = Role::Unrolled;
      old.by = 1;
      hold(*part.section, leaf, old.axis, old.threads);
    }
    Loop& loop = register_loop(leaf, axis);
    const Loop vector{axis, lanes, lanes == 1 ? Role::Unrolled : Role::Vector, false, loop.threads};
    leaf.loops.erase(leaf.loops.begin() + (&loop - leaf.loops.data()));
    leaf.loops.push_back(vector);
    hold(*part.section, leaf, axis, std::int64_t{lanes} * vector.threads);
  }
}

void unroll(Part& part, AxisId axis, int count, ExprId stage) {
  for (const std::vector<Block*>& path : select(part, axis, stage)) {
    const Loop& loop = register_loop(*path.back(), axis);
    hold(*part.section, *path.back(), axis, loop.by * loop.threads * count);
  }
}

}  // namespace frit::schedule
