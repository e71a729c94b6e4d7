#pragma once

// Distributes the points of a pass over the threads of a team and their registers.

#include <algorithm>
#include <vector>

#include "length/steps.h"
#include "runtime/cuda/wave.h"
#include "schedule/auto/problem.h"

namespace frit::schedule::cuda {

using frit::cuda::kBlockThreads;

/// Tasks that keep a large GPU busy: two teams on each of some 128 multiprocessors, and eight to fill them.
inline constexpr std::int64_t kBusyTasks = 256;
inline constexpr std::int64_t kFullTasks = 1024;

/// How closely a choice follows the lengths that vary. For fixed ones there is no difference.
enum class Fit : std::uint8_t {
  Tight,  ///< Each length gets just the loops that it would if it were fixed.
  Exact,  ///< It gets the same tile and the same order of sums, but perhaps more threads that have no work.
  Loose,  ///< The choice changes no bit, so it is made once for a wide range.
};

/// `Loose` unless a reduction rounds. Stitched contractions are `Tight`, since whether they are swept depends
/// on which of their passes have equal loops.
[[nodiscard]] Fit fit_for(const Problem& problem);

/// The length that a `Loose` choice is made for. It still varies if it is longer than any layout.
[[nodiscard]] Length loosely(Length length);

/// A size of at most `most` that cuts `count` into the fewest pieces, as evenly as the fit allows.
[[nodiscard]] std::int64_t even_share(Length count, std::int64_t most, Fit fit);

/// Builds a `RegisterLayout`. Faster axes get the lower bits of the thread's number, so a warp's accesses
/// coalesce.
class LayoutBuilder {
 public:
  /// Covers part of `lengths` along the axes of `order`, fastest first, with vectors along the first.
  LayoutBuilder(const Extents& lengths, const std::vector<AxisId>& order, int lanes, Fit fit = Fit::Loose);

  /// The vectors that it takes to cover `axes`.
  [[nodiscard]] Length vectors(AxisSet axes) const;
  /// The serial trips that it takes to cover `axes`, with the threads and registers assigned so far.
  [[nodiscard]] Length trips(AxisSet axes) const;
  /// How far along `axis` those threads and registers extend.
  [[nodiscard]] std::int64_t reach(AxisId axis) const;

  /// Multiplies the threads along `axes` by up to `most`, a power of two, leaving few of them idle.
  void add_threads(AxisSet axes, std::int64_t most);
  /// Multiplies each thread's registers along `axes` by up to `most`.
  void add_registers(AxisSet axes, std::int64_t most);

  [[nodiscard]] RegisterLayout finish() const;

 private:
  struct AxisLayout {
    AxisId axis;
    std::int64_t lanes;
    Length vectors;
    std::int64_t threads = 1;
    std::int64_t registers = 1;

    [[nodiscard]] Length trips() const { return ceil_div(vectors, threads * registers); }
  };

  /// The threads that the slowest axis can take without a look at its length, since no other has work for
  /// them. Any past its end hold identities in the highest bits of a thread's number, which changes no sum.
  [[nodiscard]] std::int64_t unwanted_threads(const AxisLayout& share) const;

  Extents lengths_;
  Fit fit_;
  std::vector<AxisLayout> shares_;
};

/// The member of `axes` along which some store is contiguous, or else the fastest.
[[nodiscard]] AxisId stored_along(const Problem& problem, AxisSet axes);

/// Whether most of what `body` accesses along `axis` is aligned for vectors of `lanes`.
[[nodiscard]] bool stays_aligned(const Section& section, const std::vector<ExprId>& body, AxisId axis,
                                 int lanes, Fit fit);
/// Lanes along `axis` for code that evaluates `body`: enough for the widest accesses that stay aligned.
[[nodiscard]] int choose_lanes(const Section& section, const std::vector<ExprId>& body, AxisId axis,
                               Fit fit = Fit::Loose);
/// The same if every row were aligned.
[[nodiscard]] int widest_lanes(const Section& section, const std::vector<ExprId>& body, AxisId axis, Fit fit);

/// Appends the register loops of `layout` over `axes`.
void append_registers(std::vector<Loop>& loops, const RegisterLayout& layout, AxisSet axes);

/// A leaf that covers `lengths` of the steps' domain with `layout`.
[[nodiscard]] Block write_pass(const Problem& problem, const Pass& pass, const RegisterLayout& layout,
                               const Extents& lengths);

/// The bytes that one element of a kept value takes in shared memory.
[[nodiscard]] inline int shared_size(DType dtype) { return is_narrow_float(dtype) ? 4 : size_of(dtype); }

/// The same for a transposed copy.
[[nodiscard]] inline int transposed_size(DType dtype) { return std::max(4, size_of(dtype)); }
/// More lanes than this would need a tile of over 64 by 64 to avoid bank conflicts.
inline constexpr int kMaxTransposedLanes = 8;

/// Assigns threads so that a warp spans all of shared memory's banks along `order[0]`, and continues along
/// `order[1]`. If rows have an odd length there are then no bank conflicts, whichever way the rows run.
[[nodiscard]] LayoutBuilder spread_by_banks(const Extents& lengths, const std::vector<AxisId>& order,
                                            int lanes, int element_bytes, Fit fit = Fit::Loose);

/// A leaf that copies `lengths` of a value into shared memory, reading along its contiguous axis `source`.
/// There each element takes `element_bytes`.
[[nodiscard]] Block write_copy(const Problem& problem, const Step& step, AxisId source,
                               const Extents& lengths, int element_bytes);

}  // namespace frit::schedule::cuda
