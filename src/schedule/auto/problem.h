#pragma once

// The phases of the automatic scheduler, and the data that they pass along. They are the same for every
// target, and ask the target's `Heuristics` for sizes and costs. In order:
//
// 1. `choose_hoisted`: a value that a larger stage would recompute along some axis becomes a stage itself.
// 2. `form_nests`: stages that can work on the same tile share a nest, and within it a pass.
// 3. `keep_shared`: a value that several passes need is either kept for the later ones or recomputed.
// 4. `Heuristics::write_nest`: each pass gets its loops.

#include <vector>

#include "schedule/schedule.h"
#include "target/target.h"

namespace frit::schedule {

/// Which stages may share loops, if something other than the heuristics has decided that.
struct Grouping {
  std::vector<int> nest{};  ///< By expression. Stages with different numbers go in different nests.
  std::vector<int> pass{};  ///< Likewise, in different passes.
  std::vector<std::vector<AxisId>> orders{};  ///< For each nest, its loops over tiles, outermost first.
};

/// The section, and what is known of it before any nest is formed.
struct Problem {
  const Section& section;
  const Target& target;
  std::vector<AxisId> order;   ///< The axes from the slowest in memory to the fastest.
  std::vector<bool> is_stage;  ///< By expression: stores, reductions and hoisted values.
  AxisSet varying;             ///< Axes whose extents the code takes at launch.

  /// Whether contractions are stitched with other stages, all of which then work on a few rows at a time.
  bool stitches_contractions = false;
  Grouping grouping{};

  /// The members of `axes`, slowest first.
  [[nodiscard]] std::vector<AxisId> ordered(AxisSet axes) const;
  [[nodiscard]] std::vector<AxisId> fastest_first(AxisSet axes) const;
  /// The fastest of `axes`, or `kNoAxis`.
  [[nodiscard]] AxisId fastest(AxisSet axes) const;
};

/// Steps that run in one loop over the tile.
struct Pass {
  AxisSet domain;
  AxisSet over;  ///< What its reductions reduce.
  std::vector<Step> steps;
  bool is_contraction = false;  ///< Then that is its only step.
};

/// How a team holds a box of `held` points of `domain` in its threads' registers.
struct RegisterLayout {
  AxisSet domain{};
  Extents held{};
  std::vector<Loop> loops{};  ///< The register loops that cover `held`.
};

struct Tiling {
  Extents tile;             ///< What the passes work on in turn; small enough to stay in a cache.
  Extents task;             ///< What one task covers; a whole number of tiles.
  RegisterLayout layout{};  ///< With teams: the layout of passes over (part of) the nest's first domain.
};

struct Nest {
  Tiling tiling;
  std::vector<Pass> passes;
  std::vector<AxisId> order{};  ///< Axes whose loops over tasks and tiles come first, in this order.

  /// The steps of all its passes over `domain`.
  [[nodiscard]] std::vector<Step> steps_over(AxisSet domain) const;
};

/// The single pass of a scan or a scatter, while its loops are being chosen.
struct Walk {
  std::vector<AxisId> ordered;  ///< The axes that it walks in order, outermost first.
  AxisSet free;                 ///< The other axes, whose points are independent.
  AxisId side = kNoAxis;        ///< The free axis along which lanes or threads should lie...
  bool is_contiguous = false;   ///< ...and whether the results are contiguous along it.
  Extents task{};
  Block leaf{};
  std::int64_t step = 1;  ///< Of the last ordered loop. A scan can take a whole vector of each line at once.
};

/// The step's body: the expressions that it evaluates, itself first. It stops at those already `ready`.
[[nodiscard]] std::vector<ExprId> body_of(const Section& section, const Step& step,
                                          const std::vector<bool>& ready);

/// The union of the steps' bodies.
[[nodiscard]] std::vector<ExprId> body_of(const Section& section, const std::vector<Step>& steps,
                                          std::vector<bool> ready);

/// The decisions that differ between targets. Costs are those of `kernel::cost`, for one point.
class Heuristics {
 public:
  explicit Heuristics(const Problem& problem) : problem_(problem), section_(problem.section) {}
  virtual ~Heuristics() = default;

  /// Whether `id`, of that `cost`, should be a stage, rather than be recomputed at each point of `domain`.
  [[nodiscard]] virtual bool hoists(ExprId id, int cost, AxisSet domain) const = 0;
  /// The tiling of a nest whose first stages are `core`, which all have one domain.
  [[nodiscard]] virtual Tiling tile(const std::vector<Step>& core) const = 0;
  /// Whether a task can hold a tile of results over `axes`, from the pass that computes them to a later one.
  [[nodiscard]] virtual bool passes_on(const Tiling& /*tiling*/, AxisSet /*axes*/) const { return true; }
  /// The extents of a task, for a nest without contractions whose tiles cut reductions along `reduced`.
  [[nodiscard]] virtual Extents task(const Nest& nest, AxisSet reduced) const = 0;
  /// The least cost at which `writer` keeps a value over `domain` for `reader`, which else recomputes it.
  [[nodiscard]] virtual int keeping_threshold(const Nest& writer, const Nest& reader,
                                              AxisSet domain) const = 0;
  /// `ready` marks the stages, and the values that earlier nests left in memory.
  [[nodiscard]] virtual Block write_nest(const Nest& nest, const std::vector<bool>& ready) const = 0;
  /// The lanes for `length` elements, in a loop that evaluates `body`. Only asked if `has_vector_arithmetic`.
  [[nodiscard]] virtual int lanes(const std::vector<ExprId>& /*body*/, Length /*length*/) const { return 1; }
  /// The width of the panels in which a contraction would best find its right operand, if that were packed
  /// ahead of time. It divides the columns. Zero if packing would not help.
  [[nodiscard]] virtual std::int64_t panel_width(ExprId /*contraction*/) const { return 0; }
  /// Sets `walk.task`, and gives `walk.leaf` the loops over free axes that go outside the ordered loops.
  /// Returns the register loops that go inside them. If the order does not matter, it may clear that list.
  [[nodiscard]] virtual std::vector<Loop> spread(Walk& walk) const = 0;

 protected:
  const Problem& problem_;
  const Section& section_;
};

[[nodiscard]] std::vector<AxisId> order_axes(const Section& section);
void choose_hoisted(Problem& problem, const Heuristics& heuristics);
[[nodiscard]] std::vector<Nest> form_nests(const Problem& problem, const Heuristics& heuristics);
void keep_shared(const Problem& problem, const Heuristics& heuristics, std::vector<Nest>& nests);

/// The load of the most elements that computing `operand` takes, or `kNoExpr`.
[[nodiscard]] ExprId largest_load(const Problem& problem, ExprId operand);
/// The axis along which that load is contiguous, or `kNoAxis`.
[[nodiscard]] AxisId source_axis(const Problem& problem, ExprId operand);

/// Whether the pass adds floats along `axis`.
[[nodiscard]] bool sums_floats(const Section& section, const Pass& pass, AxisId axis);
/// Appends a serial loop by `step` over `length` elements. A long float sum gets outer loops that block it.
void append_serial(std::vector<Loop>& loops, AxisId axis, Length length, std::int64_t step,
                   bool is_float_sum);
/// The axes that `lengths` cuts into pieces, and the varying ones that it might cut at another launch.
[[nodiscard]] AxisSet task_axes(const Problem& problem, const Nest& nest, const Extents& lengths);
/// The loops that cut the section into the nest's tasks, and those that cut a task into tiles.
[[nodiscard]] std::vector<Loop> grid_loops(const Problem& problem, const Nest& nest);
[[nodiscard]] std::vector<Loop> tile_loops(const Problem& problem, const Nest& nest);

/// The length to choose tiles and vectors for: its `capacity`, unless they could decide the order of a sum.
[[nodiscard]] Length planned(const Problem& problem, Length length);

/// How many pieces of `lengths` cover `axes`.
[[nodiscard]] Length count_pieces(const Section& section, const Extents& lengths, AxisSet axes);
/// Grows `tile` along the `reduced` axes, by whole tiles, until it cuts them into `allowed` pieces at most.
[[nodiscard]] Extents limit_pieces(const Problem& problem, const Extents& tile, AxisSet reduced,
                                   Length allowed);
/// The axes that `lengths` cuts into pieces.
[[nodiscard]] AxisSet cut_axes(const Section& section, const Extents& lengths);
[[nodiscard]] Length volume(const Extents& lengths, AxisSet axes);

}  // namespace frit::schedule
