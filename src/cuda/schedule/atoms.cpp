#include "cuda/schedule/atoms.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "cuda/schedule/contraction.h"
#include "kernel/contraction.h"
#include "schedule/fragments.h"
#include "schedule/tree.h"

namespace frit::schedule::cuda {
namespace {

/// A block for each multiprocessor of a large GPU.
constexpr std::int64_t kWantedBlocks = kBusyTasks / 2;
/// The sums of one warp. With fewer it spends its time loading fragments, and more would not leave registers
/// for a second block.
constexpr std::int64_t kLeastSums = std::int64_t{16} * 32;
constexpr std::int64_t kMostSums = std::int64_t{64} * 32;
/// The most lines, of 8 elements each, along one side of a block's tile.
constexpr std::int64_t kMostLines = 32;
/// Tensor cores truncate their sums, so the error grows with each instruction. Past twice this many terms
/// they start afresh, at the cost of a second set of registers.
constexpr std::int64_t kChainedTerms = 8192;
/// Shared memory for all the copies of both operands, less a fifth for their padding.
constexpr std::int64_t kStagedBytes = (frit::cuda::kMaxSharedBytes - kMergingBytes) / 10 * 8;

/// How many warps share each sum. It follows from the sizes alone, so that an epilogue changes no bit.
int warps_along_sum(const Problem& problem, ExprId id) {
  const Section& section = problem.section;
  const Expr& expr = section[id];
  const std::int64_t terms = atom_of(problem, id)->terms;
  const Length spare = kWantedBlocks * kBlockWarps * kLeastSums / section.volume(expr.axes);
  const Length worthwhile = section.volume(expr.over) / (4 * terms);
  const Length possible = ceil_div(section.extent(order_sum(problem, expr)[0]), terms);
  return static_cast<int>(floor_power_within(smaller(spare, smaller(worthwhile, possible)), 1, kBlockWarps));
}

/// One operand's own axes, of which a warp's instruction covers 8 elements of the first: a *line*.
class Side {
 public:
  Side(const Problem& problem, AxisId first, AxisSet own) {
    if (first != kNoAxis)
      parts_.push_back({first, ceil_div(length_for(problem, first), MatrixAtom::kColumns)});
    for (const AxisId axis : problem.fastest_first(own - AxisSet::of(first)))
      parts_.push_back({axis, length_for(problem, axis)});
  }

  [[nodiscard]] Length lines() const {
    Length count = 1;
    for (const Part& part : parts_) count *= part.units;
    return count;
  }

  /// Covers up to `lines`, with `warps` at most.
  void spread(std::int64_t lines, int warps) {
    std::int64_t registers = lines / warps;
    int left = warps;
    for (Part& part : parts_) {
      // Warps go where they leave few registers idle, or else on the last axis.
      const auto fills = [&](std::int64_t count) {
        return part.units.varies() || 4 * round_up(part.units, count) <= 5 * part.units;
      };
      while (left > 1 && part.warps * registers < part.units &&
             (&part == &parts_.back() || fills(2 * part.warps))) {
        part.warps *= 2;
        left /= 2;
      }
      part.registers = even_share(ceil_div(part.units, part.warps), registers, Fit::Loose);
      registers /= part.registers;
    }
  }

  /// Adds its loops, with its warps from `stride` up. That of its first axis is returned instead.
  std::optional<Loop> lay_out(RegisterLayout& layout, int& stride,
                              Loop (*first_loop)(AxisId, int, int)) const {
    std::optional<Loop> first;
    for (const Part& part : parts_) {
      const std::int64_t reach = (first ? 1 : MatrixAtom::kColumns) * part.warps * part.registers;
      layout.held[part.axis] = reach;
      if (!first) {
        first = first_loop(part.axis, part.warps, stride);
      } else if (reach > 1) {
        layout.loops.push_back(
            {part.axis, 1, Role::Unrolled, false, part.warps, part.warps == 1 ? 1 : stride});
      }
      stride *= part.warps;
    }
    return first;
  }

 private:
  /// No tile is longer than `kMostLines`.
  static Length length_for(const Problem& problem, AxisId axis) {
    const Length extent = problem.section.extent(axis);
    return extent > kMostLines * MatrixAtom::kColumns ? extent : loosely(extent);
  }

  struct Part {
    AxisId axis;
    Length units;
    int warps = 1;
    std::int64_t registers = 1;
  };
  std::vector<Part> parts_;
};

RegisterLayout lay_out_sums(const Problem& problem, ExprId id) {
  const Section& section = problem.section;
  const Expr& expr = section[id];
  const Sides sides = choose_sides(problem, id);
  const AxisSet left = section[sides.row_operand].axes;
  const AxisSet right = section[sides.column_operand].axes;
  std::array both{Side(problem, sides.rows, left - right - expr.over),
                  Side(problem, sides.columns, right - left - expr.over)};

  // The block's tile, and then each warp's, is as square as it can be, which loads the least for its
  // products.
  const int shared = warps_along_sum(problem, id);
  const int warps = kBlockWarps / shared;
  const std::int64_t sums =
      floor_power_within(section.volume(expr.axes) / (kWantedBlocks * warps), kLeastSums, kMostSums);
  std::array<std::int64_t, 2> lines{1, 1};
  const auto can_grow = [&](int side) {
    return lines[side] < kMostLines && lines[side] < both[side].lines();
  };
  while (lines[0] * lines[1] * MatrixAtom::kColumns * MatrixAtom::kColumns < sums * warps &&
         (can_grow(0) || can_grow(1))) {
    if (!can_grow(0) && lines[0] == 1 && lines[1] >= 4 * warps)
      break;  // Half of each instruction is idle already.
    lines[can_grow(0) && (lines[0] < lines[1] || !can_grow(1)) ? 0 : 1] *= 2;
  }
  std::array<int, 2> counts{1, 1};
  while (counts[0] * counts[1] < warps) {
    const std::array each{lines[0] / counts[0], lines[1] / counts[1]};
    if (each[0] <= 2 && each[1] == 1) break;
    counts[each[0] > std::max<std::int64_t>(each[1], 2) ? 0 : 1] *= 2;
  }
  for (const int side : {0, 1}) both[side].spread(lines[side], counts[side]);

  RegisterLayout layout{.domain = expr.axes, .held = unit_tile(section, expr.axes)};
  int stride = kWarpThreads * shared;
  const std::optional<Loop> rows = both[0].lay_out(layout, stride, atom_rows);
  const std::optional<Loop> columns = both[1].lay_out(layout, stride, atom_columns);
  for (const std::optional<Loop>& loop : {rows, columns}) {
    if (loop) layout.loops.push_back(*loop);
  }
  for (const AxisId axis : expr.axes) layout.held[axis] = std::min(layout.held[axis], section.extent(axis));
  return layout;
}

/// The terms that one trip copies: rows of 128 bytes, and two instructions for each warp.
std::int64_t staged_terms(const Problem& problem, ExprId id) {
  return std::max(4, 2 * warps_along_sum(problem, id)) * atom_of(problem, id)->terms;
}

}  // namespace

const MatrixAtom* atom_of(const Problem& problem, ExprId id) {
  const Section& section = problem.section;
  const Expr& expr = section[id];
  const DType dtype = kernel::factor_dtype(section, id);
  // A product that waits for memory would lose accuracy to TF32 for nothing.
  if (section.volume(expr.over) < 8 || (dtype == DType::F32 && !is_tiled(section, id))) return nullptr;
  return problem.target.atom_for(dtype);
}

bool uses_atoms(const Problem& problem, ExprId id) {
  const Section& section = problem.section;
  const Expr& expr = section[id];
  if (problem.stitches_contractions || atom_of(problem, id) == nullptr) return false;
  for (const ExprId operand : section.operands(id)) {
    if (problem.is_stage[operand] || !section[operand].axes.covers(expr.over)) return false;
  }
  // A few vectors by a large matrix gain from the copies that run ahead, and from the warps that share a sum.
  const kernel::ContractionAxes axes = kernel::classify_axes(section, id);
  const Length longer = larger(section.volume(axes.own[0]), section.volume(axes.own[1]));
  return is_tiled(section, id) || smaller(longer, section.volume(expr.over)) >= 256;
}

Tiling tile_for_atoms(const Problem& problem, ExprId id) {
  const Section& section = problem.section;
  const Expr& expr = section[id];
  const RegisterLayout layout = lay_out_sums(problem, id);
  Extents tile = layout.held;
  // Only sums too long for the few blocks that they have are cut, since adding the pieces is a second launch.
  const Length blocks = ceil_div(section.volume(expr.axes), kLeastSums);
  const Length terms = section.volume(expr.over);
  if (terms > 2 * kChainedTerms && 2 * blocks < kWantedBlocks) {
    const std::vector<AxisId> sum = order_sum(problem, expr);
    const auto unit = [&](AxisId axis) { return axis == sum[0] ? staged_terms(problem, id) : 1; };
    const auto trips = [&](AxisId axis) { return ceil_div(section.extent(axis), unit(axis)); };
    const AxisId cut = *std::ranges::max_element(sum, {}, trips);
    const Length pieces = smaller(kFullTasks / blocks, 4 * terms / kChainedTerms);
    tile[cut] = std::min(tile[cut], ceil_div(trips(cut), pieces) * unit(cut));
  }
  return {tile, tile, layout};
}

Block write_with_atoms(const Problem& problem, const Pass& pass, const Tiling& tiling) {
  const Section& section = problem.section;
  const ExprId id = pass.steps[0].expr;
  const Expr& expr = section[id];
  const MatrixAtom& atom = *atom_of(problem, id);
  const Sides sides = choose_sides(problem, id);
  const std::vector<AxisId> sum = order_sum(problem, expr);
  const int shared = warps_along_sum(problem, id);
  Extents stretch = tiling.tile;
  for (const AxisId axis : sum) stretch[axis] = 1;
  std::int64_t bytes = 0;  // For each term.
  for (const auto& [operand, across] :
       {std::pair(sides.row_operand, sides.rows), std::pair(sides.column_operand, sides.columns)}) {
    std::int64_t elements = across == kNoAxis ? 16 : round_up(room_for(stretch[across]), 16);
    for (const AxisId axis : section[operand].axes - AxisSet::of(across)) elements *= room_for(stretch[axis]);
    bytes += elements * size_of(atom.dtype);
  }
  std::int64_t step = staged_terms(problem, id);
  while (2 * bytes * step > kStagedBytes && step > shared * atom.terms) step /= 2;
  stretch[sum[0]] = std::min<Length>(tiling.tile[sum[0]], step);

  // From the inside out: the loops of one chain of instructions, which copy ahead, and those over the chains.
  std::vector<Loop> chain;
  Block outer;
  Length room = volume(tiling.tile, expr.over) > 2 * kChainedTerms ? kChainedTerms : 2 * kChainedTerms;
  for (const AxisId axis : sum) {
    const Length length = std::min(tiling.tile[axis], larger(room, stretch[axis]));
    if (length > stretch[axis]) chain.insert(chain.begin(), {axis, stretch[axis], Role::Serial});
    if (length < tiling.tile[axis])
      outer.loops.insert(outer.loops.begin(), {axis, length, Role::Serial, true});
    room /= length;
  }
  if (!chain.empty())
    chain[0].ahead = static_cast<int>(std::clamp<std::int64_t>(kStagedBytes / (bytes * step) - 1, 1, 3));
  outer.loops.insert(outer.loops.end(), chain.begin(), chain.end());

  Block multiply{.loops = {{sum[0], atom.terms, Role::Matrix, false, shared, shared == 1 ? 1 : kWarpThreads}},
                 .steps = pass.steps};
  append_registers(multiply.loops, tiling.layout, expr.axes);
  outer.children = {copy_matrices(problem, sides.row_operand, atom, sum[0], sides.rows, stretch),
                    copy_matrices(problem, sides.column_operand, atom, sum[0], sides.columns, stretch),
                    std::move(multiply)};
  return outer;
}

void gather_results(const Problem& problem, Block& nest) {
  const Section& section = problem.section;
  const Block& last = nest.children.back();
  if (last.steps.empty() || last.loops.empty()) return;
  const Loop& columns = last.loops.back();
  const Loop model = atom_columns(columns.axis);
  if (columns.role != model.role || columns.by != model.by ||
      columns.threads / columns.groups != model.threads)
    return;
  const auto is_narrow_store = [&](const Step& step) {
    const Expr& expr = section[step.expr];
    return expr.kind == ExprKind::Store && size_of(expr.dtype) == 2 && !expr.overwrites &&
           contiguous_axis(section, expr) == columns.axis && section[expr.args[0]].axes == expr.axes &&
           !problem.is_stage[expr.args[0]];
  };
  if (!std::ranges::all_of(last.steps, is_narrow_store)) return;

  Extents tile = unit_tile(section, {});
  for (const Loop& loop : nest.loops) tile[loop.axis] = std::min(tile[loop.axis], loop.by);
  // Each element takes a word there, and four rows of eight words are written at once.
  constexpr int kLanes = 4;
  const std::int64_t length = round_up(room_for(tile[columns.axis]), model.by);
  if (length < kWarpThreads) return;  // Shorter rows would meet in the banks, one way or the other.
  const AxisSet axes = domain(section, last);
  std::vector<AxisId> order = problem.fastest_first(axes - AxisSet::of(columns.axis));
  order.insert(order.begin(), columns.axis);
  Block keep{.loops = last.loops};
  for (const Step& store : last.steps) {
    const ExprId value = section[store.expr].args[0];
    if (!holds(keep, value))
      keep.steps.push_back({.expr = value, .padding = round_up(length, 16) + 8 - length});
  }
  const int lanes = std::min(kLanes, choose_lanes(section, {last.steps[0].expr}, columns.axis));
  LayoutBuilder rows = spread_by_banks(tile, order, lanes, kLanes);
  rows.add_registers(axes, kLanes);

  Block gathered = nest;
  gathered.children.back() = {
      .children = {std::move(keep), write_pass(problem, {axes, {}, last.steps}, rows.finish(), tile)}};
  if (fits_in_scratch(section, gathered, unit_tile(section, {}), frit::cuda::kMaxSharedBytes))
    nest = std::move(gathered);
}

Block copy_matrices(const Problem& problem, ExprId operand, const MatrixAtom& atom, AxisId terms,
                    AxisId across, const Extents& stretch) {
  const AxisId source = source_axis(problem, operand);
  const bool runs_across = across != kNoAxis && source == across;
  Step step{
      .expr = operand,
      .layout = problem.ordered(problem.section[operand].axes - AxisSet::of(terms) - AxisSet::of(across))};
  for (const AxisId axis : {runs_across ? terms : across, runs_across ? across : terms}) {
    if (axis != kNoAxis) step.layout.push_back(axis);
  }
  return write_copy(problem, step, source, stretch, size_of(atom.dtype));
}

}  // namespace frit::schedule::cuda
