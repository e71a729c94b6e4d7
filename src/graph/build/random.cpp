// Every draw here is part of the public interface: a key gives the same numbers in every release.

#include <cmath>
#include <numbers>

#include "frit/error.h"
#include "graph/build/build.h"
#include "graph/validate.h"
#include "support/format.h"

namespace frit {

void graph::check_key(std::string_view op, const Value& key) {
  if (key.dtype() == DType::U32 && key.lengths() == Lengths{2}) return;
  const std::string message = text("{}: a key is a uint32 array of shape (2,), not {} of shape {}", op,
                                   name_of(key.dtype()), to_string(key.shape()));
  if (key.dtype() != DType::U32) throw TypeError(message);
  throw ShapeError(message);
}

namespace random {
namespace {

using graph::Op;

/// Draws use streams 0 to 3, so new keys repeat none of their parent's numbers.
constexpr std::int64_t kSplitStream = 4;

void check_draw(std::string_view op, const Value& key, const Lengths& shape, DType dtype) {
  graph::check_key(op, key);
  graph::check_shape(op, shape, dtype);
}

void check_float_draw(std::string_view op, const Value& key, const Lengths& shape, DType dtype) {
  check_draw(op, key, shape, dtype);
  if (!is_float(dtype)) throw TypeError(text("{}: the dtype must be a float, not {}", op, name_of(dtype)));
}

Value words(const Value& key, const Lengths& shape, std::int64_t stream) {
  return emit(Op::RandomBits, DType::U32, shape, {key}, {stream});
}

/// The top `count` bits of each word as binary digits that end `places` after the point.
Value digits(const Value& word, int count, int places, DType dtype) {
  // More processors can convert signed integers than unsigned ones.
  const Value top = bitcast(bitwise_right_shift(word, full_like(word, 32 - count)), DType::I32);
  return astype(top, dtype) * std::ldexp(1.0, -places);
}

/// As many random bits as `dtype` holds exactly, from `stream` and, for float64, the next one too.
Value fraction(const Value& key, const Lengths& shape, DType dtype, std::int64_t stream) {
  const Value word = words(key, shape, stream);
  if (dtype == DType::F64)
    return digits(word, 27, 27, dtype) + digits(words(key, shape, stream + 1), 26, 53, dtype);
  const int precision = dtype == DType::F32 ? 24 : dtype == DType::F16 ? 11 : 8;
  return astype(digits(word, precision, precision, DType::F32), dtype);
}

}  // namespace

Value bits(const Value& key, const Lengths& shape) {
  check_draw("random.bits", key, shape, DType::U32);
  return words(key, shape, 0);
}

Value split(const Value& key, Length count) {
  check_draw("random.split", key, {count, 2}, DType::U32);
  return words(key, {count, 2}, kSplitStream);
}

Value uniform(const Value& key, const Lengths& shape, DType dtype) {
  check_float_draw("random.uniform", key, shape, dtype);
  return fraction(key, shape, dtype, 0);
}

Value normal(const Value& key, const Lengths& shape, DType dtype) {
  check_float_draw("random.normal", key, shape, dtype);
  // Box-Muller. One minus a fraction is exact and never zero, so the logarithm is finite.
  const DType wide = graph::working_dtype(dtype);
  const Value radius = sqrt(log(1 - fraction(key, shape, wide, 0)) * -2);
  const Value angle = fraction(key, shape, wide, wide == DType::F64 ? 2 : 1) * (2 * std::numbers::pi);
  return astype(radius * cos(angle), dtype);
}

Value bernoulli(const Value& key, const Value& p, const Lengths& shape) {
  constexpr std::string_view kName = "random.bernoulli";
  const DType dtype = p.dtype() == DType::F64 ? DType::F64 : DType::F32;
  graph::check_same_graph(kName, key.graph(), p);
  check_draw(kName, key, shape, dtype);
  const Value chance = graph::stretch(kName, astype(p, dtype), shape);
  return less(fraction(key, shape, dtype, 0), chance);
}

}  // namespace random
}  // namespace frit
