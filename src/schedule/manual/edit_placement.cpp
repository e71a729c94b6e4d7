#include <algorithm>
#include <utility>

#include "frit/error.h"
#include "schedule/manual/edit.h"
#include "schedule/tree.h"
#include "support/format.h"

namespace frit::schedule {
namespace {

/// Moves all of a nest's loops but the grid, and what they hold, into a block of their own.
void push_down(Block& nest) {
  Block inner = std::exchange(nest, {});
  nest.loops.assign(inner.loops.begin(), end_of_grid(inner));
  inner.loops.erase(inner.loops.begin(), end_of_grid(inner));
  nest.children.push_back(std::move(inner));
}

/// The paths of the leaves that compute `value`, in the first nest that has any.
std::vector<std::vector<Block*>> first_users(Part& part, ExprId value) {
  const Homes homes = find_homes(*part.section, part.schedule);
  std::vector<std::vector<Block*>> users;
  for (const std::vector<Block*>& path : leaves_of(part.schedule)) {
    const std::vector<ExprId>& body = homes.bodies.at(path.back());
    if (std::binary_search(body.begin(), body.end(), value) && (users.empty() || users[0][0] == path[0]))
      users.push_back(path);
  }
  if (users.empty()) throw ScheduleError(text("no pass computes %{}", value));
  return users;
}

}  // namespace

std::vector<Block*> find_leaf(Part& part, ExprId value) {
  for (const std::vector<Block*>& path : leaves_of(part.schedule)) {
    if (holds(*path.back(), value)) return path;
  }
  throw ScheduleError(text("%{} has no step: it is computed where it is used", value));
}

void fuse_passes(Part& part, ExprId first, ExprId second) {
  Block& to = *find_leaf(part, first).back();
  Block& from = *find_leaf(part, second).back();
  if (&to == &from) return;
  if (domain(*part.section, to) != domain(*part.section, from))
    throw ScheduleError(text("the passes of %{} and %{} loop over different axes", first, second));
  for (Step& step : std::exchange(from.steps, {})) {
    if (!holds(to, step.expr)) to.steps.push_back(std::move(step));
  }
  std::ranges::sort(to.steps, {}, &Step::expr);
}

void keep(Part& part, ExprId value, bool whole) {
  recompute(part, value);
  std::vector<std::vector<Block*>> users = first_users(part, value);
  std::vector<Block>& nests = part.schedule.nests;
  if (whole) {
    nests.insert(nests.begin() + (users[0][0] - nests.data()),
                 write_lone_nest(part, {.expr = value, .outlives_nest = true}));
    return;
  }
  if (users[0].size() == 1) {
    push_down(*users[0][0]);
    users = first_users(part, value);
  }
  const std::vector<Block*>& path = users[0];
  const auto own =
      std::mismatch(path.begin(), path.end() - 1, users.back().begin(), users.back().end()).first;
  // The new leaf copies its first user's loops over the value's axes.
  Block leaf{.steps = {{value}}};
  for (auto block = own; block != path.end(); ++block) {
    for (const Loop& loop : (*block)->loops) {
      if ((*part.section)[value].axes.has(loop.axis)) leaf.loops.push_back(loop);
    }
  }
  std::vector<Block>& siblings = (*(own - 1))->children;
  siblings.insert(siblings.begin() + (*own - siblings.data()), std::move(leaf));
}

void recompute(Part& part, ExprId value) {
  if ((*part.section)[value].is_stage())
    throw ScheduleError(text("{} is a stage, which always has a step", describe_value(*part.section, value)));
  for (const std::vector<Block*>& path : leaves_of(part.schedule))
    std::erase_if(path.back()->steps, [&](const Step& step) { return step.expr == value; });
  settle(part);
}

void separate(Part& part, ExprId stage) {
  std::vector<Block>& nests = part.schedule.nests;
  const auto at = nests.begin() + (find_leaf(part, stage)[0] - nests.data());
  const auto first = nests.insert(at, Block(*at));
  // Of the two copies, the first keeps the steps before `stage`, and the second keeps the rest.
  for (const bool keeps_rest : {false, true}) {
    bool is_reached = false;
    for (const std::vector<Block*>& path : leaves_of(part.schedule)) {
      if (path[0] != &first[keeps_rest ? 1 : 0]) continue;
      for (Step& step : std::exchange(path.back()->steps, {})) {
        is_reached = is_reached || step.expr == stage;
        if (is_reached == keeps_rest) path.back()->steps.push_back(std::move(step));
      }
    }
  }
}

}  // namespace frit::schedule
