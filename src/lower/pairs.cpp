#include "lower/pairs.h"

#include <algorithm>

#include "kernel/contraction.h"
#include "schedule/tree.h"

namespace frit::loop {
namespace {

using schedule::Block;
using schedule::Loop;
using schedule::Role;
using schedule::Step;

constexpr int kLanes = 16;
constexpr std::int64_t kHighHalf = 0xffff0000;
/// The bits of 2^-56. From there on a bfloat16 is a multiple of 2^-63, so no product or sum is subnormal.
constexpr std::int64_t kLeastSafe = std::int64_t{127 - 56} << 23;

/// Whether each loop over `axis` has an even step, and so never splits a pair of terms. Only `exception` may
/// go by 1, or if that is null the leaf's own loops.
bool keeps_pairs(const schedule::Path& path, AxisId axis, const Loop* exception) {
  for (const Block* block : path) {
    for (const Loop& loop : block->loops) {
      const bool may_be_odd =
          exception != nullptr ? &loop == exception : loop.by == 1 && block == path.back();
      if (loop.axis == axis && loop.by % 2 != 0 && !may_be_odd) return false;
    }
  }
  return true;
}

/// The leaf's innermost serial loop, if it goes along the sum by 1 around whole vectors of results.
const Loop* innermost_of_sum(const kernel::Expr& expr, const Block& leaf) {
  const auto registers = first_in_registers(leaf);
  if (leaf.steps.size() != 1 || registers == leaf.loops.begin() || registers == leaf.loops.end())
    return nullptr;
  const Loop& loop = registers[-1];
  const auto sums = [&](const Loop& each) { return expr.over.has(each.axis); };
  const bool fits = loop.role == Role::Serial && loop.by == 1 && sums(loop) &&
                    leaf.loops.back().by == kLanes && std::none_of(registers, leaf.loops.end(), sums);
  return fits ? &loop : nullptr;
}

}  // namespace

Pairs::Pairs(const kernel::Section& section, const schedule::Homes& homes,
             const std::vector<const Step*>& steps, const Cursor& cursor) {
  if (!cursor.builder().target().has_pair_dot) return;
  for (const Step* step : steps) {
    const kernel::Expr& expr = section[step->expr];
    if (!kernel::is_contraction(expr) || step->combines || expr.dtype != DType::F32) continue;
    const schedule::Path& path = homes.of.at(step).path;
    const Loop* const loop = innermost_of_sum(expr, *path.back());
    if (loop == nullptr || cursor[loop->axis].unit % 2 != 0 || !keeps_pairs(path, loop->axis, loop)) continue;
    const auto can_pack = [&](kernel::ExprId operand) {
      const auto packing = std::ranges::find(steps, operand, &Step::expr);
      if (packing == steps.end() || !section[operand].axes.has(loop->axis) ||
          section[operand].op != graph::Op::Cast || section[section[operand].args[0]].dtype != DType::BF16) {
        return false;
      }
      const Home& home = homes.of.at(*packing);
      return home.block != nullptr && !home.is_resident && home.readers.size() == 1 &&
             (home.step->panel == 0 || home.axes.back() != loop->axis) &&
             keeps_pairs(home.path, loop->axis, nullptr);
    };
    if (!can_pack(expr.args[0]) || !can_pack(expr.args[1])) continue;
    axes_[expr.args[0]] = axes_[expr.args[1]] = loop->axis;
    loops_.insert(loop);
  }
  if (!loops_.empty()) tiny_ = cursor.builder().variable(cursor.builder().constant(DType::I32, 0));
}

void Pairs::store(kernel::ExprId operand, const Array& array, const Tile& tile, int point, Val value) const {
  Builder& builder = value.builder();
  const Val bits = bitcast(splat(value, tile.lanes()), DType::U32) & kHighHalf;
  // Tests 0 < |x| < 2^-56 in one comparison: the shift drops the sign, and less one a zero wraps to the top.
  const Val is_tiny = (bits << 1) - 1 < 2 * kLeastSafe - 1;
  builder.assign(tiny_, builder.read(tiny_) | convert(any(is_tiny), DType::I32));

  const AxisId axis = axes_.at(operand);
  if (tile.vector_axis() == axis && tile.lanes() > 1) {
    std::vector<std::int64_t> partners;
    partners.reserve(tile.lanes());
    for (int lane = 0; lane < tile.lanes(); ++lane) partners.push_back(lane ^ 1);
    return array.store(tile, point, bitcast(bits | (shuffle(bits, bits, partners) >> 16), DType::F32));
  }
  const Span& span = tile.cursor()[axis];
  const Val is_odd =
      ((span.alignment % 2 == 0 ? builder.index(0) : span.begin) + tile.displacement(point, axis)) & 1;
  const Array even = array.moved(axis, -is_odd);
  const Val both = bitcast(even.load(tile, point), DType::U32) | (bits >> 16);
  even.store(tile, point, bitcast(select(ne(is_odd, 0), both, bits), DType::F32));
}

Val Pairs::has_met_tiny() const { return ne(tiny_.builder().read(tiny_), 0); }

Val add_pair(Pairing pairing, Val a, Val b, Val sum) {
  if (pairing == Pairing::Pairs)
    return sum.builder().emit(
        {Opcode::PairDot, sum.type(), {splat(a, kLanes).id(), splat(b, kLanes).id(), sum.id()}});
  const auto first = [](Val pair) { return bitcast(bitcast(pair, DType::U32) & kHighHalf, DType::F32); };
  const auto second = [](Val pair) { return bitcast(bitcast(pair, DType::U32) << 16, DType::F32); };
  return fma(second(a), second(b), fma(first(a), first(b), sum));
}

}  // namespace frit::loop
