#pragma once

// A matmul in the form that BLAS takes: c[m, n] = the sum over k of a[m, k] * b[k, n], `batch` times.

#include <cstdint>

#include "frit/dtype.h"

namespace frit::runtime {

struct LibraryMatmul {
  /// In elements. One of the row and column strides is 1, and the other is at least the length of that side.
  struct Matrix {
    std::int32_t buffer;  ///< The compiler's number for the array that holds it.
    DType dtype;
    std::int64_t offset;
    std::int64_t row_stride;
    std::int64_t column_stride;
    std::int64_t batch_stride;  ///< May be 0 for `a` and `b`.
  };

  Matrix a;
  Matrix b;  ///< Of the dtype of `a`.
  Matrix c;  ///< Of that dtype or float32.
  std::int64_t batch;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

}  // namespace frit::runtime
