#include "cpu/schedule/prefetch.h"

#include <algorithm>

namespace frit::schedule::cpu {
namespace {

/// What a core streams while one request goes to memory and back, with some to spare.
constexpr std::int64_t kLeadBytes = 4096;

/// Rows of a few cache lines that go past while one request is on its way.
constexpr std::int64_t kLeadRows = 8;

/// Whether `expr` runs along `axis` through an array that is too large to be in a near cache already.
bool is_streamed(const Problem& problem, const Expr& expr, AxisId axis, ExprKind kind = ExprKind::Load) {
  const Section& section = problem.section;
  return expr.kind == kind && section.index(expr.index).is_affine() &&
         section.index(expr.index).stride(axis) == 1 &&
         ((!problem.varying.empty() && expr.axes.covers(problem.varying)) ||
          capacity(section.volume(expr.axes)) * size_of(expr.dtype) >= 2 * problem.target.caches.second);
}

/// How many elements in a row the loops over a tile read without a gap.
Length run_length(const Section& section, const Expr& load, const Extents& tile) {
  Length run = 1;
  for (Length before = 0; run != before;) {
    before = run;
    for (const AxisId axis : load.axes) {
      if (section.index(load.index).stride(axis) != before) continue;
      if (tile[axis] < section.extent(axis)) return before * tile[axis];
      run = before * tile[axis];
    }
  }
  return run;
}

}  // namespace

std::vector<Prefetch> prefetch_along(const Problem& problem, const std::vector<ExprId>& exprs, AxisId axis,
                                     const Extents& tile) {
  const Section& section = problem.section;
  std::vector<Prefetch> wanted;
  for (const ExprId id : exprs) {
    const Expr& expr = section[id];
    if (!is_streamed(problem, expr, axis)) continue;
    // Prefetch only along runs much longer than the lead. A tile that is one run continues in the next task.
    const std::int64_t lead = kLeadBytes / size_of(expr.dtype);
    const bool has_outer_axes = volume(tile, expr.axes) > run_length(section, expr, tile);
    const Length run = run_length(section, expr, has_outer_axes ? tile : unit_tile(section, {}));
    if (run >= section.volume(expr.axes) || run >= 2 * lead) wanted.push_back({id, lead});
  }
  return wanted;
}

std::vector<Prefetch> prefetch_across(const Problem& problem, const std::vector<ExprId>& exprs, AxisId axis,
                                      AxisId across, Length count) {
  const Section& section = problem.section;
  std::vector<Prefetch> wanted;
  for (const ExprId id : exprs) {
    const Expr& expr = section[id];
    if (is_streamed(problem, expr, axis) && expr.axes.has(across))
      wanted.push_back({id, section.index(expr.index).stride(across) * count, !problem.varying.empty()});
  }
  return wanted;
}

std::vector<Prefetch> prefetch_short_rows(const Problem& problem, const Block& leaf,
                                          const std::vector<ExprId>& exprs, AxisId axis, AxisId rows) {
  std::vector<Prefetch> wanted = prefetch_across(problem, exprs, axis, rows, kLeadRows);
  for (const Step& step : leaf.steps) {
    const Expr& expr = problem.section[step.expr];
    if (!is_streamed(problem, expr, axis, ExprKind::Store)) continue;
    const Length stride = problem.section.index(expr.index).stride(rows);
    const bool bypasses_caches = step.streams && stride * size_of(expr.dtype) % kLineBytes == 0;
    if (!bypasses_caches) wanted.push_back({step.expr, stride * kLeadRows, !problem.varying.empty()});
  }
  return wanted;
}

std::vector<Prefetch> prefetch_next_rows(const Problem& problem, const std::vector<ExprId>& exprs,
                                         AxisId axis, AxisId rows, Length count) {
  const Section& section = problem.section;
  std::vector<Prefetch> wanted;
  for (const ExprId id : exprs) {
    if (!section[id].is_access() || !section[id].axes.has(rows)) continue;
    const kernel::Index& index = section.index(section[id].index);
    if (index.is_affine() && index.stride(axis) == 1)
      wanted.push_back({id, index.stride(rows) * count, !problem.varying.empty()});
  }
  return wanted;
}

}  // namespace frit::schedule::cpu
