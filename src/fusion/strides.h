#pragma once

// Views as strides, for the places where a buffer has to be described without index arithmetic.

#include <optional>

#include "graph/body.h"

namespace frit::fusion {

/// The strides of the same elements in another shape, unless that joins axes that do not follow each other.
[[nodiscard]] std::optional<Strides> reshaped(const Shape& from, const Strides& strides, const Shape& to);

}  // namespace frit::fusion
