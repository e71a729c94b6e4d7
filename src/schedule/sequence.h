#pragma once

// What the scheduler, the legality check and lowering all need to know of scans and scatters.
//
// A team has three ways to scatter. By default each thread walks whole lines, and updates their elements in
// turn. If a pass puts threads along the turns, it `uses_atomics`. If its step `sorts`, the loops over the
// `Scatter::updates` give way to a walk of the sorted updates, which the threads that the register loops
// leave spare share out.

#include "schedule/schedule.h"

namespace frit::schedule {

/// Whether a scan or a scatter gives the same bits however its elements are grouped.
[[nodiscard]] bool is_associative(const Expr& expr);

/// The axis along which a scan's elements follow each other. Any others of its sequence lie outside that one.
[[nodiscard]] AxisId scanned_axis(const Section& section, ExprId scan);

/// The bytes of an element as it goes from thread to thread through scratch memory: at least a bank's width.
[[nodiscard]] inline int cell_size(DType dtype) { return size_of(dtype) == 8 ? 8 : 4; }

/// The parts of a section that scatters, which has no other store. For `table[ids] += g` with `g` of shape
/// (100, 64), there are 100 updates, each of which adds a row of 64 to one of the table's places.
struct Scatter {
  explicit Scatter(const Section& section);

  ExprId store;
  ExprId place = kernel::kNoExpr;  ///< The checked index. Absent if there is only one place.
  Length places = 1;
  AxisSet turns;    ///< The axes along which a place may repeat.
  AxisSet updates;  ///< Those, and the axes along which each line has indices of its own.
  AxisSet row;      ///< The other axes.
};

/// Whether a team can apply the scatter's updates in any order, each in one indivisible step.
[[nodiscard]] bool has_atomic(const Expr& store);
[[nodiscard]] bool uses_atomics(const Section& section, const Block& leaf);

/// The most updates that a task with atomics gathers in scratch memory: so many 16-bit terms fit in 32 bits.
inline constexpr std::int64_t kMaxGatheredUpdates = std::int64_t{1} << 16;

/// Whether the updates can be counted in 31 bits, and a place and an update's number fit 64 bits together.
[[nodiscard]] bool can_sort(const Section& section, const Scatter& scatter);

}  // namespace frit::schedule
