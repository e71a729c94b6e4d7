// A hint's variables belong to AKG's lowering, and a section's axes to frit's, so neither names the other.
// But both number the same points in row-major order: the results first, and the reduced axes last. Each loop
// of a hint covers a range of place values in that numbering, and so does each axis.

#include "schedule/hint/hint.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "frit/error.h"
#include "kernel/dependence.h"
#include "schedule/auto/auto_schedule.h"
#include "schedule/legality/legality.h"
#include "schedule/manual/edit.h"
#include "schedule/tree.h"
#include "support/format.h"

namespace frit::schedule {
namespace {

using kernel::axis_name;
using Mapping = HintLoop::Mapping;

/// A hint's loop along one axis of the section.
struct Wish {
  int position;
  AxisId axis;
  std::int64_t by;
  std::int64_t span;  ///< What the loops outside it leave of the axis.
  Mapping mapping;
  bool is_rounded = false;
  int threads = 1;
  std::string refusal{};  ///< Why it lacks the mapping that was asked for.

  [[nodiscard]] std::int64_t trips() const { return ceil_div(span, by); }
};

/// The stage with the most points.
const Expr& main_stage(const Section& section) {
  ExprId largest = section.stores()[0];
  for (ExprId id = 0; id < section.size(); ++id) {
    if (section[id].is_stage() &&
        section.volume(section[id].domain()) > section.volume(section[largest].domain()))
      largest = id;
  }
  return section[largest];
}

/// The axes of the main stage, the slowest first.
std::vector<AxisId> numbering(const Section& section) {
  const Expr& stage = main_stage(section);
  std::vector<AxisId> axes = order_axes(section);
  std::erase_if(axes, [&](AxisId axis) { return !stage.domain().has(axis); });
  const auto covers = [&](ExprId store) { return section[store].axes.covers(stage.axes); };
  const auto store = std::find_if(section.stores().begin(), section.stores().end(), covers);
  const auto rank = [&](AxisId axis) {
    if (!stage.axes.has(axis)) return std::int64_t{-1};
    return store == section.stores().end() ? 0 : std::abs(section.index(section[*store].index).stride(axis));
  };
  std::ranges::stable_sort(axes, std::greater(), rank);
  return axes;
}

Shape extents_for(const Hint& hint, const Section& section, const std::vector<Shape>& shapes) {
  const std::int64_t points = section.volume(main_stage(section).domain());
  const auto fits = [&](const Shape& shape) {
    std::int64_t left = points;
    for (const std::int64_t extent : shape) left = extent > 0 && left % extent == 0 ? left / extent : 0;
    return std::ssize(shape) == hint.rank && left == 1;
  };
  if (!hint.extents.empty()) {
    if (fits(hint.extents)) return hint.extents;
    throw ScheduleError(text("it is for a domain of {}, and this kernel has {} points",
                             frit::to_string(hint.extents), points));
  }
  std::vector<Shape> candidates = shapes;
  candidates.push_back({points});
  candidates.emplace_back();
  for (const AxisId axis : numbering(section)) candidates.back().push_back(section.extent(axis));
  const auto found = std::find_if(candidates.begin(), candidates.end(), fits);
  if (found != candidates.end()) return *found;
  throw ScheduleError(
      text("it has {} variables and no domain, and no result here has that many axes", hint.rank));
}

std::vector<Wish> wishes_for(const Hint& hint, const Shape& extents, const Section& section) {
  const Strides places = dense_strides(extents);
  const std::vector<AxisId> axes = numbering(section);
  Extents spans = unit_tile(section, {});
  std::vector<Wish> wishes;
  for (const HintLoop& loop : hint.loops) {
    const std::int64_t extent = extents[loop.variable];
    const std::int64_t low = places[loop.variable] * std::min(loop.unit, extent);
    const std::int64_t high =
        places[loop.variable] * (loop.period == 0 ? extent : std::min(loop.period, extent));
    std::int64_t top = section.volume(main_stage(section).domain());
    for (const AxisId axis : axes) {
      const std::int64_t place = top / section.extent(axis);
      if (std::max(low, place) < std::min(high, top)) {
        const std::int64_t step = std::max<std::int64_t>(1, low / place);
        wishes.push_back(
            {loop.position, axis, step, spans[axis], loop.mapping, low > place && low % place != 0});
        spans[axis] = std::min<std::int64_t>(spans[axis], step);
      }
      top = place;
    }
  }
  return wishes;
}

/// A hint may put a fine loop outside a coarser one of the same axis, which no schedule can. This splits
/// such axes in two, and returns the wishes that have more than one trip.
std::vector<Wish> untangle(const Hint& hint, const Shape& extents, Part& part) {
  while (true) {
    std::vector<Wish> wishes = wishes_for(hint, extents, *part.section);
    const auto coarser =
        std::find_if(wishes.begin(), wishes.end(), [](const Wish& w) { return w.by > w.span; });
    if (coarser == wishes.end()) {
      std::erase_if(wishes, [](const Wish& wish) { return wish.trips() == 1; });
      return wishes;
    }
    regroup(part, {.axis = coarser->axis, .length = coarser->by});
  }
}

/// Where the hint maps nothing, the outer loops become tasks, and the inner ones a team's threads.
void map_by_default(std::vector<Wish>& wishes, const Part& part) {
  constexpr std::int64_t kTaskPoints = 1024;
  const auto has = [&](Mapping mapping) { return std::ranges::count(wishes, mapping, &Wish::mapping) > 0; };
  const Expr& stage = main_stage(*part.section);
  std::int64_t points = part.section->volume(stage.domain());
  for (Wish& wish : has(Mapping::Block) ? std::span<Wish>() : wishes) {
    points /= wish.trips();
    if (wish.mapping != Mapping::None || !stage.axes.has(wish.axis) || points < kTaskPoints / 4) break;
    wish.mapping = Mapping::Block;
    if (points < 2 * kTaskPoints) break;
  }
  const int team = part.target.team_size;
  std::int64_t threads = has(Mapping::Thread) ? team : 1;
  for (auto wish = wishes.rbegin(); wish != wishes.rend() && threads < team; ++wish) {
    if (wish->mapping != Mapping::None) continue;
    wish->mapping = Mapping::Thread;
    threads *= wish->trips();
  }
}

/// Takes away the mappings that cannot be had, and shares a team's threads among the loops.
void fit_to_target(std::vector<Wish>& wishes, const Target& target) {
  const auto demote = [](Wish& wish, std::string why) {
    wish.mapping = Mapping::None;
    wish.refusal = std::move(why);
  };
  AxisSet within_task;
  for (Wish& wish : wishes) {
    if (wish.mapping == Mapping::Block && within_task.has(wish.axis))
      demote(wish, "blocks not applied: it lies inside another loop of that axis");
    if (wish.mapping != Mapping::Block) within_task |= AxisSet::of(wish.axis);
  }

  int free = target.team_size;
  AxisSet has_inner;
  for (auto wish = wishes.rbegin(); wish != wishes.rend(); ++wish) {
    const bool fills_vector = wish == wishes.rbegin() && wish->by == 1 && wish->span <= target.max_lanes &&
                              std::has_single_bit(static_cast<std::uint64_t>(wish->span));
    const auto deals = [&](const Wish& w) { return w.axis == wish->axis && w.mapping == Mapping::Thread; };
    // A thread takes adjacent elements as a vector, whether or not the hint says so.
    if (wish->mapping == Mapping::None && fills_vector && std::any_of(wish + 1, wishes.rend(), deals))
      wish->mapping = Mapping::Vector;
    if (wish->mapping == Mapping::Vector && !fills_vector)
      demote(*wish, text("vector not applied: that is for an innermost loop of 2, 4, ... {} trips",
                         target.max_lanes));
    if (wish->mapping == Mapping::Thread && target.has_teams()) {
      if (has_inner.has(wish->axis)) {
        demote(*wish, "threads not applied: they take the innermost loops of an axis, outside its vector");
      } else if (free == 1) {
        demote(*wish,
               text("threads not applied: a block has {}, and the loops inside have them", target.team_size));
      } else {
        wish->threads = static_cast<int>(std::min<std::int64_t>(free, ceil_power_of_two(wish->trips())));
        free /= wish->threads;
      }
    }
    if (wish->mapping == Mapping::None) has_inner |= AxisSet::of(wish->axis);
  }
}

/// The target's own heuristics, except in the nests over the main stage's axes.
class HintedHeuristics final : public Heuristics {
 public:
  HintedHeuristics(const Problem& problem, const std::vector<Wish>& wishes)
      : Heuristics(problem),
        wishes_(wishes),
        domain_(main_stage(section_).domain()),
        own_(problem.target.make_heuristics(problem)),
        task_(unit_tile(section_, {})) {
    for (const Wish& wish : wishes)
      task_[wish.axis] = wish.mapping == Mapping::Block ? Length(wish.by) : task_[wish.axis];
  }

  [[nodiscard]] bool hoists(ExprId /*id*/, int /*cost*/, AxisSet /*domain*/) const override { return false; }

  [[nodiscard]] Tiling tile(const std::vector<Step>& core) const override {
    return domain(section_, core[0]) == domain_ ? Tiling{task_, task_} : own_->tile(core);
  }

  [[nodiscard]] Extents task(const Nest& nest, AxisSet reduced) const override {
    return is_hinted(nest) ? task_ : own_->task(nest, reduced);
  }

  [[nodiscard]] int keeping_threshold(const Nest& /*writer*/, const Nest& /*reader*/,
                                      AxisSet /*domain*/) const override {
    return INT32_MAX;
  }

  [[nodiscard]] Block write_nest(const Nest& nest, const std::vector<bool>& ready) const override {
    if (!is_hinted(nest)) return own_->write_nest(nest, ready);
    Block block;
    for (const Wish& wish : wishes_) {
      if (wish.mapping == Mapping::Block && wish.by == task_[wish.axis])
        block.loops.push_back({wish.axis, wish.by, Role::Grid});
    }
    const bool is_cut = nest.tiling.task == task_;
    if (!is_cut) block.loops = grid_loops(problem_, nest);
    for (const Pass& pass : nest.passes) block.children.push_back(write_pass(pass, ready));
    return block;
  }

  [[nodiscard]] std::vector<Loop> spread(Walk& walk) const override { return own_->spread(walk); }

 private:
  [[nodiscard]] bool is_hinted(const Nest& nest) const {
    return std::ranges::count(nest.passes, domain_, &Pass::domain) > 0;
  }

  [[nodiscard]] Block write_pass(const Pass& pass, const std::vector<bool>& ready) const {
    const Target& target = problem_.target;
    Block leaf{.steps = pass.steps};
    std::vector<Loop> registers;
    for (const Wish& wish : wishes_) {
      if (!pass.domain.has(wish.axis) || wish.mapping == Mapping::Block) continue;
      const bool is_vector = wish.mapping == Mapping::Vector;
      if (!is_vector && (wish.mapping != Mapping::Thread || !target.has_teams())) {
        leaf.loops.push_back({wish.axis, wish.by, Role::Serial});
        continue;
      }
      // An axis may have only one register loop, so this one replaces any earlier and takes its threads.
      Loop held{wish.axis, is_vector ? wish.span : 1, is_vector ? Role::Vector : Role::Unrolled, false,
                wish.threads};
      if (const auto outer = std::ranges::find(registers, wish.axis, &Loop::axis); outer != registers.end()) {
        held.threads *= outer->threads;
        registers.erase(outer);
      }
      registers.push_back(held);
    }
    // The innermost loop gets vectors even if the hint is silent about them.
    if (target.has_vector_arithmetic && registers.empty() && !leaf.loops.empty() &&
        leaf.loops.back().by == 1) {
      Loop& last = leaf.loops.back();
      const std::int64_t span = loops_of(section_, std::vector{&leaf}).back().span;
      last.by =
          own_->lanes(body_of(section_, pass.steps, ready), std::min<std::int64_t>(span, task_[last.axis]));
      registers.push_back({last.axis, last.by, Role::Vector});
    }
    leaf.loops.insert(leaf.loops.end(), registers.begin(), registers.end());
    return leaf;
  }

  const std::vector<Wish>& wishes_;
  AxisSet domain_;
  std::unique_ptr<Heuristics> own_;
  Extents task_;
};

std::string describe(const Wish& wish, const Target& target) {
  std::string what = text("{} by {}", axis_name(wish.axis), wish.by);
  if (wish.is_rounded) what += ", the nearest that the axes allow";
  switch (wish.mapping) {
    case Mapping::Block:
      return text("{}, as {} {}", what, wish.trips(), target.has_teams() ? "blocks" : "tasks");
    case Mapping::Vector: return text("{}, as a vector of {}", axis_name(wish.axis), wish.span);
    case Mapping::Thread:
      if (!target.has_teams()) return text("{}, serial, since one thread of a CPU runs a task", what);
      return text("{}, its {} trips on {} threads{}", what, wish.trips(), wish.threads,
                  wish.threads == wish.trips()
                      ? ""
                      : text(" (a power of two, within a block's {})", target.team_size));
    case Mapping::None: break;
  }
  return text("{}, serial{}", what, wish.refusal.empty() ? "" : text(" ({})", wish.refusal));
}

}  // namespace

std::optional<Part> follow_hint(const Hint& hint, const Section& section, const std::vector<Shape>& shapes,
                                const Target& target, std::vector<std::string>& notes) {
  if (hint.source.empty()) return std::nullopt;
  try {
    if (kernel::sequence_of(section) != kernel::kNoIndex)
      throw ScheduleError("the kernel scans or scatters, which fixes the order of its loops");
    if (target.computes_tiles)
      throw ScheduleError(
          text("it maps loops to lanes and threads, and {} works on whole tiles", target.device));
    Part part = make_part(section, target);
    std::vector<Wish> wishes = untangle(hint, extents_for(hint, section, shapes), part);
    if (wishes.empty()) throw ScheduleError("none of its loops has more than one trip here");
    map_by_default(wishes, part);
    fit_to_target(wishes, target);
    Problem problem = pose_problem(*part.section, target);
    problem.stitches_contractions = false;
    part.schedule = write_schedule(problem, HintedHeuristics(problem, wishes));
    settle(part);
    check_legal(*part.section, part.schedule, target);

    for (const HintLoop& loop : hint.loops) {
      std::vector<Wish> own = wishes;
      std::erase_if(own, [&](const Wish& wish) { return wish.position != loop.position; });
      notes.push_back(text("hint: loop {} of '{}' applied: {}", loop.position, hint.source,
                           own.empty()
                               ? "it has one trip, and needs no loop"
                               : join(own, "; ", [&](const Wish& wish) { return describe(wish, target); })));
    }
    return part;
  } catch (const ScheduleError& error) {
    notes.push_back(text("hint: '{}' not applied: {}", hint.source, error.what()));
    return std::nullopt;
  }
}

}  // namespace frit::schedule
