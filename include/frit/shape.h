#pragma once

// Shapes, strides and lists of axes.

#include <cstdint>
#include <string>
#include <vector>

namespace frit {

using Shape = std::vector<std::int64_t>;
/// Steps between neighbours along each axis, in elements. They may be zero or negative.
using Strides = std::vector<std::int64_t>;
/// Axis numbers. Negative ones count from the end.
using Axes = std::vector<std::int64_t>;

[[nodiscard]] std::int64_t num_elements(const Shape& shape);
/// The strides of a dense row-major array.
[[nodiscard]] Strides dense_strides(const Shape& shape);
/// As Python prints a tuple: "(3, 4)".
[[nodiscard]] std::string to_string(const Shape& shape);

}  // namespace frit
