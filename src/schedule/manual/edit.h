#pragma once

// The edits of `frit::Schedule`, which documents them. Each changes a part that has its section, says only
// what it is about, and leaves it to `settle` to make the loops whole again. All throw `ScheduleError`.

#include <vector>

#include "schedule/auto/problem.h"
#include "schedule/manual/part.h"

namespace frit::schedule {

/// The loops over an axis: those that go by `step`, or if that is zero all of them.
struct LoopName {
  AxisId axis;
  std::int64_t step = 0;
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

/// Adds what the loops and steps imply: the loops that finish an axis, those that block a long sum or bound a
/// tile of registers, the numbering of threads, and the steps that combine a reduction's pieces. Drops empty
/// blocks, and the loops and prefetches that no step has use for.
void settle(Part& part);

/// The path to the leaf with the first step for a value.
[[nodiscard]] std::vector<Block*> find_leaf(Part& part, ExprId value);
/// Where a block's loops in registers begin.
[[nodiscard]] std::vector<Loop>::iterator first_in_registers(Block& block);
/// A nest of one step, as the target would write it.
[[nodiscard]] Block write_lone_nest(const Part& part, const Step& step);

}  // namespace frit::schedule
