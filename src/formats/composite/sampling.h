#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "frit/composite.h"

namespace frit::formats::composite {

struct SampledInput {
  Shape shape;
  /// If its elements are used as indices, they must be below this. Otherwise zero.
  std::int64_t index_bound = 0;
  /// Whether it should start as zeros, because AKG would add into it atomically where frit stores a sum.
  bool is_zeroed = false;
};

/// What random arguments for a kernel should be like.
struct Sampling {
  std::vector<SampledInput> inputs;
  /// The mean of random floats: the least of 1 to 20 at which the fewest divisors are near zero.
  int mean = 1;
  /// The number of elements in the largest tensor.
  std::int64_t largest = 0;
};

/// Each run-time extent becomes `extent`, unless an operator needs it to match another. `given` has the
/// shapes of the first inputs, where they are settled, with no axis for complex parts.
[[nodiscard]] Sampling choose_sampling(const Composite& composite, std::int64_t extent,
                                       const std::vector<std::optional<Shape>>& given);

}  // namespace frit::formats::composite
