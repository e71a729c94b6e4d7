#pragma once

// The parts of `einsum`: reading its subscripts, and ordering its products.

#include <array>
#include <bitset>
#include <string_view>
#include <utility>
#include <vector>

#include "frit/shape.h"
#include "graph/validate.h"

namespace frit::graph {

/// A subscript as a number. The axes that "..." stands for come first, outermost first, and then the letters.
using Label = std::size_t;
using Labels = std::vector<Label>;
inline constexpr std::size_t kNumLabels = kMaxRank + ('z' - 'A' + 1);
using LabelSet = std::bitset<kNumLabels>;
using LabelExtents = std::array<Length, kNumLabels>;

struct Equation {
  std::vector<Labels> operands;  ///< A label for each axis of each operand.
  Labels result;
  LabelExtents extents{};  ///< Of each label, after broadcasting.
};

/// Throws unless `subscripts` is well formed and fits operands of these shapes.
[[nodiscard]] Equation parse_equation(std::string_view subscripts, const std::vector<Lengths>& shapes);

/// The pairs of terms to multiply, in order. Terms are numbered as the operands are, and each product takes
/// the next number. A label is summed as soon as neither `result` nor another term has it.
///
/// The order has the fewest multiplications for up to ten operands, and is chosen greedily for more.
[[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> contraction_order(std::vector<LabelSet> terms,
                                                                                 const LabelSet& result,
                                                                                 const LabelExtents& extents);

}  // namespace frit::graph
