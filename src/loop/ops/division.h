#pragma once

// Division with a remainder, for integers, F32 and F64, as NumPy defines it. Nothing here traps.

#include "loop/builder.h"

namespace frit::loop {

struct Division {
  Val quotient;
  Val remainder;
};

/// Rounds the quotient down, so the remainder has the sign of `b`. An integer divisor of 0 gives zeros.
[[nodiscard]] Division floor_division(Val a, Val b);

/// The exact remainder with the sign of `a`.
[[nodiscard]] Val truncated_remainder(Val a, Val b);

}  // namespace frit::loop
