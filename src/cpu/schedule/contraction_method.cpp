// How a contraction uses the registers, and in what order it sums.

#include <algorithm>
#include <cstdlib>

#include "cpu/schedule/contraction.h"
#include "cpu/schedule/vectorise.h"
#include "kernel/contraction.h"
#include "support/arith.h"

namespace frit::schedule::cpu {
namespace {

/// Up to this many rows, each element of the other operand is used too few times to repay packing it.
constexpr std::int64_t kFewRows = 4;
/// With this many, any packing and any short last tile are a small part of the work.
constexpr std::int64_t kManyRows = 1024;
/// The fewest columns that fill a vector, and the shortest sum that repays adding up the lanes of one.
constexpr std::int64_t kMinColumns = 8;
constexpr std::int64_t kMinDot = 16;

/// Terms added in registers between visits to the accumulators in memory: enough to hide the visit, and few
/// enough for the rows of the broadcast operand to stay in the first-level cache.
constexpr std::int64_t kBlock = 768;
/// A sum of more terms than this has blocks of half that length, since its rounding errors matter more.
constexpr std::int64_t kLongSum = 8192;
/// `kBlock` when a few rows multiply a large operand, which then has to be read nearly in memory order.
constexpr std::int64_t kStreamedBlock = 8;
/// Blocks are rounded up to a multiple of this, so that sums of many lengths share few kernels.
constexpr std::int64_t kBlockUnit = 64;
/// The least block along a contiguous axis: two cache lines of float32.
constexpr std::int64_t kRun = 2 * kLineBytes / 4;

/// A long sum with a small result is cut until there are this many tasks, each of at least `kMinPiece` terms.
constexpr std::int64_t kWantedTasks = 16;
constexpr std::int64_t kMinPiece = 1024;
constexpr std::int64_t kMinTaskProducts = std::int64_t{1} << 16;

/// The most rows and vectors in a register tile.
constexpr std::int64_t kMaxRows = 12;
constexpr std::int64_t kMaxVectors = 6;

/// The cost of covering `length` with pieces of `step`. If the length `varies`, the rest goes in pieces that
/// are powers of two, and each of those is there for half of all lengths.
template <typename Cost>
double cover(std::int64_t length, std::int64_t step, bool varies, Cost cost) {
  const auto [pieces, rest] = std::div(length, step);
  if (!varies) return static_cast<double>(pieces) * cost(step) + cost(rest);
  const double each = cost(step) / static_cast<double>(step);
  double total = static_cast<double>(length) * each;
  for (std::int64_t piece = 1; piece < step; piece *= 2)
    total += (cost(piece) - static_cast<double>(piece) * each) / 2;
  return total;
}

class Blocker {
 public:
  Blocker(const Problem& problem, ExprId id)
      : problem_(problem), section_(problem.section), expr_(section_[id]), blocking_{.id = id} {
    const kernel::ContractionAxes axes = kernel::classify_axes(section_, id);
    blocking_.batch = axes.batch;
    blocking_.rows = make_side(expr_.args[0], axes.own[0]);
    blocking_.columns = make_side(expr_.args[1], axes.own[1]);
    if (count(blocking_.rows) > count(blocking_.columns)) std::swap(blocking_.rows, blocking_.columns);
    few_ = count(blocking_.rows);
    many_ = count(blocking_.columns);
    full_lanes_ = problem.target.vector_bytes / size_of(expr_.dtype);
    blocking_.block = blocking_.piece = unit_tile(section_, {});
  }

  Blocking run() {
    order_inner_axes();
    const bool is_long = section_.volume(expr_.over) >= kMinDot;
    const bool runs_along_sum = source_axis(problem_, blocking_.columns.operand) == blocking_.inner.back() &&
                                section_.extent(blocking_.inner.back()) >= kMinDot;
    if (const AxisId axis = shared_vector_axis(); axis != kNoAxis) {
      plan_lanes(axis);
    } else if (is_long && (many_ < kMinColumns || (few_ <= kFewRows && runs_along_sum))) {
      plan_dots();
    } else if (is_long || few_ >= kMinColumns) {
      plan_tiles();
    }
    return blocking_;
  }

  [[nodiscard]] std::int64_t panel_width() {
    // Few rows that run along the sum are best left as they are.
    if (run().method != Method::Tiles) return 0;
    if (blocking_.columns.operand != expr_.args[1]) std::swap(blocking_.rows, blocking_.columns);
    const std::int64_t columns = count(blocking_.columns);
    // A plain matrix gets the panels that suit many rows, so that one copy serves every length of sequence.
    const std::int64_t rows =
        count(blocking_.rows) == length(blocking_.rows) ? kManyRows : capacity(length(blocking_.rows));
    const auto divides = [&](std::int64_t vectors) {
      return vectors * full_lanes_ >= 2 * kMinColumns && columns % (vectors * full_lanes_) == 0;
    };
    if (columns < kMinColumns) return 0;
    const std::int64_t vectors = best_tile(rows, ceil_div(columns, full_lanes_), divides).second;
    return vectors > 0 ? vectors * full_lanes_ : columns <= kMaxVectors * full_lanes_ ? columns : 0;
  }

 private:
  [[nodiscard]] Length count(const Side& side) const { return section_.volume(side.own); }
  [[nodiscard]] Length length(const Side& side) const {
    return side.axis == kNoAxis ? Length(1) : section_.extent(side.axis);
  }

  /// The same within a tile of stitched stages.
  [[nodiscard]] Length length_in_tile(const Side& side) const {
    if (!problem_.stitches_contractions || side.axis == kNoAxis) return length(side);
    const auto [axis, height] = choose_stitched_rows(problem_);
    return axis == side.axis ? height : length(side);
  }

  /// The fastest axis, unless it is too short for a tile and another is longer.
  [[nodiscard]] Side make_side(ExprId operand, AxisSet own) const {
    Side side{operand, own, problem_.fastest(own)};
    for (const AxisId axis : own) {
      if (length(side) < 2 * kMinColumns && section_.extent(axis) > length(side)) side.axis = axis;
    }
    return side;
  }

  /// Whether the operand can be read where it lies, `along` an axis, at no cost beyond the load.
  [[nodiscard]] bool is_ready(ExprId operand, AxisId along) const {
    if (problem_.is_stage[operand]) return true;
    const Expr& source = section_[section_[operand].args[0]];
    return source.kind == ExprKind::Load && source.dtype == expr_.dtype &&
           source.args[0] == kernel::kNoExpr &&
           (along == kNoAxis || !source.axes.has(along) || contiguous_axis(section_, source) == along);
  }

  /// Whether the operand's elements for one term follow those for the term before, with no gap.
  [[nodiscard]] bool has_adjacent_terms(const Side& side) const {
    const ExprId load = largest_load(problem_, side.operand);
    if (load == kernel::kNoExpr) return false;
    const kernel::Index& index = section_.index(section_[load].index);
    return index.stride(side.axis) == 1 &&
           std::any_of(expr_.over.begin(), expr_.over.end(),
                       [&](AxisId axis) { return index.stride(axis) == length(side); });
  }

  /// Whether the operand is windows that run along the sum. Vectors across them would transpose each one.
  [[nodiscard]] bool has_deep_windows(const Side& side) const {
    return kernel::reads_windows(section_, side.operand) &&
           expr_.over.has(source_axis(problem_, side.operand));
  }

  /// As the phases of a transposed convolution are stored, unless its channels come last.
  [[nodiscard]] bool stores_short_runs() const {
    return std::ranges::any_of(section_.stores(), [&](ExprId id) {
      const AxisId axis = contiguous_axis(section_, section_[id]);
      return axis == kNoAxis || section_.extent(axis) < kMinColumns;
    });
  }

  /// Whether the operand lies in memory as packing would leave it: in several panels, each a few vectors
  /// wide.
  [[nodiscard]] bool is_in_panels(const Side& side) const {
    return count(side) > length(side) && length(side) <= kMaxVectors * full_lanes_ &&
           has_adjacent_terms(side);
  }

  void order_inner_axes() {
    const AxisId first = source_axis(problem_, blocking_.rows.operand);
    const AxisId second = source_axis(problem_, blocking_.columns.operand);
    contiguous_ = (AxisSet::of(first) | AxisSet::of(second)) & expr_.over;
    for (const AxisId axis : expr_.over) blocking_.inner.push_back(axis);
    const bool has_windows = kernel::reads_windows(section_, expr_.args[0]);
    const AxisId data = has_windows ? source_axis(problem_, expr_.args[0]) : kNoAxis;
    const auto merit = [&](AxisId axis) {
      return std::tuple(contiguous_.has(axis) && section_.extent(axis) >= kMinColumns, section_.extent(axis),
                        axis == data);
    };
    std::ranges::stable_sort(blocking_.inner, {}, merit);
  }

  /// Cuts the summed axis that has the most blocks, given how many tasks the result alone can feed.
  void cut_sum(Length tasks) {
    const Length terms = section_.volume(expr_.over);
    // Few rows leave little to add up afterwards, so their pieces may be shorter.
    const std::int64_t shortest = few_ <= kFewRows ? kMinPiece / 4 : kMinPiece;
    const Length most =
        smaller(smaller(kWantedTasks / (tasks * section_.volume(blocking_.batch)), terms / shortest),
                terms * few_ * many_ / kMinTaskProducts);
    if (most < 2) return;
    const std::int64_t pieces = floor_power_of_two(most);  // Three would leave one of two threads idle.
    const auto blocks = [&](AxisId axis) { return ceil_div(section_.extent(axis), blocking_.block[axis]); };
    const AxisId axis = *std::ranges::max_element(blocking_.inner, {}, blocks);
    blocking_.piece[axis] =
        std::min(section_.extent(axis), ceil_div(blocks(axis), pieces) * blocking_.block[axis]);
  }

  /// A batch axis along which both operands are contiguous, if the smaller has too few rows for a tile.
  [[nodiscard]] AxisId shared_vector_axis() const {
    const AxisId axis = source_axis(problem_, blocking_.columns.operand);
    const AxisId other = source_axis(problem_, blocking_.rows.operand);
    const bool suits = few_ <= kFewRows && blocking_.batch.has(axis) && section_.extent(axis) >= kMinColumns;
    return suits && (other == axis || blocking_.rows.own.has(other)) ? axis : kNoAxis;
  }

  void plan_lanes(AxisId axis) {
    blocking_.method = Method::Lanes;
    std::swap(blocking_.rows, blocking_.columns);
    blocking_.columns.axis = axis;
    blocking_.rows.axis = problem_.fastest(blocking_.rows.own);
    blocking_.inner = problem_.ordered(expr_.over);
    choose_blocks(usual_block());
    cut_sum(1);
    blocking_.lanes = lanes_for(section_.extent(axis), full_lanes_);
    // Neighbouring windows share elements, so each row takes a register for those as well as an accumulator.
    const std::int64_t most = problem_.target.vector_registers / 2 - 2;
    const std::int64_t rows = capacity(length_in_tile(blocking_.rows));
    blocking_.rows.length = ceil_div(rows, ceil_div(rows, most));
    const std::int64_t vectors =
        std::min(most / blocking_.rows.length, ceil_div(capacity(section_.extent(axis)), blocking_.lanes));
    blocking_.columns.length = std::min(vectors, kFewRows) * blocking_.lanes;
  }

  void plan_dots() {
    blocking_.method = Method::Dots;
    const AxisId along = blocking_.inner.back();
    blocking_.lanes = lanes_for(section_.extent(along), full_lanes_);
    // Eight chains cover the latency of a multiply-add, and leave registers for the sums outside them.
    constexpr std::int64_t kChains = 8;
    const std::int64_t rows = smaller(few_, kFewRows);
    const std::int64_t columns = smaller(many_, std::min(kChains / rows, kFewRows));
    blocking_.rows.length = smaller(rows, length(blocking_.rows));
    blocking_.columns.length = smaller(columns, length(blocking_.columns));
    for (const AxisId axis : blocking_.inner) blocking_.block[axis] = 1;
    blocking_.block[along] = blocking_.lanes * (rows * columns == 1 ? 4 : rows * columns <= 4 ? 2 : 1);
    blocking_.rows.is_packed = many_ >= 4 * kMinColumns && !is_ready(blocking_.rows.operand, along);
    cut_sum(ceil_div(many_, 2 * kFewRows));
  }

  void plan_tiles() {
    blocking_.method = Method::Tiles;
    const bool streams = few_ <= kFewRows &&
                         blocking_.columns.own.has(source_axis(problem_, blocking_.columns.operand)) &&
                         !is_in_panels(blocking_.columns);
    blocking_.nests_sums = few_ <= kFewRows && !streams;
    choose_blocks(streams ? kStreamedBlock : usual_block());
    // A task needs many rows and columns to repay packing them, unless they come in panels.
    const std::int64_t side = is_in_panels(blocking_.rows) || is_in_panels(blocking_.columns) ? 32 : 128;
    cut_sum(streams ? ceil_div(many_, 512) : ceil_div(few_, side) * ceil_div(many_, side));

    // The order of the sum is now fixed, and the rest affects only speed. Vectors should run along the
    // result's fastest axis, and an operand that an earlier stage keeps should be the broadcast one, which
    // takes any layout.
    if (streams) blocking_.columns.axis = source_axis(problem_, blocking_.columns.operand);
    const bool suits_vectors = !streams && !has_deep_windows(blocking_.rows) &&
                               length(blocking_.rows) >= kMinColumns &&
                               !problem_.is_stage[blocking_.rows.operand];
    if (suits_vectors &&
        (problem_.is_stage[blocking_.columns.operand] || length(blocking_.columns) < kMinColumns ||
         (has_deep_windows(blocking_.columns) && !stores_short_runs()) ||
         blocking_.rows.own.has(problem_.fastest(blocking_.rows.own | blocking_.columns.own)))) {
      std::swap(blocking_.rows, blocking_.columns);
    }
    blocking_.lanes = lanes_for(length(blocking_.columns), full_lanes_);
    choose_register_tile();

    const bool is_read_once = count(blocking_.rows) <= blocking_.rows.length;
    const bool is_one_panel =
        length(blocking_.columns) <= blocking_.columns.length || is_in_panels(blocking_.columns);
    const bool is_in_order = source_axis(problem_, blocking_.columns.operand) == blocking_.columns.axis;
    blocking_.columns.is_packed =
        !problem_.is_stage[blocking_.columns.operand] && !(is_read_once && is_in_order) &&
        !(is_one_panel && is_ready(blocking_.columns.operand, blocking_.columns.axis) &&
          (has_adjacent_terms(blocking_.columns) || count(blocking_.rows) < kManyRows / 4));
    const bool is_reused = count(blocking_.columns) > blocking_.columns.length &&
                           !kernel::reads_windows(section_, blocking_.rows.operand);
    blocking_.rows.is_packed =
        !streams && !is_ready(blocking_.rows.operand, is_reused ? blocking_.inner.back() : kNoAxis);
  }

  [[nodiscard]] std::int64_t usual_block() const {
    return section_.volume(expr_.over) > kLongSum ? kBlock / 2 : kBlock;
  }

  /// Shares `budget` terms among the summed axes from the innermost outwards, in blocks of even length.
  void choose_blocks(Length budget) {
    const AxisId innermost = blocking_.inner.back();
    for (const AxisId axis : contiguous_ - AxisSet::of(innermost))
      budget = ceil_div(budget, smaller(kRun, section_.extent(axis)));
    for (auto axis = blocking_.inner.rbegin(); axis != blocking_.inner.rend(); ++axis) {
      const Length extent = section_.extent(*axis);
      const Length most = larger(budget, contiguous_.has(*axis) && few_ > kFewRows ? kRun : 1);
      if (extent > most) {
        const Length even = ceil_div(extent, ceil_div(extent, most));
        const std::int64_t block =
            most >= kRun ? round_up(even, most == usual_block() ? kBlockUnit : kMinDot) : most;
        blocking_.block[*axis] = std::min<Length>(extent, block);
      }
      budget /= blocking_.block[*axis];
    }
  }

  void choose_register_tile() {
    // Such a sum starts at a multiple of the panels' width, so that must not follow from the lengths.
    const bool skips = skips_queries(problem_);
    const auto allowed = [&](std::int64_t vectors) { return !skips || (vectors <= 4 && vectors != 3); };
    const auto [rows, vectors] =
        best_tile(capacity(length_in_tile(blocking_.rows)),
                  ceil_div(capacity(length_in_tile(blocking_.columns)), blocking_.lanes), allowed);
    blocking_.rows.length = rows;
    blocking_.columns.length = vectors * blocking_.lanes;
  }

  /// The rows and vectors of the tile that covers so many in the fewest cycles, edges included. Zeros if no
  /// number of vectors is `allowed`.
  template <typename Allowed>
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> best_tile(std::int64_t all_rows,
                                                                std::int64_t all_vectors,
                                                                Allowed allowed) const {
    const auto cycles = [](std::int64_t rows, std::int64_t vectors) {
      // Two multiply-adds and two loads a cycle, and four cycles until an accumulator is free again. Each
      // row and vector is also a stream from the second-level cache, so a squarer tile is better even when
      // the loads would just keep up.
      if (rows == 0 || vectors == 0) return 0.0;
      const auto [r, v] = std::pair(static_cast<double>(rows), static_cast<double>(vectors));
      return std::max({r * v / 2, (r + v) / 2, 4.0}) + 0.4 + 0.08 * v * v + 0.016 * r * r;
    };
    std::pair<std::int64_t, std::int64_t> best;
    const bool rows_vary = problem_.varying.has(blocking_.rows.axis);
    const bool is_tile = !is_same(length(blocking_.rows), length_in_tile(blocking_.rows));
    const bool is_ragged =
        rows_vary ? !is_tile : length(blocking_.rows) % length_in_tile(blocking_.rows) != 0;
    double least = 0;
    for (std::int64_t vectors = 1; vectors <= std::min(all_vectors, kMaxVectors); ++vectors) {
      for (std::int64_t rows = 1; rows <= std::min(all_rows, kMaxRows) && allowed(vectors); ++rows) {
        if ((rows + 1) * vectors + 2 > problem_.target.vector_registers) break;
        const auto strip = [&](std::int64_t height) {
          return cover(all_vectors, vectors, problem_.varying.has(blocking_.columns.axis),
                       [&](std::int64_t width) { return cycles(height, width); });
        };
        const double total = cover(all_rows, rows, is_ragged, strip);
        if (least != 0 && total >= least) continue;
        least = total;
        best = {rows, vectors};
      }
    }
    return best;
  }

  const Problem& problem_;
  const Section& section_;
  const Expr& expr_;
  Blocking blocking_;
  Length few_;   ///< The smaller of the numbers of rows and columns...
  Length many_;  ///< ...and the larger.
  int full_lanes_;
  AxisSet contiguous_;  ///< The summed axes along which an operand is contiguous.
};

}  // namespace

Blocking choose_blocking(const Problem& problem, ExprId id) { return Blocker(problem, id).run(); }

std::int64_t choose_panel_width(const Problem& problem, ExprId id) {
  return Blocker(problem, id).panel_width();
}

}  // namespace frit::schedule::cpu
