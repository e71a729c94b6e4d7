#pragma once

// The edits of `frit::Schedule`, which documents them. Each needs a part whose `section` is set, changes only
// the loops that it names, and relies on `settle` to complete the tree. All throw `ScheduleError`.

#include <vector>

#include "schedule/manual/part.h"

namespace frit::schedule {

/// The loops over an axis: those whose trips are `by` long, or if that is zero all of them.
struct LoopName {
  AxisId axis;
  std::int64_t by = 0;
};

/// A `stage` may be `kNoExpr`, for every pass that has the axis.
void split(Part& part, AxisId axis, std::int64_t length, ExprId stage);
void fuse_loops(Part& part, LoopName outer, LoopName inner);
void reorder(Part& part, const std::vector<LoopName>& order, ExprId stage);
void parallelise(Part& part, AxisId axis, std::int64_t length, ExprId stage);
void serialise(Part& part, AxisId axis, ExprId stage);
void deal_to_threads(Part& part, AxisId axis, int count, ExprId stage);
void vectorise(Part& part, AxisId axis, int lanes, ExprId stage);
void unroll(Part& part, AxisId axis, int count, ExprId stage);

void fuse_passes(Part& part, ExprId first, ExprId second);
void keep(Part& part, ExprId value, bool whole);
void recompute(Part& part, ExprId value);
void separate(Part& part, ExprId stage);

/// Completes an edited schedule. Adds loops to cover the rest of each axis, to block long sums and to bound
/// register tiles; numbers the threads; and adds the steps that combine partial reductions. Drops empty
/// blocks, and the loops and prefetches that no step uses.
void settle(Part& part);

/// The path to the leaf with the first step for a value.
[[nodiscard]] std::vector<Block*> find_leaf(Part& part, ExprId value);
/// A nest that holds only this step, with the loops that the target's heuristics choose.
[[nodiscard]] Block write_lone_nest(const Part& part, const Step& step);

}  // namespace frit::schedule
