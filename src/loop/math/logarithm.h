#pragma once

// Logarithms and the inverse hyperbolic functions.

#include "loop/math/toolkit.h"

namespace frit::loop::math {

[[nodiscard]] Val log(Val x, Precision precision);
[[nodiscard]] Val log2(Val x, Precision precision);
[[nodiscard]] Val log10(Val x, Precision precision);
[[nodiscard]] Val log1p(Val x, Precision precision);
[[nodiscard]] Val asinh(Val x, Precision precision);
[[nodiscard]] Val acosh(Val x, Precision precision);
[[nodiscard]] Val atanh(Val x, Precision precision);

/// NumPy's formula. Its two terms can cancel, so the error is in ulps of the larger of the result and 1.
[[nodiscard]] Val logaddexp(Val x, Val y, Precision precision);

/// x = 2^exponent * mantissa.
struct Decomposed {
  /// If x is zero, negative, infinite or NaN this is log(x), which the finite mantissa then leaves unchanged.
  Val exponent;
  Val mantissa;
  /// An integer whose fraction field counts the floats from `octave` up to the mantissa.
  Val position;
};

/// The mantissa is at least `octave` and below twice that. `octave` is between 1/2 and 1.
[[nodiscard]] Decomposed decompose(Val x, double octave);

}  // namespace frit::loop::math
