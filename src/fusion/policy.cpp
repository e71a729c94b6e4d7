#include "fusion/policy.h"

#include <algorithm>
#include <unordered_map>

#include "fusion/limits.h"
#include "kernel/contraction.h"
#include "kernel/dependence.h"
#include "kernel/sweep.h"
#include "support/arith.h"
#include "support/format.h"

namespace frit::fusion {
namespace {

using kernel::AxisSet;
using kernel::Expr;
using kernel::ExprId;
using kernel::ExprKind;
using kernel::Section;

std::optional<std::string> size_objection(const Section& section, const Target& target,
                                          const std::function<bool(kernel::BufferId)>& is_written) {
  int code = kernel::total_cost(section);
  for (ExprId id = 0; id < section.size(); ++id) {
    if (section[id].kind == ExprKind::Apply)
      code += op_size(section[id].op, target) - graph::info(section[id].op).cost;
  }
  if (const int limit = target.code_limit.value_or(kMaxSectionCost); code > limit)
    return text("together they would exceed {} instructions", limit);
  int stages = 0;
  std::unordered_map<kernel::BufferId, Length> bytes;
  for (ExprId id = 0; id < section.size(); ++id) {
    const Expr& expr = section[id];
    if (expr.kind == ExprKind::Store && !is_written(expr.buffer())) continue;
    if (expr.is_stage()) ++stages;
    if (!expr.is_access()) continue;
    Length& most = bytes[expr.buffer()];
    most = larger(most, section.volume(expr.axes) * size_of(expr.dtype));
  }
  if (stages > kMaxStages) return text("together they would keep more than {} results live", kMaxStages);
  const auto is_stream = [](const auto& entry) { return entry.second >= kStreamBytes; };
  if (std::ssize(bytes) > kMaxStreams && std::ranges::count_if(bytes, is_stream) > kMaxStreams)
    return text("together they would stream more than {} large arrays", kMaxStreams);
  return std::nullopt;
}

/// Whether it takes `any` or `all` of a mask that no other stage gives it.
bool reduces_a_given_mask(const Section& section) {
  for (ExprId id = 0; id < section.size(); ++id) {
    const Expr& expr = section[id];
    if (expr.kind == ExprKind::Reduce && expr.dtype == DType::Bool &&
        !kernel::follows_reduction(section, expr.args[0])) {
      return true;
    }
  }
  return false;
}

/// As attention has, whose scores are kept out of memory whatever that costs.
bool has_exponential(const Section& section) {
  for (ExprId id = 0; id < section.size(); ++id) {
    if (section[id].op == graph::Op::Exp) return true;
  }
  return false;
}

bool is_contiguous_along_any(const Section& section, const Expr& access, AxisSet axes) {
  return std::any_of(axes.begin(), axes.end(),
                     [&](kernel::AxisId axis) { return section.index(access.index).stride(axis) == 1; });
}

/// Whether it stores a result with these axes that overflows the cache, and whose fastest is one of `rows`. A
/// batch norm after a convolution does.
bool has_large_interleaved_rows(const Section& section, AxisSet axes, AxisSet rows, const Target& target) {
  const std::int64_t room = target.caches.second_of_target;
  return std::ranges::any_of(section.stores(), [&](ExprId id) {
    const Expr& store = section[id];
    return room > 0 && store.axes == axes && section.volume(axes) * size_of(store.dtype) > room &&
           is_contiguous_along_any(section, store, rows);
  });
}

/// The rows or the columns of a contraction's matrices, whichever are fewer.
Length shorter_side(const Section& section, ExprId id) {
  const auto [rows, columns] = kernel::classify_axes(section, id).own;
  return smaller(section.volume(rows), section.volume(columns));
}

/// Whether a team goes through rows of any length without storing them. That is worth it for the scores of a
/// softmax, unless the rows are so few and long that most of the machine would wait for them.
bool sweeps_rows(const Section& section, const Target& target, bool has_sweep) {
  constexpr std::int64_t kRowsInTask = 16;
  constexpr std::int64_t kFewTasks = 32;
  constexpr std::int64_t kLongRow = 8192;
  bool has_maximum = false;
  for (ExprId id = 0; id < section.size(); ++id)
    has_maximum = has_maximum || section[id].op == graph::Op::Max;
  if (!target.has_teams() || !(has_maximum || has_exponential(section))) return false;
  const AxisSet rows = kernel::row_axes(section);
  const kernel::StitchedRows stitched = kernel::describe_stitched_rows(section);
  const Length height = section.volume(stitched.sharing);
  // A task with a single row can also just keep it. A whole matrix of a batch does not count as one.
  const auto gives_matrices = [&](ExprId id) { return shorter_side(section, id) > 1; };
  const bool is_single = height == 1 && std::ranges::none_of(kernel::contractions(section), gives_matrices);
  if (!is_single && !has_sweep) return false;
  return stitched.length <= kLongRow ||
         section.volume(rows - stitched.sharing) * ceil_div(height, kRowsInTask) >= kFewTasks;
}

/// Whether a team should stitch the contraction only in a sweep. Otherwise it would go without its matrix
/// atoms, or keep whole matrices of scores.
bool needs_sweep(const Section& section, ExprId id, const Target& target) {
  constexpr std::int64_t kLeastSide = 8;
  return target.has_teams() && section.volume(section[id].domain()) > kSmallVolume &&
         shorter_side(section, id) >= kLeastSide &&
         (target.atom_for(kernel::factor_dtype(section, id)) != nullptr || has_exponential(section));
}

/// For a section with more than a contraction and its epilogue, all of which must run a few rows at a time.
std::optional<std::string> contraction_objection(const Section& section, const Target& target) {
  const std::int64_t longest = target.scratch_limit ? kMaxBoundedRow : kMaxStitchedRow;
  const AxisSet rows = kernel::row_axes(section);
  Length shared = 0;  // Elements of the operands that all the rows go past.
  Length results = 0;
  const std::vector<ExprId> products = kernel::contractions(section);
  const bool has_sweep = target.has_teams() && kernel::find_sweep(section, kThinMatrix);
  const bool sweeps_long_rows = target.scratch_limit && sweeps_rows(section, target, has_sweep);
  for (const ExprId id : products) {
    const Expr& expr = section[id];
    const AxisSet own_rows = rows - kernel::classify_axes(section, id).batch;
    const Length terms = section.volume(expr.over);
    const Length columns = section.volume(expr.axes - rows);
    if (rows.empty() && section.volume(expr.domain()) > kSmallVolume)
      return "it needs the whole of a large matmul";
    if (section.volume(expr.domain()) > kSmallVolume && reduces_a_given_mask(section))
      return "reducing a mask apart costs less than running a large matmul a few rows at a time";
    const auto has_rows = [&](ExprId operand) { return section[operand].axes.covers(own_rows); };
    // A sweep cuts one row axis into tiles, and takes the others as a batch.
    if (!has_sweep && !has_rows(expr.args[0]) && !has_rows(expr.args[1]))
      return "it would cut a matmul along both rows and columns";
    // The tens of rows in scratch memory take less than storing many would.
    const auto may_be_long = [&] {
      return target.scratch_limit ? sweeps_long_rows : section.volume(own_rows) >= kThinMatrix;
    };
    if ((terms > kThinMatrix && columns > kThinMatrix) ||
        ((terms > longest || columns > longest) && !may_be_long())) {
      return "a matmul this large is faster blocked for the caches than run a few rows at a time";
    }
    if (!has_sweep && needs_sweep(section, id, target))
      return "a block could not go through these matmuls a tile at a time";
    if (kernel::follows_reduction(section, expr.args[0]) &&
        kernel::follows_reduction(section, expr.args[1])) {
      return "only one operand of a matmul can come from earlier stages on chip";
    }
    if (products.size() == 1 && columns > kMaxBoundedRow &&
        has_large_interleaved_rows(section, expr.axes, own_rows, target))
      return "its rows lie side by side in memory, so a few at a time would stride through all of it";
    shared += terms * columns;
    results = larger(results, section.volume(own_rows) * columns);
  }
  const std::int64_t room = target.caches.second_of_target / 2 / size_of(DType::F32);
  if (room > 0 && !has_exponential(section) && shared > room && shared > results / 4)
    return "a few rows at a time would each read more weights than stay in the cache";
  return std::nullopt;
}

/// A section with a scan is one pass over one domain.
std::optional<std::string> scan_objection(const Section& section, kernel::IndexId sequence,
                                          const Target& target) {
  const Expr& first = section[section.stores()[0]];
  for (ExprId id = 0; id < section.size(); ++id) {
    const Expr& expr = section[id];
    if (expr.kind == ExprKind::Reduce || (expr.kind == ExprKind::Store && expr.axes != first.axes) ||
        (expr.kind == ExprKind::Scan && expr.index != sequence)) {
      return "a scan shares its pass only with elementwise work";
    }
  }
  const AxisSet ordered = section.index(sequence).axes;
  if (target.has_vector_arithmetic && is_contiguous_along_any(section, first, ordered) &&
      kernel::total_cost(section) > kMaxScalarCost) {
    return "a scan along the fastest axis is unrolled, and this much work is faster apart";
  }
  return std::nullopt;
}

/// The least extent of an axis along which an access to so many elements is contiguous.
Length shortest_run(const Section& section, Length volume) {
  Length shortest = volume;
  for (ExprId id = 0; id < section.size(); ++id) {
    const Expr& expr = section[id];
    if (!expr.is_access() || section.volume(expr.axes) != volume) continue;
    for (const kernel::AxisId axis : expr.axes) {
      if (section.index(expr.index).stride(axis) == 1) shortest = smaller(shortest, section.extent(axis));
    }
  }
  return shortest;
}

/// The largest domain of the stages under the given stores.
AxisSet widest_domain(const Section& section, std::span<const ExprId> stores) {
  AxisSet widest;
  std::vector<ExprId> pending(stores.begin(), stores.end());
  std::vector<bool> seen(section.size());
  while (!pending.empty()) {
    const ExprId id = pending.back();
    pending.pop_back();
    if (seen[id]) continue;
    seen[id] = true;
    if (section.volume(section[id].domain()) > section.volume(widest)) widest = section[id].domain();
    pending.insert(pending.end(), section.operands(id).begin(), section.operands(id).end());
  }
  return widest;
}

}  // namespace

std::optional<std::string> objection(const Section& joined, Fusion level, const Target& target,
                                     const std::function<bool(kernel::BufferId)>& is_written) {
  if (auto reason = size_objection(joined, target, is_written)) return reason;

  if (const kernel::IndexId sequence = kernel::sequence_of(joined); sequence != kernel::kNoIndex)
    return scan_objection(joined, sequence, target);
  if (kernel::is_contraction_with_epilogue(joined)) return std::nullopt;
  if (!kernel::contractions(joined).empty()) {
    if (target.has_matrix_unit)
      return "the matrix unit reads its operands from memory, and only an epilogue follows it";
    if (level != Fusion::Full) return "only fusion=\"full\" stitches a matmul with more than its epilogue";
    return contraction_objection(joined, target);
  }

  const std::vector<ExprId> stitched = kernel::stitched_reductions(joined);
  if (level != Fusion::Full && (!stitched.empty() || kernel::has_nested_reductions(joined))) {
    return "it needs a finished reduction, and only fusion=\"full\" stitches across those";
  }
  // One tiling cannot keep rows on chip for reductions that run different ways.
  std::optional<AxisSet> rows;
  for (const ExprId id : stitched) {
    if (joined.volume(joined[id].domain()) <= kSmallVolume) continue;
    if (rows && *rows != joined[id].axes) return "its reductions run along different axes of a large array";
    rows = joined[id].axes;
  }
  return std::nullopt;
}

bool shortens_runs(const Section& joined, const Section& large, const Section& other) {
  const Length volume = kernel::peak_volume(large);
  return volume / kFarLarger >= kernel::peak_volume(other) && shortest_run(joined, volume) < kShortRun &&
         shortest_run(large, volume) >= kShortRun && volume > kSmallVolume;
}

bool shares_a_pass(const Section& joined, const Section& first) {
  const std::span<const ExprId> stores = joined.stores();
  const std::size_t split = first.stores().size();
  return widest_domain(joined, stores.first(split)) == widest_domain(joined, stores.subspan(split));
}

}  // namespace frit::fusion
