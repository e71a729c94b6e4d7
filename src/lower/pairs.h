#pragma once

// Matmuls of bfloat16 with the instruction that adds two products at once.
//
// Its result is that of two FMAs in the order of the sum, except that it flushes subnormals. So the packed
// operands hold each odd term in the spare low bits of the even one before it, packing looks out for numbers
// small enough to meet a subnormal, and after one of those the task uses FMAs. No bit of a result changes.

#include <map>
#include <set>

#include "lower/array.h"

namespace frit::loop {

/// The contractions of one nest that go by pairs.
class Pairs {
 public:
  Pairs(const kernel::Section& section, const schedule::Homes& homes,
        const std::vector<const schedule::Step*>& steps, const Cursor& cursor);

  [[nodiscard]] bool packs(kernel::ExprId operand) const { return axes_.contains(operand); }
  /// In place of `array.store`, for an operand that it `packs`.
  void store(kernel::ExprId operand, const Array& array, const Tile& tile, int point, Val value) const;

  /// Whether it is the innermost loop of such a sum, which must then go by 2.
  [[nodiscard]] bool strides(const schedule::Loop& loop) const { return loops_.contains(&loop); }
  /// Whether the code has packed such a number so far.
  [[nodiscard]] Val has_met_tiny() const;

 private:
  std::map<kernel::ExprId, AxisId> axes_;  ///< By operand, the axis of its pairs.
  std::set<const schedule::Loop*> loops_;
  Val tiny_;
};

/// How a contraction's step reads its operands.
enum class Pairing : std::uint8_t { Single, Pairs, TinyPairs };

/// `sum` plus the products of both halves of `a` and `b`.
[[nodiscard]] Val add_pair(Pairing pairing, Val a, Val b, Val sum);

}  // namespace frit::loop
