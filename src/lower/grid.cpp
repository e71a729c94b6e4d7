#include "lower/grid.h"

#include <algorithm>
#include <cmath>

#include "support/arith.h"

namespace frit::loop {

Length count_tasks(const kernel::Section& section, std::span<const schedule::Loop> grid) {
  Length tasks = 1;
  for (const schedule::Loop& loop : grid) tasks *= ceil_div(section.extent(loop.axis), loop.by);
  return tasks;
}

std::map<const schedule::Step*, Val> enter_task(Cursor& cursor, Context& context,
                                                std::span<const schedule::Loop> grid, Steps steps, Val task) {
  const kernel::Section& section = context.section;
  const auto number = [&](const schedule::Loop& loop, Length value) {
    return context.numbers.make(value, context.numbers.varying_axes().has(loop.axis));
  };
  std::vector<Val> counts(grid.size());
  std::vector<Val> chosen(grid.size());
  Val rest = convert(task, count_tasks(section, grid) <= UINT32_MAX ? DType::U32 : DType::U64);
  for (std::size_t i = grid.size(); i-- > 0;) {
    counts[i] = number(grid[i], count_tasks(section, grid.subspan(i, 1))).in(cursor.builder());
    const Val count = convert(counts[i], rest.dtype());
    chosen[i] = convert(i == 0 ? rest : rest % count, DType::I64);
    rest = rest / count;
  }

  std::map<const schedule::Step*, Val> copies;
  for (std::size_t i = 0; i < grid.size(); ++i) {
    const schedule::Loop& loop = grid[i];
    const auto reduces = [&](const schedule::Step* step) {
      return reduced_axes(section, *step).has(loop.axis);
    };
    const bool is_literal = context.target.fixes_task_size && std::ranges::none_of(steps, reduces);
    cursor.enter_piece(loop.axis, chosen[i],
                       is_literal ? context.numbers.make(loop.by, false) : number(loop, loop.by));
    for (const schedule::Step* step : steps) {
      if (!reduces(step)) continue;
      Val& copy = copies[step];
      copy = copy ? copy * counts[i] + chosen[i] : chosen[i];
    }
  }
  return copies;
}

Length estimate_cycles(const Context& context, Steps steps) {
  const kernel::Section& section = context.section;
  constexpr double kCostPerCycle = 2;
  constexpr double kBytesPerCycle = 32;
  // Where a volume varies, it is counted in parts of a cycle.
  constexpr std::int64_t kParts = 64;
  double cycles = 0;
  Length parts = 0;
  for (const schedule::Step* step : steps) {
    const schedule::Block& leaf = *context.homes.of.at(step).path.back();
    if (step != leaf.steps.data()) continue;
    const bool is_vector = !leaf.loops.empty() && leaf.loops.back().role == schedule::Role::Vector;
    const double lanes = is_vector ? static_cast<double>(leaf.loops.back().by) : 1;
    double per_point = 0;
    for (const kernel::ExprId id : context.homes.bodies.at(&leaf)) {
      per_point += kernel::cost(section, id) / (lanes * kCostPerCycle);
      if (section[id].is_access()) per_point += size_of(section[id].dtype) / kBytesPerCycle;
    }
    const Length points = section.volume(domain(section, *step));
    if (points.varies()) {
      parts += points * std::llround(per_point * kParts);
    } else {
      cycles += per_point * static_cast<double>(points.sample());
    }
  }
  return parts / kParts + static_cast<std::int64_t>(std::min(cycles, 1e15));
}

}  // namespace frit::loop
