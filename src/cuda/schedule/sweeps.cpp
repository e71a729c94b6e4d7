#include "cuda/schedule/sweeps.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "cuda/schedule/atoms.h"
#include "cuda/schedule/contraction.h"
#include "kernel/causal.h"
#include "kernel/contraction.h"
#include "kernel/dependence.h"
#include "kernel/sweep.h"
#include "schedule/fragments.h"

namespace frit::schedule::cuda {
namespace {

/// The longest axis that a task holds whole.
constexpr std::int64_t kWidestLine = 256;
/// Up to this length, whole rows may fit in shared memory, which saves multiply-adds from computing anything
/// twice.
constexpr std::int64_t kKeptRow = 512;
/// Of a thread's 255 registers, what the sums, scores and operands may take. The rest is for addresses and
/// maths.
constexpr std::int64_t kSweepRegisters = 192;

/// Whether the section's extents pass a test that shorter ones would pass too. The answer then holds at both
/// ends of their ranges, so it is safe to size tiles for the top. Axes over `kKeptRow` are cut, and left as
/// they are.
bool has_room(const Section& section, const std::function<bool(const Extents&)>& passes) {
  const Extents extents = unit_tile(section, {});
  const auto above_least = [&](std::int64_t excess) {
    Extents tried = extents;
    for (Length& extent : tried) {
      if (extent > kKeptRow) continue;
      const length::Bounds range = length::bounds(extent);
      extent = std::min(std::max<std::int64_t>(range.low, 1) + excess, range.high);
    }
    return tried;
  };
  while (!passes(above_least(kKeptRow))) {
    if (!passes(above_least(0))) return false;
    std::int64_t excess = 0;
    for (std::int64_t step = kKeptRow / 2; step >= 1; step /= 2) {
      if (passes(above_least(excess + step))) excess += step;
    }
    // These comparisons narrow each range to one side of the last extents that pass.
    static_cast<void>(std::ranges::equal(extents, above_least(excess), std::less_equal<>()));
  }
  return true;
}

/// The choices for one section. All its passes have the same threads along the rows, and along any columns.
struct SweepPlan {
  bool has_atoms = false;
  int row_threads = 1;
  std::int64_t rows_each = 1;  ///< For each thread.
  std::int64_t step = 1;       ///< Along the swept axis.
  bool holds_left = false;     ///< Operands that stay the same through a sweep are in registers.
  bool separates = false;      ///< Each contraction along the swept axis has a sweep of its own.
};

class SweepWriter {
 public:
  SweepWriter(const Problem& problem, const Heuristics& heuristics, const kernel::Sweep& sweep,
              const SweepPlan& plan)
      : problem_(problem),
        heuristics_(heuristics),
        section_(problem.section),
        sweep_(sweep),
        plan_(plan),
        rows_(kernel::row_axes(section_)),
        tile_(unit_tile(section_, rows_ | sweep.along)) {
    main_ = *sweep.along.begin();
    for (const AxisId axis : sweep.along)
      main_ = section_.extent(axis) > section_.extent(main_) ? axis : main_;
    if (sweep.rows != kNoAxis)
      tile_[sweep.rows] = std::min<Length>(section_.extent(sweep.rows), plan.row_threads * plan.rows_each);
    tile_[main_] = std::min<Length>(section_.extent(main_), plan.step);
    is_one_tile_ = tile_[main_] == section_.volume(sweep.along);
    order_stages();
  }

  [[nodiscard]] std::int64_t sweeps() const {
    return std::ranges::count_if(turns_, [](const auto& turn) { return turn.first % 2 == 1; });
  }

  /// Roughly the most that a thread needs at once for data, if the section has these `extents`.
  [[nodiscard]] Length registers(const Extents& extents) const {
    Length most = 0;
    std::set<ExprId> held;
    for (auto turn = turns_.rbegin(); turn != turns_.rend(); ++turn) {
      Length sums = 0;
      for (const ExprId id : with_scores(turn->second)) {
        const Expr& expr = section_[id];
        if (!kernel::is_contraction(expr)) continue;
        // Scores also become an operand, and a blocked sum has a second set of registers.
        const std::int64_t quarters = is_scores(id) ? 5 : plan_.has_atoms || is_one_tile_ ? 4 : 8;
        sums += held_by_thread(column_loop(columns_of(id)), extents) * size_of(expr.dtype) / 4 * quarters / 4;
        if (is_held(id)) held.insert(id);
      }
      for (const ExprId id : held)
        sums += held_by_thread(atom_columns(terms_of(id)), extents) * size_of(atom_for(id)->dtype) / 4;
      most = larger(most, sums);
    }
    return most;
  }

  Block write() {
    Extents task = unit_tile(section_, {});
    for (const AxisId axis : rows_) task[axis] = tile_[axis];
    Block nest{.loops = grid_loops(problem_, {{task, task}, {}})};
    for (const auto& [turn, stages] : turns_) {
      if (turn % 2 == 0) {
        write_stages(stages, nest.children);
      } else {
        write_sweep(stages, nest.children);
      }
    }
    return nest;
  }

 private:
  [[nodiscard]] bool is_along(ExprId id) const { return section_[id].axes.meets(sweep_.along); }
  /// Whether it is a contraction with a result for each place along the rows, which each sweep computes anew.
  [[nodiscard]] bool is_scores(ExprId id) const {
    return section_[id].kind == ExprKind::Reduce && is_along(id);
  }
  [[nodiscard]] AxisId line_of(AxisSet axes) const {
    return axes.meets(sweep_.along) ? main_ : *axes.begin();
  }
  [[nodiscard]] AxisId columns_of(ExprId id) const { return line_of(section_[id].axes - rows_); }
  [[nodiscard]] AxisId terms_of(ExprId id) const { return line_of(section_[id].over); }
  [[nodiscard]] ExprId operand_of(ExprId id, bool is_left) const {
    const Expr& expr = section_[id];
    return expr.args[section_[expr.args[0]].axes.has(columns_of(id)) == is_left ? 1 : 0];
  }
  [[nodiscard]] const MatrixAtom* atom_for(ExprId id) const {
    return plan_.has_atoms ? atom_of(problem_, id) : nullptr;
  }
  /// Whether a contraction's left operand is loaded into registers, and stays there.
  [[nodiscard]] bool is_held(ExprId id) const {
    return plan_.holds_left && atom_for(id) != nullptr && is_scores(id) &&
           !problem_.is_stage[operand_of(id, true)];
  }

  /// The loops over the rows, and then `others`.
  [[nodiscard]] std::vector<Loop> with_rows(std::vector<Loop> others) const {
    if (sweep_.rows == kNoAxis) return others;
    const int threads = plan_.row_threads;
    others.insert(others.begin(),
                  plan_.has_atoms
                      ? atom_rows(sweep_.rows, threads / MatrixAtom::kColumnThreads, kWarpThreads)
                      : Loop{sweep_.rows, 1, Role::Unrolled, false, threads, kBlockThreads / threads});
    return others;
  }

  [[nodiscard]] Loop column_loop(AxisId axis) const {
    const int threads = kBlockThreads / plan_.row_threads;
    if (plan_.has_atoms)
      return atom_columns(axis, threads / MatrixAtom::kRowThreads,
                          plan_.row_threads * MatrixAtom::kRowThreads);
    const bool is_double = size_of(section_[kernel::contractions(section_)[0]].dtype) == 8;
    return {axis, is_double ? 2 : 4, Role::Vector, false, threads};
  }

  [[nodiscard]] Length held_by_thread(const Loop& columns, const Extents& extents) const {
    const Length length = columns.axis == main_ ? smaller(extents[main_], plan_.step) : extents[columns.axis];
    return plan_.rows_each * ceil_div(length, columns.by * columns.threads) * columns.by;
  }

  /// Gives each stage but the scores a turn. The odd ones are sweeps, and the even ones come between them.
  void order_stages() {
    std::vector<int> ready(section_.size());
    for (ExprId id = 0; id < section_.size(); ++id) {
      const Expr& expr = section_[id];
      int& turn = ready[id];
      for (const ExprId operand : section_.operands(id)) turn = std::max(turn, ready[operand]);
      if (!expr.is_stage() || (is_scores(id) && !is_one_tile_)) continue;
      if (is_one_tile_ || !expr.domain().meets(sweep_.along)) {
        turns_[turn += turn % 2].push_back(id);
        continue;
      }
      const ExprId maximum = kernel::rescaling_maximum(section_, id);
      const auto waits = [&](ExprId operand) {
        return !kernel::follows(section_, operand, maximum) && ready[operand] >= ready[maximum];
      };
      const bool is_beside = maximum != kernel::kNoExpr && std::ranges::none_of(section_.operands(id), waits);
      turn = is_beside ? ready[maximum] - 1 : turn | 1;
      const auto multiplies = [&](ExprId other) { return kernel::is_contraction(section_[other]); };
      while (plan_.separates && multiplies(id) && std::ranges::any_of(turns_[turn], multiplies)) turn += 2;
      if (is_beside && turn < ready[maximum]) running_.insert(maximum);
      turns_[turn++].push_back(id);
    }
  }

  /// The stages and the scores that they read, in order.
  [[nodiscard]] std::vector<ExprId> with_scores(const std::vector<ExprId>& stages) const {
    std::set<ExprId> all(stages.begin(), stages.end());
    for (const ExprId stage : stages) {
      kernel::walk_operands(section_, stage, [&](ExprId id) {
        if (is_scores(id)) all.insert(id);
        return is_along(id);
      });
    }
    return {all.begin(), all.end()};
  }

  [[nodiscard]] Block write_in_registers(const Pass& pass) const {
    Block leaf{.loops = with_rows({}), .steps = pass.steps};
    if (const AxisSet rest = pass.domain - rows_; !rest.empty())
      leaf.loops.push_back(column_loop(line_of(rest)));
    return leaf;
  }

  [[nodiscard]] Block copy_operand(ExprId id, bool is_left, const Extents& stretch) const {
    const ExprId operand = operand_of(id, is_left);
    if (is_left && is_held(id))
      return {.loops = with_rows({atom_columns(terms_of(id))}), .steps = {{operand}}};
    const AxisId across = is_left ? sweep_.rows : columns_of(id);
    if (const MatrixAtom* atom = atom_for(id))
      return copy_matrices(problem_, operand, *atom, terms_of(id), across, stretch);
    return pack(
        problem_, operand,
        is_left && (across == kNoAxis || source_axis(problem_, operand) != across) ? terms_of(id) : across,
        stretch);
  }

  [[nodiscard]] Block multiply(const Pass& pass) const {
    const ExprId id = pass.steps[0].expr;
    Block leaf{.steps = pass.steps};
    if (const MatrixAtom* atom = atom_for(id)) {
      leaf.loops.push_back({terms_of(id), atom->terms, Role::Matrix});
    } else {
      append_serial(leaf.loops, terms_of(id), tile_[terms_of(id)], 1, is_float(section_[id].dtype));
    }
    std::ranges::copy(with_rows({column_loop(columns_of(id))}), std::back_inserter(leaf.loops));
    if (section_[id].domain().meets(sweep_.along) && !is_one_tile_) return leaf;

    // Outside a sweep a contraction copies its own right operand, a part at a time if that is large.
    constexpr std::int64_t kMostCopied = 8192;
    Block block;
    Extents stretch = tile_;
    if (volume(tile_, section_[operand_of(id, false)].axes) > kMostCopied && !is_held(id))
      block.loops.push_back({terms_of(id), stretch[terms_of(id)] = kMostCopied / kWidestLine, Role::Serial});
    block.children = {copy_operand(id, false, stretch), std::move(leaf)};
    return block;
  }

  /// Sorts stages into passes, each as early as what it reads allows. A left operand that they compute joins
  /// them.
  [[nodiscard]] std::vector<Pass> form_passes(const std::vector<ExprId>& stages) {
    std::vector<Pass> passes;
    std::map<ExprId, std::size_t> after;  // The first pass that can read each.
    const auto add = [&](const Step& step) {
      const Expr& expr = section_[step.expr];
      const bool contracts = kernel::is_contraction(expr);
      std::size_t at = contracts ? passes.size() : 0;
      kernel::walk_operands(section_, step.expr, [&](ExprId id) {
        if (after.contains(id)) at = std::max(at, after.at(id));
        return true;
      });
      while (at < passes.size() && (passes[at].is_contraction || passes[at].domain != expr.domain())) ++at;
      if (at == passes.size()) passes.push_back({expr.domain(), {}, {}, contracts});
      passes[at].steps.push_back(step);
      after[step.expr] = at + 1;
    };
    for (const ExprId id : stages) {
      if (kernel::is_contraction(section_[id])) {
        const ExprId left = operand_of(id, true);
        if (problem_.is_stage[left] && (is_along(left) || placed_.insert(left).second)) add(left_step(id));
      }
      add({.expr = id, .runs = running_.contains(id)});
    }
    std::vector<Nest> nests{{{}, std::move(passes)}};
    keep_shared(problem_, heuristics_, nests);
    return std::move(nests[0].passes);
  }

  [[nodiscard]] Step left_step(ExprId id) const {
    constexpr std::int64_t kPadding = 4;  // Neighbouring rows start in different banks.
    return {.expr = operand_of(id, true), .padding = atom_for(id) == nullptr ? kPadding : 0};
  }

  /// Adds the left operands that stay the same through a sweep, unless an earlier one has needed them.
  void place_lefts(const std::vector<ExprId>& stages, bool in_sweep, std::vector<Block>& blocks) {
    for (const ExprId id : stages) {
      if (!kernel::is_contraction(section_[id])) continue;
      const ExprId left = operand_of(id, true);
      const bool is_computed = problem_.is_stage[left];
      if ((in_sweep ? is_along(left) : is_computed) || !placed_.insert(left).second) continue;
      blocks.push_back(is_computed ? write_in_registers({section_[left].axes, {}, {left_step(id)}})
                                   : copy_operand(id, true, tile_));
    }
  }

  void write_passes(const std::vector<ExprId>& stages, std::vector<Block>& blocks) {
    for (const Pass& pass : form_passes(stages))
      blocks.push_back(pass.is_contraction ? multiply(pass) : write_in_registers(pass));
  }

  void write_stages(const std::vector<ExprId>& stages, std::vector<Block>& blocks) {
    place_lefts(stages, false, blocks);
    write_passes(stages, blocks);
  }

  void write_sweep(const std::vector<ExprId>& reductions, std::vector<Block>& blocks) {
    const std::vector<ExprId> stages = with_scores(reductions);
    place_lefts(stages, true, blocks);
    Block sweep;
    for (const AxisId axis : problem_.ordered(sweep_.along - AxisSet::of(main_)))
      sweep.loops.push_back({axis, 1, Role::Serial});
    append_serial(sweep.loops, main_, section_.extent(main_), tile_[main_], !plan_.has_atoms);
    if (plan_.has_atoms) sweep.loops[0].ahead = 1;
    for (const ExprId id : stages) {
      if (!kernel::is_contraction(section_[id])) continue;
      const ExprId left = operand_of(id, true);
      if (is_along(left) && !problem_.is_stage[left]) sweep.children.push_back(copy_operand(id, true, tile_));
      sweep.children.push_back(copy_operand(id, false, tile_));
    }
    write_passes(stages, sweep.children);
    for (Block& leaf : sweep.children) {
      for (Step& step : leaf.steps) step.is_local = !section_[step.expr].is_stage() || is_scores(step.expr);
    }
    blocks.push_back(std::move(sweep));
  }

  const Problem& problem_;
  const Heuristics& heuristics_;
  const Section& section_;
  kernel::Sweep sweep_;
  SweepPlan plan_;
  AxisSet rows_;
  Extents tile_;
  AxisId main_;  ///< The longest of the swept axes. The others go by 1.
  bool is_one_tile_;
  std::map<int, std::vector<ExprId>> turns_;
  std::set<ExprId> running_;
  std::set<ExprId> placed_;
};

/// The plans to try, the fastest first.
std::vector<SweepPlan> list_plans(const Problem& problem, const kernel::Sweep& sweep) {
  const Section& section = problem.section;
  const Length height = section.volume(AxisSet::of(sweep.rows));
  const Length length = section.volume(sweep.along);
  const Length others = section.volume(kernel::row_axes(section)) / height;
  // Taller tiles copy less for each product, so they are cut only to fit the rows, or to share out long
  // sweeps.
  const auto suits = [&](std::int64_t rows, std::int64_t tasks) {
    return rows < 2 * height && (length <= kKeptRow || others * ceil_div(height, rows) >= tasks);
  };
  constexpr std::int64_t kFewTasks = 96;
  constexpr std::int64_t kLongestTile = 128;
  std::vector<SweepPlan> plans;
  const std::vector<ExprId> products = kernel::contractions(section);
  if (std::ranges::any_of(products, [&](ExprId id) { return atom_of(problem, id) != nullptr; })) {
    // With 32 rows, a warp uses each fragment twice. But a causal mask then wastes more of the tiles that it
    // cuts.
    constexpr std::int64_t kTall = 32 * kBlockWarps;
    if (suits(kTall, kBusyTasks) && length > kKeptRow &&
        (height >= 8 * kTall || !kernel::find_triangle(section)))
      plans.push_back({true, 64, 4, 64, true, false});
    for (int warps = kBlockWarps; warps >= 1; warps /= 2) {
      if (warps > 1 && !suits(16 * warps, kFewTasks)) continue;
      const std::int64_t least = std::max(16, 8 * kBlockWarps / warps);
      for (const auto& [holds, separates] :
           {std::pair(true, false), {false, false}, {true, true}, {false, true}}) {
        if (length <= kLongestTile) plans.push_back({true, 8 * warps, 2, kLongestTile, holds, separates});
        for (std::int64_t step = std::max<std::int64_t>(64, 2 * least);
             step >= std::max<std::int64_t>(32, least); step /= 2)
          plans.push_back({true, 8 * warps, 2, step, holds, separates});
      }
    }
    for (int warps = kBlockWarps; warps >= 1; warps /= 2) {
      if (warps > 1 && 16 * warps >= 2 * height) continue;
      for (const bool holds : {true, false}) plans.push_back({true, 8 * warps, 2, 16, holds, true});
    }
  }
  Length widest = 1;
  for (const ExprId id : products) {
    const AxisSet columns = section[id].axes - kernel::row_axes(section);
    if (columns != sweep.along) widest = larger(widest, section.volume(columns));
  }
  const int threads = widest <= 32 && height > 16 ? 32 : 16;
  for (const std::int64_t rows : {4, 2, 1}) {
    if (rows > 1 && !suits(rows * threads, kFewTasks)) continue;
    for (const std::int64_t step : {64, 32}) plans.push_back({false, threads, rows, step});
  }
  plans.push_back({false, 16, 1, 16, false, true});
  return plans;
}

}  // namespace

std::optional<Block> write_sweeps(const Problem& problem, const Heuristics& heuristics,
                                  const std::function<Block()>& unswept) {
  const Section& section = problem.section;
  const std::optional<kernel::Sweep> sweep = kernel::find_sweep(section, kWidestLine);
  if (!sweep) return std::nullopt;
  const auto fits = [&](const Block& nest) {
    return has_room(section, [&](const Extents& extents) {
      return fits_in_scratch(section, nest, extents, frit::cuda::kMaxSharedBytes);
    });
  };
  const auto keeps_rows = [&] { return section.volume(sweep->along) <= kKeptRow && fits(unswept()); };
  const std::vector<ExprId> products = kernel::contractions(section);
  if (std::ranges::none_of(products, [&](ExprId id) { return is_tiled(section, id); }) && keeps_rows())
    return std::nullopt;

  const std::vector<SweepPlan> plans = list_plans(problem, *sweep);
  const auto writer_for = [&](const SweepPlan& plan) {
    return SweepWriter(problem, heuristics, *sweep, plan);
  };
  std::vector<SweepPlan> spilling;
  for (const SweepPlan& plan : plans) {
    SweepWriter writer = writer_for(plan);
    // A single row would leave most threads idle in multiply-adds.
    if (!plan.has_atoms && (sweep->rows == kNoAxis || (writer.sweeps() > 1 && keeps_rows())))
      return std::nullopt;
    if (!has_room(section,
                  [&](const Extents& extents) { return writer.registers(extents) <= kSweepRegisters; })) {
      if (plan.has_atoms) spilling.push_back(plan);
    } else if (Block nest = writer.write(); fits(nest)) {
      return nest;
    }
  }
  // Atoms that may spill some registers beat multiply-adds whose tiles overflow shared memory.
  std::ranges::stable_sort(spilling, {}, [&](const SweepPlan& plan) {
    return writer_for(plan).registers(unit_tile(section, {}));
  });
  for (const SweepPlan& plan : spilling) {
    if (Block nest = writer_for(plan).write(); fits(nest)) return nest;
  }
  // The last plan has nothing that must lie in shared memory, so it always works.
  return writer_for(plans.back()).write();
}

}  // namespace frit::schedule::cuda
