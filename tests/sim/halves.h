#pragma once

// A device's conversions of 16-bit floats. They share no code with frit's, which they help to test.

#include <bit>
#include <cmath>
#include <cstdint>

namespace frit::sim {

/// A GPU gives this NaN whatever the payload was.
inline constexpr std::uint16_t kNan16 = 0x7fff;

inline float half_to_float(std::uint16_t half) {
  const std::uint32_t magnitude = half & 0x7fffU;
  if (magnitude > 0x7c00) return std::bit_cast<float>(0x7fffffffU);
  const float x = magnitude == 0x7c00 ? INFINITY : std::bit_cast<float>(magnitude << 13) * 0x1p112F;
  return half == magnitude ? x : -x;
}

/// Drops the low `count` bits, rounding to nearest and ties to even.
inline std::uint16_t round_off(std::uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

inline std::uint16_t float_to_half(float x) {
  if (std::isnan(x)) return kNan16;
  const std::uint16_t sign = std::signbit(x) ? 0x8000 : 0;
  const float magnitude = std::fabs(x);
  if (magnitude >= 0x1p16F) return sign | 0x7c00;
  if (magnitude < 0x1p-14F) return sign | static_cast<std::uint16_t>(std::rint(magnitude * 0x1p24F));
  return sign | round_off(std::bit_cast<std::uint32_t>(magnitude * 0x1p-112F), 13);
}

inline float bfloat_to_float(std::uint16_t half) { return std::bit_cast<float>(std::uint32_t{half} << 16); }

inline std::uint16_t float_to_bfloat(float x) {
  return std::isnan(x) ? kNan16 : round_off(std::bit_cast<std::uint32_t>(x), 16);
}

}  // namespace frit::sim
