#pragma once

// Making and comparing tensors in tests.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>
#include <vector>

#include "graph/reference/elements.h"

namespace frit::test {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// The gap between 1 and the next float.
inline double epsilon(DType dtype) {
  return Scalar::from_bits(dtype, Scalar(1).cast(dtype).bits() + 1).to_double() - 1;
}

/// `values`, cast to `dtype`. The shape defaults to one axis.
inline Tensor tensor(DType dtype, const std::vector<Scalar>& values, const Shape& shape = {-1}) {
  Tensor result(dtype, shape == Shape{-1} ? Shape{std::ssize(values)} : shape);
  for (std::int64_t i = 0; i < result.size(); ++i) graph::store(result, i, values.at(i).cast(dtype));
  return result;
}

/// The elements in row-major order.
inline std::vector<Scalar> elements(const Tensor& x) {
  std::vector<Scalar> result;
  graph::for_each_offset(x.shape(), x.strides(), [&](std::int64_t /*i*/, std::int64_t offset) {
    result.push_back(graph::load(x, offset));
  });
  return result;
}

/// The default asks for equal bits, with any NaN equal to any other.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

inline bool same(Scalar actual, Scalar expected, Tolerance tolerance) {
  if (actual == expected) return true;
  const double a = actual.to_double();
  const double e = expected.to_double();
  if (!std::isfinite(e)) return std::isnan(a) && std::isnan(e);
  if (tolerance.absolute == 0 && tolerance.relative == 0) return false;
  return std::fabs(a - e) <= tolerance.absolute + tolerance.relative * std::fabs(e);
}

inline testing::AssertionResult same(const Tensor& actual, const Tensor& expected, Tolerance tolerance = {}) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << "got " << name_of(actual.dtype()) << to_string(actual.shape()) << ", expected "
           << name_of(expected.dtype()) << to_string(expected.shape());
  }
  const std::vector<Scalar> a = elements(actual);
  const std::vector<Scalar> e = elements(expected);
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (same(a[i], e[i], tolerance)) continue;
    return testing::AssertionFailure()
           << "element " << i << " of " << name_of(actual.dtype()) << to_string(actual.shape()) << " is "
           << to_string(a[i]) << ", expected " << to_string(e[i]) << " within " << tolerance.absolute << " + "
           << tolerance.relative << " relative";
  }
  return testing::AssertionSuccess();
}

/// Seeded choices, by SplitMix64.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31U);
  }
  std::int64_t below(std::int64_t end) { return static_cast<std::int64_t>(bits() % end); }
  bool one_in(std::int64_t n) { return below(n) == 0; }
  /// Between -1 and 1.
  double real() { return static_cast<double>(static_cast<std::int64_t>(bits())) * 0x1p-63; }

  template <typename T>
  T pick(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }

  Axes permutation(std::int64_t rank) {
    Axes order(rank);
    std::iota(order.begin(), order.end(), 0);
    for (std::int64_t i = 1; i < rank; ++i) std::swap(order[i], order[below(i + 1)]);
    return order;
  }

 private:
  std::uint64_t state_;
};

enum class Contents : std::uint8_t {
  Whole,   ///< Integers from -4 to 4, cast to the dtype.
  Smooth,  ///< Reals from -4 to 4, cast to the dtype.
  Wild,    ///< Those, any bits at all, and the values at which ops have special cases.
};

inline Scalar random_scalar(Dice& dice, DType dtype, Contents contents) {
  if (dtype == DType::Bool) return dice.one_in(2);
  if (contents == Contents::Wild && dice.one_in(8)) return Scalar::from_bits(dtype, dice.bits());
  if (contents == Contents::Wild && dice.one_in(8)) {
    return Scalar(dice.pick<double>({kNaN, kInf, -kInf, 0.0, -0.0, 1, -1, 0.5, -2.5, 1e-40, 65520, 3e9}))
        .cast(dtype);
  }
  if (contents == Contents::Whole || !is_float(dtype)) return Scalar(dice.below(9) - 4).cast(dtype);
  return Scalar(4 * dice.real()).cast(dtype);
}

/// Axes in any order, some of them reversed, with gaps, or broadcast.
inline Strides random_strides(Dice& dice, const Shape& shape) {
  Strides strides(shape.size());
  std::int64_t step = 1;
  for (const std::int64_t axis : dice.permutation(std::ssize(shape))) {
    step += dice.one_in(4) ? 1 + dice.below(2) : 0;
    strides[axis] = step * dice.pick<std::int64_t>({1, 1, 1, 1, 1, 1, -1, -1, 0});
    step *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

/// The stretch of memory that a view touches, in elements.
struct Reach {
  std::int64_t first;  ///< Where in it the element with all indices zero is.
  std::int64_t span;
};

inline Reach reach_of(const Shape& shape, const Strides& strides) {
  std::int64_t first = 0;
  std::int64_t span = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t reach = strides[axis] * std::max<std::int64_t>(shape[axis] - 1, 0);
    first += std::max<std::int64_t>(-reach, 0);
    span += std::abs(reach);
  }
  return {first, span};
}

inline Tensor random_tensor(Dice& dice, DType dtype, const Shape& shape, const Strides& strides,
                            Contents contents) {
  const auto [first, span] = reach_of(shape, strides);
  const auto memory = std::make_shared<Tensor>(dtype, Shape{span});
  for (std::int64_t i = 0; i < span; ++i) graph::store(*memory, i, random_scalar(dice, dtype, contents));
  return {memory->data<char>() + first * size_of(dtype), dtype, shape, strides, memory};
}

}  // namespace frit::test
