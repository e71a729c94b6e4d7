#pragma once

// The types of arrays' elements.

#include <cstdint>
#include <string_view>

namespace frit {

enum class DType : std::uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64 };

inline constexpr int kNumDTypes = 13;

/// NumPy's name for the dtype, such as "float32".
[[nodiscard]] std::string_view name_of(DType dtype);

[[nodiscard]] constexpr bool is_float(DType dtype) { return dtype >= DType::F16; }
[[nodiscard]] constexpr bool is_signed_int(DType dtype) { return dtype >= DType::I8 && dtype <= DType::I64; }
[[nodiscard]] constexpr bool is_unsigned_int(DType dtype) {
  return dtype >= DType::U8 && dtype <= DType::U64;
}
[[nodiscard]] constexpr bool is_integer(DType dtype) { return dtype >= DType::I8 && dtype <= DType::U64; }
[[nodiscard]] constexpr bool is_narrow_float(DType dtype) {
  return dtype == DType::F16 || dtype == DType::BF16;
}

/// Bytes that one element takes in memory.
[[nodiscard]] constexpr int size_of(DType dtype) {
  switch (dtype) {
    case DType::Bool:
    case DType::I8:
    case DType::U8: return 1;
    case DType::I16:
    case DType::U16:
    case DType::F16:
    case DType::BF16: return 2;
    case DType::I32:
    case DType::U32:
    case DType::F32: return 4;
    default: return 8;
  }
}

}  // namespace frit
