#pragma once

// The instructions of the loop IR that a vector core lacks, in terms of those that it has. Floats are
// float32.

#include "loop/builder.h"

namespace frit::ascend {

[[nodiscard]] loop::Val emulate_trunc(loop::Val x);
[[nodiscard]] loop::Val emulate_round(loop::Val x);
[[nodiscard]] loop::Val emulate_scale(loop::Val x, loop::Val exponent);
/// Rounds once, unless the product overflows or its rounding error is below the least float32.
[[nodiscard]] loop::Val emulate_fma(loop::Val a, loop::Val b, loop::Val c);
/// About half as long, and enough for the maths functions: it may only round a near tie the wrong way.
[[nodiscard]] loop::Val emulate_close_fma(loop::Val a, loop::Val b, loop::Val c);
/// A float64 rounded to float32, by arithmetic on its bits.
[[nodiscard]] loop::Val emulate_narrowing(loop::Val x);

/// These are for uint32 and uint64.
[[nodiscard]] loop::Val emulate_unsigned_shift(loop::Val x, loop::Val count);
[[nodiscard]] loop::Val emulate_unsigned_to_float(loop::Val x);
[[nodiscard]] loop::Val emulate_float_to_unsigned(loop::Val x, DType to);

/// Any integer division, by way of that of int64.
[[nodiscard]] loop::Val emulate_quotient(loop::Val a, loop::Val b);

}  // namespace frit::ascend
