#pragma once

// A schedule says how a section is looped over, as plain data. It is a list of nests, each a tree of loops. A
// leaf of the tree is a pass, and holds steps, which name the expressions that it computes:
//
//     grid i0 by 8
//       serial i0 by 1, serial i1 by 64, vector i1 by 16:  %4, %5     keep x + mask, and take its maximum
//       serial i0 by 1, serial i1 by 64, vector i1 by 16:  %9         store exp(%4 - %5)
//
// Expressions that no step names are recomputed wherever they are used. A step's value is kept for later
// passes, in a place that follows from the tree: in registers, if its users have the same register loops;
// else in the task's scratch memory, sized for a tile of the innermost block around all its users; or, if a
// later nest reads it, in the workspace, a temporary that all tasks share.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "kernel/section.h"

namespace frit::schedule {

using kernel::AxisId;
using kernel::AxisSet;
using kernel::Expr;
using kernel::ExprId;
using kernel::ExprKind;
using kernel::kNoAxis;
using kernel::Section;

/// A length for each axis.
using Extents = Lengths;

enum class Role : std::uint8_t {
  Grid,    ///< Its trips are independent tasks. Only the first loops of a nest have this role.
  Serial,  ///< Over a reduced axis each has its own accumulators, so nested ones make a blocked sum.
  /// A register loop along a contraction's sum, in which each trip takes the `by` terms of a matrix atom. The
  /// two loops inside it lay out the result as target/atom.h says.
  Matrix,
  Unrolled,  ///< A register loop: fully unrolled, with each trip's values in registers of their own.
  Vector,    ///< A register loop too, in which each trip is one vector of `by` lanes.
};

inline constexpr std::array kRoleNames{"grid", "serial", "matrix", "unrolled", "vector"};

/// The most threads that a schedule can name, on any target.
inline constexpr int kMaxTeamSize = 256;

/// The most trips that copies can run ahead.
inline constexpr int kMaxAhead = 7;

/// Up to this stride, a strided vector is loaded as contiguous vectors and shuffled, not gathered.
inline constexpr std::int64_t kMaxShuffledStride = 8;

/// Cuts the range of `axis` that the enclosing loops have left into pieces of `by`. The last may be short.
/// Register loops come last in a leaf. Unless the target `masks_tails`, each follows a Serial loop of that
/// leaf over the same axis, which peels off the last piece.
struct Loop {
  AxisId axis;
  Length by;  ///< Only that of a grid loop can vary.
  Role role;
  /// For a serial loop over a reduced axis: it reuses the outer loop's accumulators, if they are registers.
  bool continues_sum = false;
  /// For a register loop on a target with teams: its trips are distributed cyclically over this many threads,
  /// whose numbers lie `thread_stride` apart. Both are powers of two. Threads that get the same trips of all
  /// a leaf's loops do the same work, and only one of them stores it.
  int threads = 1;
  int thread_stride = 1;
  /// A gap in those numbers: the threads form this many equal groups, which lie `group_stride` apart.
  int groups = 1;
  int group_stride = 1;
  /// For a serial loop of a block whose first passes copy values into scratch memory: those run this many
  /// trips ahead of its other passes. The block's loops from this one inwards count their trips together.
  int ahead = 0;
  /// For a grid loop: in each task, the axis along which this load is contiguous starts up to 15 elements
  /// early, and those are masked. So vectors are aligned even in rows of an odd length.
  ExprId aligned_to = kernel::kNoExpr;

  [[nodiscard]] bool is_in_registers() const { return role >= Role::Matrix; }
  /// The bits of a thread's number that say which trips it takes.
  [[nodiscard]] int thread_bits() const {
    return (threads / groups - 1) * thread_stride | (groups - 1) * group_stride;
  }
  bool operator==(const Loop&) const = default;
};

struct Step {
  ExprId expr;
  /// If grid loops cut a reduction's axes, each piece leaves a partial result. A step with this flag, in a
  /// later nest, combines them in a fixed order.
  bool combines = false;
  /// Later nests read this value instead of recomputing it. Reductions are read even without this flag.
  bool outlives_nest = false;
  /// A store that bypasses the caches where its alignment allows.
  bool streams = false;
  /// The axes of a kept value as they lie in memory, the fastest last. If empty, they follow its loops.
  std::vector<AxisId> layout{};
  /// If not zero, the fastest axis is cut into panels this wide, and each panel is contiguous in memory.
  std::int64_t panel = 0;
  /// Unused elements after each row of a kept value, which avoid bank conflicts down its columns.
  std::int64_t padding = 0;
  /// For a kept value read by columns: elements are padded to a bank's width, and rows to an odd length.
  bool is_transposed = false;
  /// For a scatter on a target with teams: it first sorts its indices, so that each element's updates lie
  /// together.
  bool sorts = false;
  /// Only the passes beside its own, in the same block, read it. Any others compute it again.
  bool is_local = false;
  /// For a maximum: the passes beside its own read the maximum so far, and their sums are rescaled as it
  /// grows.
  bool runs = false;
};

/// The fastest `Prefetch::pace`, in bytes. Each cache line of it is an instruction.
inline constexpr std::int64_t kMaxPace = 512;

/// Prefetches `distance` elements ahead of where a leaf accesses `expr`: a load, a store or a kept value.
struct Prefetch {
  ExprId expr;
  Length distance;
  bool varies = false;  ///< Whether the distance depends on extents that are passed at launch.
  /// If not zero, the leaf instead fetches one long run of a load's buffer, this many bytes each time its
  /// innermost loop goes round. The run starts `distance` elements past the task's first. So a matmul fetches
  /// the weights of the next task, evenly, while it multiplies.
  Length pace = 0;
};

/// A node of the tree: loops around either other blocks or, in a leaf, steps.
struct Block {
  std::vector<Loop> loops{};
  std::vector<Block> children{};
  std::vector<Step> steps{};
  std::vector<Prefetch> prefetches{};
};

/// The nests run in order, each after the one before has finished on every thread.
struct Schedule {
  std::vector<Block> nests;
};

/// The axes that a step loops over.
[[nodiscard]] inline AxisSet domain(const Section& section, const Step& step) {
  return step.combines ? section[step.expr].axes : section[step.expr].domain();
}

[[nodiscard]] inline bool accumulates(const Section& section, const Step& step) {
  return section[step.expr].kind == ExprKind::Reduce && !step.combines;
}

/// The axes along which a step adds up terms. Empty unless it `accumulates`.
[[nodiscard]] inline AxisSet reduced_axes(const Section& section, const Step& step) {
  return step.combines ? AxisSet() : section[step.expr].over;
}

/// Whether it is a reduction whose rounding depends on the order of its terms.
[[nodiscard]] inline bool depends_on_order(const Expr& expr) {
  return expr.kind == ExprKind::Reduce && is_float(expr.dtype) && !graph::info(expr.op).exact;
}

/// Null unless the leaf runs on matrix atoms.
[[nodiscard]] inline const Loop* matrix_loop(const Block& leaf) {
  const auto found = std::ranges::find(leaf.loops, Role::Matrix, &Loop::role);
  return found == leaf.loops.end() ? nullptr : &*found;
}

/// The axis along which an access is contiguous, or `kNoAxis`. Sliding windows have two: the longer.
[[nodiscard]] AxisId contiguous_axis(const Section& section, const Expr& access);

/// A tile that is one element long along `axes`, and covers the whole of the other axes.
[[nodiscard]] Extents unit_tile(const Section& section, AxisSet axes);

[[nodiscard]] std::string to_string(const Loop& loop);
[[nodiscard]] std::string to_string(const Section& section, const Schedule& schedule);

}  // namespace frit::schedule
