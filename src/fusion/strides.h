#pragma once

// Views as strides, for the places where a buffer has to be described without index arithmetic.

#include <optional>

#include "graph/body.h"

namespace frit::fusion {

/// The strides of the same elements in another shape, unless that joins axes that do not follow each other.
[[nodiscard]] std::optional<Lengths> reshaped(const Lengths& from, const Lengths& strides, const Lengths& to);

}  // namespace frit::fusion
