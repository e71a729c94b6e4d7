#include "frit/shape.h"

#include <algorithm>

#include "support/format.h"

namespace frit {

std::int64_t num_elements(const Shape& shape) {
  std::uint64_t count = 1;  // Unsigned, because a shape that has not been checked yet may overflow.
  for (const std::int64_t extent : shape) count *= static_cast<std::uint64_t>(extent);
  return static_cast<std::int64_t>(count);
}

Strides dense_strides(const Shape& shape) {
  Strides strides(shape.size());
  std::uint64_t step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(step);
    step *= static_cast<std::uint64_t>(std::max<std::int64_t>(shape[axis], 1));
  }
  return strides;
}

std::string to_string(const Shape& shape) {
  const std::string extents = join(shape, ", ", [](std::int64_t extent) { return std::to_string(extent); });
  return text("({}{})", extents, shape.size() == 1 ? "," : "");
}

}  // namespace frit
