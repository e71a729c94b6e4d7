#include "lower/scatter_nest.h"

#include <algorithm>

#include "kernel/dependence.h"

namespace frit::loop {

ScatterNest::ScatterNest(Context& shared)
    : context(shared), builder(shared.target), cursor(builder, shared.section, shared.numbers) {
  sources.buffers = shared.buffers;
  sources.overwritten = kernel::buffers_overwritten(shared.section);
}

void ScatterNest::finish(Length tasks, Length points) {
  Lowered& lowered = context.lowered;
  lowered.functions.push_back(builder.finish());
  lowered.grids.push_back({tasks, points});
  lowered.scratch_bytes = larger(lowered.scratch_bytes, scratch.peak);
  lowered.workspace_bytes = context.workspace.peak;
}

Updates::Updates(ScatterNest& nest, const schedule::Scatter& scatter, const Tile& tile,
                 std::vector<Val> numbers)
    : nest_(nest),
      place_(scatter.place),
      axes_(scatter.turns.begin(), scatter.turns.end()),
      numbers_(std::move(numbers)) {
  const kernel::Section& section = nest.context.section;
  const kernel::Index& sequence = section.index(kernel::sequence_of(section));
  std::ranges::sort(axes_, {}, [&](AxisId axis) { return sequence.stride(axis); });
  for (const AxisId axis : scatter.updates - scatter.turns)
    axes_.insert(axes_.begin() + std::popcount(scatter.turns.bits()), axis);
  while (evaluators_.size() < numbers_.size()) evaluators_.emplace_back(section, nest.sources, tile, false);
}

void Updates::set_places(std::span<const Val> places) {
  has_places_ = true;
  for (std::size_t i = 0; i < places.size() && place_ != kernel::kNoExpr; ++i)
    evaluators_[i].define(place_, 0, places[i]);
}

std::vector<Val> Updates::values(ExprId root) {
  std::vector<ExprId> body{root};
  kernel::walk_operands(nest_.context.section, root, [&](ExprId id) {
    body.push_back(id);
    return id != place_ || !has_places_;
  });
  std::vector<Val> found(numbers_.size());
  for (auto id = body.rbegin(); id != body.rend(); ++id) {
    for (std::size_t i = 0; i < found.size(); ++i)
      visit(i, [&](Evaluator& evaluator) { found[i] = evaluator.value(*id, 0); });
  }
  return found;
}

void Updates::visit(std::size_t update, const std::function<void(Evaluator&)>& use) {
  const std::function<void(std::size_t, Val)> enter = [&](std::size_t depth, Val rest) {
    if (depth == axes_.size()) return use(evaluators_[update]);
    const AxisId axis = axes_[depth];
    const Val extent = convert(nest_.context.numbers.extent(axis).in(nest_.builder), DType::U32);
    const Val begin = convert(depth + 1 == axes_.size() ? rest : rest % extent, DType::I64);
    nest_.cursor.with(axis, {begin, nest_.builder.index(1), 1, 1, 1},
                      [&] { enter(depth + 1, rest / extent); });
  };
  enter(0, numbers_[update]);
}

}  // namespace frit::loop
