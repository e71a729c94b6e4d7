#pragma once

// Products that sum over shared axes. As in ops.h, the operands have one dtype and a mistake throws.
//
// Products of 16-bit floats are summed in float32, and the result is rounded once. Integers wrap, and for
// bools the sum is "or".

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frit/graph.h"

namespace frit {

/// Swaps the last two axes.
Value matrix_transpose(const Value& x);

/// NumPy's matmul: a vector is a row on the left and a column on the right, and leading axes broadcast.
/// `dtype` is the result's. No product or sum is held in anything narrower.
Value matmul(const Value& a, const Value& b, std::optional<DType> dtype = std::nullopt);

/// Contracts the last `count` axes of `a` with the first `count` of `b`.
Value tensordot(const Value& a, const Value& b, std::int64_t count = 2, bool strict = true);
/// Contracts `a_axes` with `b_axes`. The result has the other axes of `a`, and then those of `b`.
/// Unless `strict`, the two lists of extents need only have equal products: each is flattened as listed.
Value tensordot(const Value& a, const Value& b, const Axes& a_axes, const Axes& b_axes, bool strict = true);

/// NumPy's einsum, such as "bij,bjk->bik". Operands are contracted in pairs, in a cheap order.
Value einsum(std::string_view subscripts, const std::vector<Value>& operands);

}  // namespace frit
