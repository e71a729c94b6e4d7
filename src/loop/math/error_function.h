#pragma once

// The error function and its complement.

#include "loop/math/toolkit.h"

namespace frit::loop::math {

[[nodiscard]] Val erf(Val x, Precision precision);
[[nodiscard]] Val erfc(Val x, Precision precision);

}  // namespace frit::loop::math
