#pragma once

// Where a tile lies along each axis of its section.

#include <vector>

#include "ascend/writer.h"
#include "kernel/axes.h"
#include "support/arith.h"

namespace frit::ascend {

/// A dimension of a tile's buffer, which runs along one of the section's axes. Its length is at least 2.
struct Dim {
  kernel::AxisId axis;
  std::int64_t length;

  bool operator==(const Dim&) const = default;
};

/// The slowest first.
using Dims = std::vector<Dim>;

/// The part of an axis that the loops around a tile have left to it.
struct Span {
  Offset origin;
  std::int64_t length;
  Offset valid;  ///< Less than `length` at the end of the axis. A tile holds arbitrary values beyond it.
  std::int64_t unit = 1;  ///< Buffers round the length up to a multiple of this.
};

/// By axis.
using Spans = std::vector<Span>;

/// The dimensions of a tile over `axes`, in no particular order.
[[nodiscard]] inline Dims dims_over(const Spans& spans, kernel::AxisSet axes) {
  Dims dims;
  for (const kernel::AxisId axis : axes) {
    if (spans[axis].length > 1) dims.push_back({axis, round_up(spans[axis].length, spans[axis].unit)});
  }
  return dims;
}

[[nodiscard]] inline std::vector<std::int64_t> lengths_of(const Spans& spans) {
  std::vector<std::int64_t> lengths;
  for (const Span& span : spans) lengths.push_back(span.length);
  return lengths;
}

}  // namespace frit::ascend
