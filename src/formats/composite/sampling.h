#pragma once

#include <cstdint>
#include <vector>

#include "frit/composite.h"

namespace frit::formats::composite {

struct SampledInput {
  Shape shape;
  /// If it holds indices, how many places they choose among. Otherwise zero.
  std::int64_t index_bound = 0;
  /// Whether AKG would add into it, so that its caller zeroes it.
  bool is_zeroed = false;
};

/// What random arguments for a kernel should be like.
struct Sampling {
  std::vector<SampledInput> inputs;
  /// The first of 1, 2, 3 and so on that brings the fewest divisors near zero.
  int mean = 1;
  /// The elements of the largest tensor.
  std::int64_t largest = 0;
};

/// Run-time extents become `extent`, but for those that the operators need to be something else.
[[nodiscard]] Sampling choose_sampling(const Composite& composite, std::int64_t extent);

}  // namespace frit::formats::composite
