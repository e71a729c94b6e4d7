#pragma once

// The three accuracies to which the maths functions are computed.

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace frit::loop::math {

/// Narrow is for 16-bit floats, and is computed in F32.
enum class Precision : std::uint8_t { Narrow, Single, Double };

template <typename T>
struct ByPrecision {
  T narrow;
  T single;
  T wide;

  [[nodiscard]] constexpr const T& operator[](Precision precision) const {
    if (precision == Precision::Narrow) return narrow;
    return precision == Precision::Single ? single : wide;
  }
};

using Doubles = std::initializer_list<double>;

}  // namespace frit::loop::math
