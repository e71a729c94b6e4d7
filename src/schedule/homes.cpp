#include "schedule/homes.h"

#include <algorithm>
#include <functional>

#include "kernel/dependence.h"
#include "support/arith.h"

namespace frit::schedule {
namespace {

/// The loops over `axes` that lie inside `outer` on the way to a leaf.
std::vector<Loop> loops_below(const Block* outer, const Path& path, AxisSet axes) {
  std::vector<Loop> loops;
  for (auto block = std::find(path.begin(), path.end(), outer) + 1; block != path.end(); ++block) {
    std::copy_if((*block)->loops.begin(), (*block)->loops.end(), std::back_inserter(loops),
                 [&](const Loop& loop) { return axes.has(loop.axis); });
  }
  return loops;
}

bool is_resident(const Home& home, AxisSet axes) {
  if (home.block == nullptr) return false;
  const std::vector<Loop> loops = loops_below(home.block, home.path, axes);
  const auto agrees = [&](const Path& reader) { return loops_below(home.block, reader, axes) == loops; };
  return std::all_of(loops.begin(), loops.end(), std::mem_fn(&Loop::is_in_registers)) &&
         std::all_of(home.readers.begin(), home.readers.end(), agrees);
}

class Finder {
 public:
  explicit Finder(const Section& section) : section_(section) {}

  Homes run(const Schedule& schedule) {
    for (const Block& nest : schedule.nests) {
      visit(nest);
      std::erase_if(visible_, [&](const auto& entry) {
        return !entry.second->outlives_nest && section_[entry.first].kind != ExprKind::Reduce;
      });
    }
    for (auto& [step, home] : homes_.of) home.is_resident = is_resident(home, section_[step->expr].axes);
    return std::move(homes_);
  }

 private:
  void visit(const Block& block) {
    path_.push_back(&block);
    for (const Block& child : block.children) visit(child);
    if (!block.steps.empty()) visit_leaf(block);
    path_.pop_back();
  }

  void visit_leaf(const Block& leaf) {
    std::vector<bool> computed(section_.size());
    for (const Step& step : leaf.steps) {
      const auto earlier = visible_.find(step.expr);
      if (earlier == visible_.end()) continue;
      if (step.combines) note_read(homes_.of.at(earlier->second));
      visible_.erase(earlier);
    }
    for (const Step& step : leaf.steps) {
      computed[step.expr] = true;
      homes_.of.emplace(&step, describe(step));
      if (step.combines) continue;
      kernel::walk_operands(section_, step.expr, [&](ExprId id) {
        if (computed[id]) return false;
        const auto source = visible_.find(id);
        if (source != visible_.end()) note_read(homes_.of.at(source->second));
        computed[id] = source == visible_.end();
        return source == visible_.end();
      });
    }
    for (const Step& step : leaf.steps) visible_[step.expr] = &step;
    for (ExprId id = 0; id < section_.size(); ++id) {
      if (computed[id]) homes_.bodies[&leaf].push_back(id);
    }
  }

  [[nodiscard]] Home describe(const Step& step) const {
    const Expr& expr = section_[step.expr];
    Home home{.step = &step, .path = path_};
    for (const Block* block : path_) {
      for (const Loop& loop : block->loops) {
        if (loop.role == Role::Grid && reduced_axes(section_, step).has(loop.axis)) {
          home.pieces *= ceil_div(section_.extent(loop.axis), loop.by);
        }
        if (!expr.axes.has(loop.axis)) continue;
        std::erase(home.axes, loop.axis);
        home.axes.push_back(loop.axis);
        if (loop.role == Role::Vector) home.lanes = static_cast<int>(loop.by);
      }
    }
    if (!step.layout.empty()) home.axes = step.layout;
    home.is_read = home.pieces > 1;
    return home;
  }

  /// Moves the home out to the innermost block around both its step and the present leaf.
  void note_read(Home& home) const {
    home.readers.push_back(path_);
    const auto last =
        home.is_read ? std::find(home.path.begin(), home.path.end(), home.block) : home.path.end() - 1;
    if (last == home.path.end()) return;  // Already in the workspace.
    const auto shared_end = std::mismatch(home.path.begin(), last + 1, path_.begin(), path_.end()).first;
    home.block = shared_end == home.path.begin() ? nullptr : *(shared_end - 1);
    home.is_read = true;
  }

  const Section& section_;
  Homes homes_;
  Path path_;
  std::map<ExprId, const Step*> visible_;
};

}  // namespace

Homes find_homes(const Section& section, const Schedule& schedule) { return Finder(section).run(schedule); }

}  // namespace frit::schedule
