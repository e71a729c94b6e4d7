#include "cpu/schedule/vectorise.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "length/estimate.h"

namespace frit::schedule::cpu {
namespace {

/// Bytes of a lane that holds this value, or 0 for a mask.
int lane_bytes(const Expr& expr) {
  if (expr.dtype == DType::Bool) return expr.is_access() ? 1 : 0;
  return is_narrow_float(expr.dtype) ? 4 : size_of(expr.dtype);
}

/// What one vector of `expr` along `axis` costs beyond `kernel::cost`.
double penalty(const Section& section, const Expr& expr, AxisId axis, int lanes, const Extents& tile) {
  constexpr double kGatherPerLane = 1.5;
  constexpr double kScatterPerLane = 2.5;
  constexpr double kTranspose = 6;
  constexpr double kBlockPerLane = 120;  // Philox makes four words to use one.
  if (!expr.is_access() && expr.kind != ExprKind::Random) return 0;
  const kernel::Index& index = section.index(expr.index);
  const bool is_regular = !index.irregular.has(axis);
  const Length stride = index.stride(axis);
  if (is_regular && (stride == 0 || stride == 1)) return 0;
  if (expr.kind == ExprKind::Random) return kBlockPerLane;
  if (interleaved_with(section, expr, axis, tile) != kernel::kNoAxis) return static_cast<double>(stride);
  if (expr.kind == ExprKind::Store) return kScatterPerLane * lanes;
  if (!is_scattered(section, expr, axis)) return 2.0 * static_cast<double>(abs(stride));
  return transposed_from(section, expr, axis, tile) != kernel::kNoAxis ? kTranspose : kGatherPerLane * lanes;
}

}  // namespace

int choose_lanes(const Problem& problem, const std::vector<ExprId>& body, Length length) {
  int widest = 1;
  int wide_share = 0;  // The cost of 8-byte values less that of the others.
  for (const ExprId id : body) {
    const Expr& expr = problem.section[id];
    const auto takes_bits = [&](ExprId user) {
      return problem.section[user].op == graph::Op::Bitcast && problem.section[user].args[0] == id;
    };
    if (expr.axes.empty() && !expr.is_stage()) continue;
    if (expr.kind == ExprKind::Load && is_narrow_float(expr.dtype) && std::ranges::any_of(body, takes_bits))
      continue;
    const Expr& sized = expr.kind == ExprKind::Reduce ? problem.section[expr.args[0]] : expr;
    const int bytes =
        std::max(lane_bytes(sized), expr.kind == ExprKind::Reduce && expr.index != kernel::kNoIndex ? 4 : 0);
    widest = std::max(widest, bytes);
    wide_share += (bytes == 8 ? 1 : -1) * kernel::cost(problem.section, id);
  }
  // A few wide values take two registers each rather than halve the lanes of all.
  if (widest == 8 && wide_share < 0) widest = 4;

  return lanes_for(length, problem.target.vector_bytes / widest);
}

int lanes_for(Length length, int most) {
  return length > most / 2 ? most : static_cast<int>(ceil_power_of_two(length));
}

AxisId choose_vector_axis(const Problem& problem, const std::vector<ExprId>& body, AxisSet domain,
                          Extents tile) {
  constexpr double kLoopOverhead = 2;
  const Section& section = problem.section;
  AxisId best = kernel::kNoAxis;
  Estimate least = 0;
  if (std::has_single_bit(domain.bits())) return *domain.begin();
  for (const AxisId axis : domain) tile[axis] = planned(problem, tile[axis]);
  for (const AxisId axis : problem.ordered(domain)) {
    const int lanes = choose_lanes(problem, body, tile[axis]);
    double per_vector = kLoopOverhead;
    Estimate per_element = 0;
    for (const ExprId id : body) {
      const Expr& expr = section[id];
      if (!expr.domain().has(axis)) continue;
      per_vector += kernel::cost(section, id) + penalty(section, expr, axis, lanes, tile);
      if (expr.over.has(axis)) {
        const int folding = std::countr_zero(static_cast<unsigned>(lanes)) * (1 + kernel::cost(section, id));
        per_element += ratio(folding, volume(tile, expr.over));
      }
    }
    per_element += per_vector * Estimate(ceil_div(tile[axis], lanes)) / tile[axis];
    // Faster axes come later and win near ties, since they also walk memory in order.
    if (best == kernel::kNoAxis || per_element <= 1.25 * least) {
      best = axis;
      least = per_element;
    }
  }
  return best;
}

bool is_scattered(const Section& section, const Expr& expr, AxisId axis) {
  if (!expr.is_access()) return false;
  const kernel::Index& index = section.index(expr.index);
  return index.irregular.has(axis) ||
         abs(index.stride(axis)) > (expr.kind == ExprKind::Load ? kMaxShuffledStride : 1);
}

AxisId interleaved_with(const Section& section, const Expr& expr, AxisId axis, const Extents& tile) {
  constexpr int kMaxUnrolledCost = 512;
  if (expr.kind != ExprKind::Store || expr.args[1] != kernel::kNoExpr) return kernel::kNoAxis;
  const kernel::Index& index = section.index(expr.index);
  const AxisId inner = contiguous_axis(section, expr);
  const Length width = index.stride(axis);
  const bool fills_gaps = inner != kernel::kNoAxis && inner != axis && index.is_affine() &&
                          width <= kMaxShuffledStride && width == tile[inner] &&
                          width == section.extent(inner);
  return fills_gaps && width * kernel::total_cost(section) <= kMaxUnrolledCost ? inner : kernel::kNoAxis;
}

AxisId transposed_from(const Section& section, const Expr& expr, AxisId axis, const Extents& tile) {
  constexpr std::int64_t kMinSide = 4;
  if (expr.kind != ExprKind::Load || expr.args[0] != kernel::kNoExpr) return kernel::kNoAxis;
  const kernel::Index& index = section.index(expr.index);
  const AxisId source = contiguous_axis(section, expr);
  if (source == kernel::kNoAxis || !index.is_affine() || abs(index.stride(axis)) <= kMaxShuffledStride) {
    return kernel::kNoAxis;
  }
  return tile[source] >= kMinSide && tile[axis] >= kMinSide ? source : kernel::kNoAxis;
}

}  // namespace frit::schedule::cpu
