#pragma once

// Random legal schedules: whatever the checker lets through of a user's edits, the tuner's, and a file's.

#include "frit/schedule.h"
#include "random_graph.h"
#include "schedule/legality/legality.h"
#include "schedule/manual/mutate.h"
#include "schedule/tree.h"

namespace frit::test {

/// What only an edit of the JSON can do.
inline void scramble(schedule::Part& part, Dice& dice) {
  const auto leaves = leaves_of(part.schedule);
  const std::vector<schedule::Block*>& path = leaves[dice.below(std::ssize(leaves))];
  schedule::Block& block = *path[dice.below(std::ssize(path))];
  schedule::Step& step = path.back()->steps[dice.below(std::ssize(path.back()->steps))];
  const kernel::AxisSet axes = (*part.section)[step.expr].axes;
  const auto any_place = [&] { return block.loops.begin() + dice.below(std::ssize(block.loops)); };
  switch (dice.below(block.loops.empty() ? 7 : 12)) {
    case 0: step.panel = 1 << dice.below(7); break;
    case 1: step.padding = dice.below(9); break;
    case 2: step.is_transposed = !step.is_transposed; break;
    case 3: step.outlives_nest = !step.outlives_nest; break;
    case 4:
      step.layout.assign(axes.begin(), axes.end());
      if (dice.below(2) == 0) std::reverse(step.layout.begin(), step.layout.end());
      break;
    case 5: std::reverse(block.children.begin(), block.children.end()); break;
    case 6:
      path.back()->prefetches.push_back({static_cast<int>(dice.below(part.section->size())), 64});
      break;
    case 7: any_place()->by = 1 + dice.below(70); break;
    case 8: any_place()->continues_sum = true; break;
    case 9: std::iter_swap(any_place(), any_place()); break;
    case 10: block.loops.erase(any_place()); break;
    default:
      block.loops.insert(any_place(), {static_cast<int>(dice.below(part.section->num_axes())),
                                       1 + dice.below(40), schedule::Role::Serial});
  }
}

inline Schedule edit_once(const Schedule& schedule, Dice& dice) {
  schedule::Part part = *schedule.parts()[0];
  const auto axis = [&] {
    return kernel::axis_name(static_cast<int>(dice.below(std::max(1, part.section->num_axes()))));
  };
  const auto value = [&] { return "%" + std::to_string(dice.below(part.section->size())); };
  const auto named = [&] {
    const auto leaves = leaves_of(part.schedule);
    return "%" + std::to_string(leaves[dice.below(std::ssize(leaves))].back()->steps.back().expr);
  };
  const std::string stage = dice.below(2) == 0 ? named() : "";
  const std::int64_t length = dice.below(2) == 0 ? 1 + dice.below(40) : 1 << dice.below(9);
  std::mt19937 random(dice.below(1 << 30));
  switch (dice.below(16)) {
    case 0: return schedule.split(axis(), length, stage);
    case 1: return schedule.fuse(axis(), axis());
    case 2: return schedule.fuse(named(), named());
    case 3: return schedule.reorder({axis(), axis()}, stage);
    case 4: return schedule.parallel(axis(), length, stage);
    case 5: return schedule.serial(axis(), stage);
    case 6: return schedule.threads(axis(), 1 << dice.below(7), stage);
    case 7: return schedule.vectorize(axis(), 1 << dice.below(6), stage);
    case 8: return schedule.unroll(axis(), static_cast<int>(1 + dice.below(4)), stage);
    case 9: return schedule.keep(value(), dice.below(3) == 0);
    case 10: return schedule.recompute(named());
    case 11: return schedule.separate(named());
    case 12: mutate(part, random); break;
    default: scramble(part, dice);
  }
  return Schedule(std::move(part));
}

inline Schedule edit_at_random(Schedule schedule, Dice& dice) {
  for (auto tries = 4 + dice.below(16); tries > 0; --tries) {
    try {
      const Schedule edited = edit_once(schedule, dice);
      const schedule::Part& part = *edited.parts()[0];
      check_legal(*part.section, part.schedule, part.target);
      schedule = edited;
    } catch (const ScheduleError&) {
      continue;
    }
  }
  return schedule;
}

}  // namespace frit::test
