#pragma once

// Matmuls with the instructions that add several products at once: two of bfloat16, or four of bytes.
//
// These read a *packet* of neighbouring terms from 32 bits. A packed operand has that much room for each
// term, so the first of a packet holds the others in its spare bits.
//
// For bfloat16 the result is that of two FMAs in the order of the sum, except that subnormals are flushed. So
// packing looks out for numbers small enough to meet a subnormal, and after one of those the task uses FMAs.
// No bit of a result changes.

#include <map>

#include "lower/array.h"

namespace frit::loop {

/// How a contraction's step reads its operands. Of `Quads`, the first operand is unsigned and the other
/// signed.
enum class Packet : std::uint8_t { Single, Pairs, TinyPairs, Quads };

[[nodiscard]] constexpr int terms_in(Packet packet) {
  return packet == Packet::Single ? 1 : packet == Packet::Quads ? 4 : 2;
}

/// The most terms that a contraction of the section could take at once along the axis.
[[nodiscard]] std::int64_t packet_terms(const kernel::Section& section, AxisId axis, const Target& target);

/// The contractions of one nest that go by packets.
class Packets {
 public:
  Packets(const kernel::Section& section, const schedule::Homes& homes,
          const std::vector<const schedule::Step*>& steps, const Cursor& cursor);

  [[nodiscard]] bool packs(kernel::ExprId operand) const { return operands_.contains(operand); }
  /// In place of `array.store`, for an operand that it `packs`.
  void store(kernel::ExprId operand, const Array& array, const Tile& tile, int point, Val value) const;

  /// What each trip takes of the sum, if this is the innermost loop of one.
  [[nodiscard]] Packet of(const schedule::Loop& loop) const {
    return loops_.contains(&loop) ? loops_.at(&loop) : Packet::Single;
  }
  /// Whether the code has packed so small a bfloat16 so far.
  [[nodiscard]] Val has_met_tiny() const;

 private:
  std::map<kernel::ExprId, std::pair<Packet, AxisId>> operands_;
  std::map<const schedule::Loop*, Packet> loops_;
  Val tiny_;
};

/// `sum` plus the products of the terms in `a` and `b`.
[[nodiscard]] Val add_packet(Packet packet, Val a, Val b, Val sum);

}  // namespace frit::loop
