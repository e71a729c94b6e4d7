#include "lower/packets.h"

#include <algorithm>

#include "kernel/contraction.h"
#include "schedule/tree.h"

namespace frit::loop {
namespace {

using schedule::Block;
using schedule::Loop;
using schedule::Role;
using schedule::Step;

constexpr std::int64_t kHighHalf = 0xffff0000;
/// The bits of 2^-56. From there on a bfloat16 is a multiple of 2^-63, so no product or sum is subnormal.
constexpr std::int64_t kLeastSafe = std::int64_t{127 - 56} << 23;

/// The packet for which the target has an instruction, given the dtypes that the operands are widened from.
Packet packet_for(const kernel::Section& section, const kernel::Expr& product, const Target& target) {
  const auto is_from = [&](int side, DType narrow) {
    const kernel::Expr& operand = section[product.args[side]];
    return operand.op == graph::Op::Cast && section[operand.args[0]].dtype == narrow;
  };
  if (target.has_pair_dot && product.dtype == DType::F32 && is_from(0, DType::BF16) &&
      is_from(1, DType::BF16))
    return Packet::Pairs;
  if (target.has_quad_dot && product.dtype == DType::I32 && is_from(0, DType::U8) && is_from(1, DType::I8))
    return Packet::Quads;
  return Packet::Single;
}

/// Whether each loop over `axis` goes by whole packets of `terms`. Only `exception` may go by 1, or if that
/// is null the leaf's own loops.
bool keeps_packets(const schedule::Path& path, AxisId axis, int terms, const Loop* exception) {
  for (const Block* block : path) {
    for (const Loop& loop : block->loops) {
      const bool may_split = exception != nullptr ? &loop == exception : loop.by == 1 && block == path.back();
      if (loop.axis == axis && loop.by % terms != 0 && !may_split) return false;
    }
  }
  return true;
}

/// The leaf's innermost serial loop, if it goes along the sum by 1 around whole vectors of results.
const Loop* innermost_of_sum(const kernel::Expr& expr, const Block& leaf, const Target& target) {
  const auto registers = first_in_registers(leaf);
  if (leaf.steps.size() != 1 || registers == leaf.loops.begin() || registers == leaf.loops.end())
    return nullptr;
  const Loop& loop = registers[-1];
  const auto sums = [&](const Loop& each) { return expr.over.has(each.axis); };
  const bool fits = loop.role == Role::Serial && loop.by == 1 && sums(loop) &&
                    leaf.loops.back().role == Role::Vector &&
                    leaf.loops.back().by * size_of(expr.dtype) == target.vector_bytes &&
                    std::none_of(registers, leaf.loops.end(), sums);
  return fits ? &loop : nullptr;
}

/// Moves the bits of a packet's first term to those of the term `place`.
Val at_place(Packet packet, Val bits, Val place) {
  const Val shift = convert(place, DType::U32) * std::int64_t{32 / terms_in(packet)};
  return packet == Packet::Quads ? bits << shift : bits >> shift;
}

}  // namespace

std::int64_t packet_terms(const kernel::Section& section, AxisId axis, const Target& target) {
  int terms = 1;
  for (const kernel::ExprId id : kernel::contractions(section)) {
    if (section[id].over.has(axis))
      terms = std::max(terms, terms_in(packet_for(section, section[id], target)));
  }
  return terms;
}

Packets::Packets(const kernel::Section& section, const schedule::Homes& homes,
                 const std::vector<const Step*>& steps, const Cursor& cursor) {
  Builder& builder = cursor.builder();
  bool has_pairs = false;
  for (const Step* step : steps) {
    const kernel::Expr& expr = section[step->expr];
    if (!kernel::is_contraction(expr) || step->combines) continue;
    const Packet packet = packet_for(section, expr, builder.target());
    if (packet == Packet::Single) continue;
    const int terms = terms_in(packet);
    const schedule::Path& path = homes.of.at(step).path;
    const Loop* const loop = innermost_of_sum(expr, *path.back(), builder.target());
    if (loop == nullptr || cursor[loop->axis].unit % terms != 0 ||
        !keeps_packets(path, loop->axis, terms, loop))
      continue;
    const auto can_pack = [&](kernel::ExprId operand) {
      const auto packing = std::ranges::find(steps, operand, &Step::expr);
      if (packing == steps.end() || !section[operand].axes.has(loop->axis)) return false;
      const Home& home = homes.of.at(*packing);
      return home.block != nullptr && !home.is_resident && home.readers.size() == 1 &&
             (home.step->panel == 0 || home.axes.back() != loop->axis) &&
             keeps_packets(home.path, loop->axis, terms, nullptr);
    };
    if (!can_pack(expr.args[0]) || !can_pack(expr.args[1])) continue;
    operands_[expr.args[0]] = operands_[expr.args[1]] = {packet, loop->axis};
    loops_[loop] = packet;
    has_pairs = has_pairs || packet == Packet::Pairs;
  }
  if (has_pairs) tiny_ = builder.variable(builder.constant(DType::I32, 0));
}

void Packets::store(kernel::ExprId operand, const Array& array, const Tile& tile, int point,
                    Val value) const {
  Builder& builder = value.builder();
  const auto [packet, axis] = operands_.at(operand);
  const int terms = terms_in(packet);
  Val bits = bitcast(splat(value, tile.lanes()), DType::U32) & (packet == Packet::Quads ? 0xff : kHighHalf);
  if (packet == Packet::Pairs) {
    // Tests 0 < |x| < 2^-56 in one comparison: the shift drops the sign, and less one a zero wraps to the
    // top.
    const Val is_tiny = (bits << 1) - 1 < 2 * kLeastSafe - 1;
    builder.assign(tiny_, builder.read(tiny_) | convert(any(is_tiny), DType::I32));
  }

  if (tile.vector_axis() == axis && tile.lanes() > 1) {
    for (int distance = 1; distance < terms; distance *= 2) {
      std::vector<std::int64_t> partners;
      partners.reserve(tile.lanes());
      for (int lane = 0; lane < tile.lanes(); ++lane) partners.push_back(lane ^ distance);
      bits = bits | at_place(packet, shuffle(bits, bits, partners), builder.index(distance));
    }
    return array.store(tile, point, bitcast(bits, value.dtype()));
  }
  const Span& span = tile.cursor()[axis];
  const Val place =
      ((span.alignment % terms == 0 ? builder.index(0) : span.begin) + tile.displacement(point, axis)) &
      (terms - 1);
  const Array first = array.moved(axis, -place);
  const Val joined = bitcast(first.load(tile, point), DType::U32) | at_place(packet, bits, place);
  first.store(tile, point, bitcast(select(ne(place, 0), joined, bits), value.dtype()));
}

Val Packets::has_met_tiny() const { return ne(tiny_.builder().read(tiny_), 0); }

Val add_packet(Packet packet, Val a, Val b, Val sum) {
  if (packet != Packet::TinyPairs) {
    return sum.builder().emit(
        {Opcode::Dot, sum.type(), {splat(a, sum.lanes()).id(), splat(b, sum.lanes()).id(), sum.id()}});
  }
  const auto first = [](Val pair) { return bitcast(bitcast(pair, DType::U32) & kHighHalf, DType::F32); };
  const auto second = [](Val pair) { return bitcast(bitcast(pair, DType::U32) << 16, DType::F32); };
  return fma(second(a), second(b), fma(first(a), first(b), sum));
}

}  // namespace frit::loop
