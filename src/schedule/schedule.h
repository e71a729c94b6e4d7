#pragma once

// A schedule says how a section is looped over, as plain data: a tree of loops with steps at its leaves.
//
//     grid i0 by 8
//       serial i0 by 1, serial i1 by 64, vector i1 by 16:  %4, %5     keep x + mask, and take its maximum
//       serial i0 by 1, serial i1 by 64, vector i1 by 16:  %9         store exp(%4 - %5)
//
// Expressions that no step names are recomputed inside the steps that use them. Where a step's value is kept
// follows from the tree: in registers if its users' loops leave it in the same ones; else in the scratch
// memory of the innermost block that also holds all its users, sized for that block's tile; or in the
// launch's workspace if a later nest reads it.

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
using Extents = std::vector<std::int64_t>;

enum class Role : std::uint8_t {
  Grid,    ///< Its trips are independent tasks. Only the first loops of a nest have this role.
  Serial,  ///< Each serial loop over a reduced axis has its own accumulators, which is how sums are blocked.
  Unrolled,  ///< Its trips are side by side in registers.
  Vector,    ///< Likewise, and each trip is one vector of `step` lanes.
};

inline constexpr std::array kRoleNames{"grid", "serial", "unrolled", "vector"};

/// The most threads that a schedule can name, on any target.
inline constexpr int kMaxTeamSize = 256;

/// A vector whose elements lie up to this far apart is read as whole vectors and shuffled, rather than
/// gathered.
inline constexpr std::int64_t kMaxShuffledStride = 8;

/// Cuts the stretch of `axis` that the enclosing loops have left into pieces of `step`. The last may be
/// short. Unrolled and Vector loops come last in a leaf. Unless the target `masks_tails`, each follows a
/// Serial loop of that leaf over the same axis, which sets apart the last piece.
struct Loop {
  AxisId axis;
  std::int64_t step;
  Role role;
  /// For a serial loop over a reduced axis: it goes on with the registers of the loop outside, if that has
  /// any.
  bool continues_sum = false;
  /// For a loop in registers, if the target has teams: its trips are dealt out in turn to this many threads
  /// of the team, whose numbers lie `thread_stride` apart. Both are powers of two. Threads that no loop of a
  /// leaf tells apart do the same work, and one of them stores it.
  int threads = 1;
  int thread_stride = 1;

  [[nodiscard]] bool is_in_registers() const { return role == Role::Unrolled || role == Role::Vector; }
  /// The bits of a thread's number that say which trips it takes.
  [[nodiscard]] int thread_bits() const { return (threads - 1) * thread_stride; }
  bool operator==(const Loop&) const = default;
};

struct Step {
  ExprId expr;
  /// A reduction whose axes the grid cuts leaves one partial result for each piece. This step of a later nest
  /// adds them up, in a fixed order.
  bool combines = false;
  /// Later nests read this value instead of recomputing it. They always read a reduction.
  bool outlives_nest = false;
  /// A store that bypasses the caches where its alignment allows.
  bool streams = false;
  /// The axes of a kept value as they lie in memory, the fastest last. If empty, they follow its loops.
  std::vector<AxisId> layout{};
  /// If not zero, the fastest axis is cut into panels this wide, and each panel is kept in one piece.
  std::int64_t panel = 0;
  /// Unused elements after each row of a kept value, which spread its columns over the banks of a memory.
  std::int64_t padding = 0;
  /// A kept value that is read down its columns. Each element fills a bank, and rows are of odd length.
  bool is_transposed = false;
};

/// Asks for the memory that lies `distance` elements past a leaf's points in a load, a store or a kept value.
struct Prefetch {
  ExprId expr;
  std::int64_t distance;
  bool varies = false;  ///< Whether the distance follows from varying extents.
};

/// Loops around either other blocks or steps.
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

/// One element along `axes`, and the whole of the others.
[[nodiscard]] Extents unit_tile(const Section& section, AxisSet axes);

[[nodiscard]] std::string to_string(const Loop& loop);
[[nodiscard]] std::string to_string(const Section& section, const Schedule& schedule);

}  // namespace frit::schedule
