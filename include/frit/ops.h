#pragma once

// The operations of a graph. Names and meanings are those of the Python array API standard.
//
// Operands broadcast as in NumPy. They are never promoted: operands of one op have one dtype, which is also
// the result's unless the op says otherwise. A wrong shape, axis or dtype throws an error that names the op.

#include <cstdint>
#include <optional>
#include <vector>

#include "frit/graph.h"
#include "frit/scalar.h"

namespace frit {

// Creation.

Value full(const Graph& graph, const Lengths& shape, Scalar value, DType dtype);
/// `value` in the dtype and shape of `like`.
Value full_like(const Value& like, Scalar value);
/// Each element's index along `axis`, as int64.
Value iota(const Graph& graph, const Lengths& shape, std::int64_t axis);

// Elementwise.

Value astype(const Value& x, DType dtype);
/// The same bits as another dtype of the same size.
Value bitcast(const Value& x, DType dtype);

Value abs(const Value& x);
Value negative(const Value& x);
Value sign(const Value& x);
Value square(const Value& x);
Value reciprocal(const Value& x);
Value sqrt(const Value& x);
Value rsqrt(const Value& x);
Value floor(const Value& x);
Value ceil(const Value& x);
Value trunc(const Value& x);
Value round(const Value& x);

Value add(const Value& a, const Value& b);
Value subtract(const Value& a, const Value& b);
Value multiply(const Value& a, const Value& b);
/// Floats only.
Value divide(const Value& a, const Value& b);
Value floor_divide(const Value& a, const Value& b);
/// Takes the sign of `b`.
Value remainder(const Value& a, const Value& b);
/// Takes the sign of `a`.
Value fmod(const Value& a, const Value& b);
Value pow(const Value& a, const Value& b);
Value minimum(const Value& a, const Value& b);
Value maximum(const Value& a, const Value& b);
Value clip(const Value& x, const Value& low, const Value& high);
Value copysign(const Value& a, const Value& b);
Value nextafter(const Value& a, const Value& b);
/// `a * b + c`, rounded once. float32 and float64 only.
Value fma(const Value& a, const Value& b, const Value& c);

Value exp(const Value& x);
Value exp2(const Value& x);
Value expm1(const Value& x);
Value log(const Value& x);
Value log1p(const Value& x);
Value log2(const Value& x);
Value log10(const Value& x);
Value logaddexp(const Value& a, const Value& b);
Value sin(const Value& x);
Value cos(const Value& x);
Value tan(const Value& x);
Value asin(const Value& x);
Value acos(const Value& x);
Value atan(const Value& x);
Value atan2(const Value& y, const Value& x);
Value sinh(const Value& x);
Value cosh(const Value& x);
Value tanh(const Value& x);
Value asinh(const Value& x);
Value acosh(const Value& x);
Value atanh(const Value& x);
Value hypot(const Value& a, const Value& b);
Value erf(const Value& x);
Value erfc(const Value& x);

/// The bitwise ops take bools too.
Value bitwise_and(const Value& a, const Value& b);
Value bitwise_or(const Value& a, const Value& b);
Value bitwise_xor(const Value& a, const Value& b);
Value bitwise_invert(const Value& x);
Value bitwise_left_shift(const Value& a, const Value& b);
Value bitwise_right_shift(const Value& a, const Value& b);

// Tests and comparisons, which give bool.

Value equal(const Value& a, const Value& b);
Value not_equal(const Value& a, const Value& b);
Value less(const Value& a, const Value& b);
Value less_equal(const Value& a, const Value& b);
Value greater(const Value& a, const Value& b);
Value greater_equal(const Value& a, const Value& b);
Value isnan(const Value& x);
Value isinf(const Value& x);
Value isfinite(const Value& x);
Value signbit(const Value& x);

Value where(const Value& condition, const Value& a, const Value& b);

// Arithmetic operators. A plain number takes the dtype of the other operand.

Value operator-(const Value& x);
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator+(const Value& a, Scalar b);
Value operator-(const Value& a, Scalar b);
Value operator*(const Value& a, Scalar b);
Value operator/(const Value& a, Scalar b);
Value operator+(Scalar a, const Value& b);
Value operator-(Scalar a, const Value& b);
Value operator*(Scalar a, const Value& b);
Value operator/(Scalar a, const Value& b);

/// `length` in the dtype and shape of `like`, without pinning it.
Value length_like(const Value& like, Length length);

template <std::same_as<Length> Number>
Value operator+(const Value& a, Number b) {
  return a + length_like(a, b);
}
template <std::same_as<Length> Number>
Value operator-(const Value& a, Number b) {
  return a - length_like(a, b);
}
template <std::same_as<Length> Number>
Value operator*(const Value& a, Number b) {
  return a * length_like(a, b);
}
template <std::same_as<Length> Number>
Value operator/(const Value& a, Number b) {
  return a / length_like(a, b);
}

// Views. Inside a kernel they are index arithmetic and move no data.

Value broadcast_to(const Value& x, const Lengths& shape);
/// One extent may be -1.
Value reshape(const Value& x, const Lengths& shape);
Value permute_dims(const Value& x, const Axes& axes);
Value expand_dims(const Value& x, std::int64_t axis);

/// `count` elements of one axis: `start`, `start + step`, and so on, all within the axis.
struct Slice {
  Length start = 0;
  Length count = 0;
  Length step = 1;
};
/// Takes one `Slice` for each axis.
Value slice(const Value& x, const std::vector<Slice>& slices);
Value tile(const Value& x, const Lengths& repetitions);
/// Adds `before[i]` and `after[i]` copies of `value` around each axis i.
Value pad(const Value& x, const Lengths& before, const Lengths& after, Scalar value = 0);
Value concat(const std::vector<Value>& parts, std::int64_t axis = 0);
/// Negative indices wrap. One out of range makes the run throw `IndexError`, even if no output needs it.
Value take_along_axis(const Value& x, const Value& indices, std::int64_t axis = -1);
/// The new axis of length `depth` lands at `axis`. An index outside 0..depth-1 gives all `off`.
Value one_hot(const Value& indices, Length depth, std::int64_t axis = -1, Scalar on = 1, Scalar off = 0,
              DType dtype = DType::F32);

// Reductions over `axes`, or over all axes if none are given. An empty list reduces nothing.

using ReduceAxes = std::optional<Axes>;

Value sum(const Value& x, const ReduceAxes& axes = std::nullopt, bool keepdims = false);
Value prod(const Value& x, const ReduceAxes& axes = std::nullopt, bool keepdims = false);
Value min(const Value& x, const ReduceAxes& axes = std::nullopt, bool keepdims = false);
Value max(const Value& x, const ReduceAxes& axes = std::nullopt, bool keepdims = false);
/// The first place of the extreme, or of a NaN, as an int64 row-major index over the reduced axes.
Value argmin(const Value& x, const ReduceAxes& axes = std::nullopt, bool keepdims = false);
Value argmax(const Value& x, const ReduceAxes& axes = std::nullopt, bool keepdims = false);
/// `any` and `all` take every dtype and give bool.
Value any(const Value& x, const ReduceAxes& axes = std::nullopt, bool keepdims = false);
Value all(const Value& x, const ReduceAxes& axes = std::nullopt, bool keepdims = false);

// Ops whose elements combine in order.

/// `And`, `Or` and `Xor` are for integers and bools. `Replace` keeps the later of two elements.
enum class Combine : std::uint8_t { Replace, Add, Multiply, Minimum, Maximum, And, Or, Xor };

/// Element i along the axis combines elements 0 to i. 16-bit floats accumulate in float32.
Value scan(const Value& x, std::int64_t axis = -1, Combine combine = Combine::Add);
/// `x` with each of `updates` combined into the element that `take_along_axis` would read for it, in the
/// order of the indices. Off the axis the indices broadcast to `x`, and the updates broadcast to the indices.
Value scatter(const Value& x, const Value& indices, const Value& updates, std::int64_t axis = -1,
              Combine combine = Combine::Replace);

// Composed ops, for floats. Each works in float32 or wider and rounds once.

Value mean(const Value& x, const ReduceAxes& axes = std::nullopt, bool keepdims = false);
Value var(const Value& x, const ReduceAxes& axes = std::nullopt, bool keepdims = false,
          double correction = 0);
Value stddev(const Value& x, const ReduceAxes& axes = std::nullopt, bool keepdims = false,
             double correction = 0);
Value logsumexp(const Value& x, const ReduceAxes& axes = std::nullopt, bool keepdims = false);
Value softmax(const Value& x, const Axes& axes = {-1});
Value log_softmax(const Value& x, const Axes& axes = {-1});
/// `weight` and `bias` broadcast against `x` and may have any float dtype. The result has the dtype of `x`.
Value layer_norm(const Value& x, const std::optional<Value>& weight = std::nullopt,
                 const std::optional<Value>& bias = std::nullopt, const Axes& axes = {-1}, double eps = 1e-5);
Value rms_norm(const Value& x, const std::optional<Value>& weight = std::nullopt, const Axes& axes = {-1},
               double eps = 1e-5);
Value sigmoid(const Value& x);
Value silu(const Value& x);
Value gelu(const Value& x, bool approximate = false);
/// Takes integers too.
Value relu(const Value& x);
/// Zeroes each element with chance `rate`, and scales the others by 1 / (1 - rate).
Value dropout(const Value& x, double rate, const Value& key);

/// Counter-based random numbers. A key is a uint32 array of shape (2); reusing one repeats the draw.
namespace random {

/// uint32 words: element i is word i mod 4 of Philox4x32-10 block i div 4.
Value bits(const Value& key, const Lengths& shape);
/// `count` new keys, of shape (count, 2).
Value split(const Value& key, Length count = 2);
/// In [0, 1).
Value uniform(const Value& key, const Lengths& shape, DType dtype = DType::F32);
Value normal(const Value& key, const Lengths& shape, DType dtype = DType::F32);
/// True with chance `p`, which broadcasts to `shape`.
Value bernoulli(const Value& key, const Value& p, const Lengths& shape);

}  // namespace random

}  // namespace frit
