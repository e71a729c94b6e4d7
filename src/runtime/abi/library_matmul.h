#pragma once

// A matmul in the form that BLAS takes, `batch` times:
//
//     c[m, n] = ((the sum over k of a[m, k] * b[k, n]) + residual[m, n]) + bias[n]
//
// It adds in float32, or float64 for float64, and then rounds once to the dtype of `c`.

#include <cstdint>
#include <optional>
#include <vector>

#include "frit/dtype.h"

namespace frit::runtime {

/// The compiler has lengths for its integers, and an executable has `Number`s.
template <typename Integer>
struct BasicLibraryMatmul {
  /// In elements. One of the row and column strides is 1, and the other is at least the length of that side.
  struct Matrix {
    std::int32_t buffer;  ///< The compiler's number for the array that holds it.
    DType dtype;
    Integer offset;
    Integer row_stride;
    Integer column_stride;
    Integer batch_stride;  ///< May be 0 for `a` and `b`.

    bool operator==(const Matrix&) const = default;
  };

  Matrix a;
  Matrix b;  ///< Of the dtype of `a`.
  Matrix c;  ///< Of that dtype or float32.
  Integer batch;
  Integer m;
  Integer n;
  Integer k;
  std::optional<Matrix> residual{};  ///< Of the dtype of `c`, and contiguous along the same side.
  /// Of the dtype of `c`, whose rows must be contiguous. Its column stride is 1, and the others are 0.
  std::optional<Matrix> bias{};
  bool allows_tf32 = false;  ///< Whether float32 operands may be rounded to 11 significant bits.

  /// `a`, `b` and `c`, then `residual` and `bias` if they are there.
  [[nodiscard]] std::vector<Matrix> matrices() const {
    std::vector<Matrix> all{a, b, c};
    if (residual) all.push_back(*residual);
    if (bias) all.push_back(*bias);
    return all;
  }

  /// A copy with `convert(integer)` for each integer.
  template <typename Convert>
  [[nodiscard]] auto converted(Convert convert) const {
    using Copy = BasicLibraryMatmul<decltype(convert(m))>;
    const auto of = [&](const Matrix& x) -> typename Copy::Matrix {
      return {x.buffer,
              x.dtype,
              convert(x.offset),
              convert(x.row_stride),
              convert(x.column_stride),
              convert(x.batch_stride)};
    };
    Copy copy{of(a), of(b), of(c), convert(batch), convert(m), convert(n), convert(k)};
    if (residual) copy.residual = of(*residual);
    if (bias) copy.bias = of(*bias);
    copy.allows_tf32 = allows_tf32;
    return copy;
  }

  bool operator==(const BasicLibraryMatmul&) const = default;
};

using LibraryMatmul = BasicLibraryMatmul<std::int64_t>;

}  // namespace frit::runtime
