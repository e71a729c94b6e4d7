#pragma once

// Floats seen as integers.

#include "loop/builder.h"

namespace frit::loop {

/// The unsigned integer dtype of the same size.
[[nodiscard]] constexpr DType unsigned_dtype(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return DType::U8;
    case 2: return DType::U16;
    case 4: return DType::U32;
    default: return DType::U64;
  }
}

[[nodiscard]] constexpr int width_of(DType dtype) { return 8 * size_of(dtype); }
[[nodiscard]] constexpr std::uint64_t top_bit(DType dtype) {
  return std::uint64_t{1} << (width_of(dtype) - 1);
}

[[nodiscard]] inline Val as_bits(Val value) { return bitcast(value, unsigned_dtype(value.dtype())); }

/// The sign of a float as a mask, so set for -0.
[[nodiscard]] inline Val has_sign_bit(Val x) {
  return bitcast(x, x.dtype() == DType::F32 ? DType::I32 : DType::I64) < 0;
}

/// `magnitude`, whose sign bit is clear, with the sign bit of `source`.
[[nodiscard]] inline Val with_sign_of(Val magnitude, Val source) {
  return bitcast(as_bits(magnitude) | (as_bits(source) & top_bit(source.dtype())), source.dtype());
}

}  // namespace frit::loop
