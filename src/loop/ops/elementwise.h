#pragma once

// The graph's elementwise ops as loop IR. Results do not depend on the number of lanes.
//
// In registers a 16-bit float is the F32 of the same value, and a bool is a mask.

#include <span>

#include "graph/op.h"
#include "loop/builder.h"

namespace frit::loop {

[[nodiscard]] constexpr DType register_dtype(DType dtype) {
  return is_narrow_float(dtype) ? DType::F32 : dtype;
}

[[nodiscard]] constexpr DType memory_dtype(DType dtype) {
  if (dtype == DType::Bool) return DType::U8;
  return is_narrow_float(dtype) ? DType::U16 : dtype;
}

/// Convert elements of `dtype` between its `memory_dtype` and its `register_dtype`, without rounding.
[[nodiscard]] Val from_memory(Val stored, DType dtype);
[[nodiscard]] Val to_memory(Val value, DType dtype);

/// `value` as a constant of its `register_dtype`.
[[nodiscard]] Val literal(Builder& builder, Scalar value);

/// Applies `op` and rounds to `result`. `operand` is the dtype of the last operand. Scalars mix with vectors.
[[nodiscard]] Val apply(graph::Op op, DType result, DType operand, std::span<const Val> operands);

}  // namespace frit::loop
