#pragma once

// Conversions between dtypes. Values are as they are held in registers (see `register_dtype`).
//
// A bfloat16 in a register has 16 low bits of zero, and a float16 NaN has a payload in its 10 high fraction
// bits. Every op keeps that true, which is why storing one needs no rounding and no test for NaN.

#include "loop/builder.h"

namespace frit::loop {

/// Rounds the result of an IEEE operation on values of `dtype`. Only 16-bit floats need it. It is cheaper
/// than `cast`, since a NaN result is the default NaN or an operand's, whose payload already fits.
[[nodiscard]] Val round_arithmetic(Val value, DType dtype);

/// The `astype` op.
[[nodiscard]] Val cast(Val value, DType from, DType to);

}  // namespace frit::loop
