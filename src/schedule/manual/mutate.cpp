#include "schedule/manual/mutate.h"

#include <algorithm>

#include "schedule/manual/edit.h"
#include "schedule/tree.h"

namespace frit::schedule {
namespace {

class Mutator {
 public:
  Mutator(Part& part, std::mt19937& random) : part_(part), section_(*part.section), random_(random) {
    for (ExprId id = 0; id < section_.size(); ++id) {
      if (depends_on_order(section_[id])) fixed_ |= section_[id].over;
    }
    const std::vector<std::vector<Block*>> leaves = leaves_of(part.schedule);
    path_ = leaves[below(leaves.size())];
  }

  void run() {
    switch (below(10)) {
      case 0: return toggle_streaming();
      case 1: return change_prefetches();
      case 2: return drop_kept_value();
      case 3: return swap_loops();
      case 4: return change_vectors();
      default: return resize_loop();
    }
  }

 private:
  std::size_t below(std::size_t end) { return random_() % end; }
  Block& leaf() { return *path_.back(); }

  /// One of the loops on the path that may change, or null.
  Loop* pick(bool in_registers) {
    std::vector<Loop*> loops;
    for (Block* block : path_) {
      for (Loop& loop : block->loops) {
        if (loop.is_in_registers() == in_registers && !fixed_.has(loop.axis)) loops.push_back(&loop);
      }
    }
    return loops.empty() ? nullptr : loops[below(loops.size())];
  }

  void resize_loop() {
    Loop* const loop = pick(false);
    if (loop == nullptr) return;
    std::int64_t unit = 1;
    for (const Loop& inner : leaf().loops)
      unit = inner.is_in_registers() && inner.axis == loop->axis ? inner.by * inner.threads : Length(unit);
    const std::int64_t units = ceil_div(loop->by, unit);
    const std::array options{2 * units, units / 2, 4 * units, units / 4, units + 1, units - 1};
    const std::int64_t chosen = options[below(units <= 12 ? options.size() : 4)];
    if (chosen < 1 || (chosen > units && loop->by >= section_.extent(loop->axis))) return;
    if (units == 1 && unit == 1 && loop->role == Role::Serial && chosen <= 4)
      return unroll(part_, loop->axis, static_cast<int>(chosen), leaf().steps[0].expr);
    loop->by = chosen * unit;
  }

  void swap_loops() {
    std::vector<Loop>& loops = path_[below(path_.size())]->loops;
    if (loops.size() < 2) return;
    const auto outer = loops.begin() + static_cast<std::ptrdiff_t>(below(loops.size() - 1));
    const auto inner = outer + 1;
    if (outer->role == inner->role && outer->axis != inner->axis && !fixed_.has(outer->axis) &&
        !fixed_.has(inner->axis))
      std::iter_swap(outer, inner);
  }

  void change_vectors() {
    Loop* const loop = pick(true);
    Loop* const other = pick(true);
    if (loop == nullptr) return;
    if (loop != other && loop->threads > 1) {
      loop->threads /= 2;
      other->threads *= 2;
    } else if (loop->role == Role::Vector) {
      loop->by = below(2) == 0 && loop->by > 2 ? loop->by / 2 : 2 * loop->by;
    }
  }

  void toggle_streaming() {
    const bool streams = !leaf().steps.back().streams;
    for (Step& step : leaf().steps) step.streams = streams && section_[step.expr].kind == ExprKind::Store;
  }

  void change_prefetches() {
    const std::size_t choice = below(3);
    if (choice == 0) leaf().prefetches.clear();
    for (Prefetch& wanted : leaf().prefetches)
      wanted.distance = choice == 1 ? wanted.distance / 2 : 2 * wanted.distance;
  }

  void drop_kept_value() {
    const ExprId value = leaf().steps[below(leaf().steps.size())].expr;
    if (!section_[value].is_stage()) recompute(part_, value);
  }

  Part& part_;
  const Section& section_;
  std::mt19937& random_;
  AxisSet fixed_;
  std::vector<Block*> path_;
};

}  // namespace

void mutate(Part& part, std::mt19937& random) {
  Mutator(part, random).run();
  settle(part);
}

}  // namespace frit::schedule
