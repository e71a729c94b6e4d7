#pragma once

// Which elements of a value reach the result that is differentiated.
//
// An op such as `where`, a slice or `maximum` leaves elements out. Their cotangent is zero, but zero times an
// infinite or NaN slope is NaN. So a mask goes back beside the cotangent, and each term is cleared where the
// mask is false. A cotangent that is zero by arithmetic is not in the mask, and so hides no NaN.

#include <optional>

#include "graph/build/build.h"

namespace frit::graph {

struct Reach {
  /// Bools in the value's shape, or nothing if every element counts.
  std::optional<Value> mask{};
  /// `any(mask, {axis}, true)`, where a gather has made it known without a reduction.
  std::optional<Value> lines{};
  std::int64_t axis = 0;

  /// For each line along `axes`, which are kept, whether any of its elements counts.
  [[nodiscard]] Reach along(const Axes& axes) const;
  /// `value`, with zeros for the elements that are left out. The mask broadcasts to it.
  [[nodiscard]] Value only(const Value& value) const;
};

/// The elements that count in either.
[[nodiscard]] Reach either(const Reach& a, const Reach& b);

/// The elements of the step's operand that reach the result through this node.
[[nodiscard]] Reach operand_reach(const Backward& step);

/// The other operand of a matmul, with zeros for each row or column none of whose results counts.
[[nodiscard]] Value cleared_factor(const Backward& step);

/// The elements of one operand of a convolution that have a part in a result that counts. As with the rows of
/// a matmul, the channels of a group count together. So do the taps of a filter, unless it is transposed.
[[nodiscard]] Reach convolution_reach(const Backward& step, std::size_t index);

/// Whether the node's rule multiplies the cotangent by values that may not be finite.
[[nodiscard]] bool has_slope(const Node& node);
/// Whether the step's term has to be cleared outside `operand_reach`.
[[nodiscard]] bool needs_clearing(const Backward& step);

}  // namespace frit::graph
