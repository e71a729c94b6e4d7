#pragma once

// One element of any dtype, held as its exact bits.

#include <cstdint>
#include <string>

#include "frit/dtype.h"

namespace frit {

class Scalar {
 public:
  Scalar() = default;
  // Implicit, so that `full(graph, {3}, 1.5, dtype)` reads as it does in NumPy.
  // NOLINTBEGIN(google-explicit-constructor)
  Scalar(bool value);
  Scalar(std::int32_t value);
  Scalar(std::int64_t value);
  Scalar(std::uint64_t value);
  Scalar(float value);
  Scalar(double value);
  // NOLINTEND(google-explicit-constructor)

  /// The element whose bytes in memory are the low `size_of(dtype)` bytes of `bits`.
  [[nodiscard]] static Scalar from_bits(DType dtype, std::uint64_t bits);

  [[nodiscard]] DType dtype() const { return dtype_; }
  /// The element's bytes, zero-extended.
  [[nodiscard]] std::uint64_t bits() const { return bits_; }

  /// Converts as the `astype` op does.
  [[nodiscard]] Scalar cast(DType to) const;
  [[nodiscard]] double to_double() const;
  [[nodiscard]] std::int64_t to_int() const;

  /// Same dtype and same bits: a NaN equals itself, and the two zeros differ.
  bool operator==(const Scalar&) const = default;

 private:
  DType dtype_ = DType::Bool;
  std::uint64_t bits_ = 0;
};

[[nodiscard]] std::string to_string(const Scalar& scalar);

}  // namespace frit
