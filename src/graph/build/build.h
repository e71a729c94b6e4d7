#pragma once

// Internal builders and checks, shared by the builders of ops.h, the transforms and the front ends.

#include <optional>
#include <string_view>
#include <vector>

#include "frit/ops.h"
#include "graph/body.h"

namespace frit::graph {

/// Adds the node to the graph. Only its shape is checked, not its operands or attributes.
Value emit(const Graph& graph, Node node);
/// The same for a node with operands, which goes into their graph.
Value emit(Op op, DType dtype, Lengths shape, const std::vector<Value>& operands, Lengths ints = {},
           Scalar scalar = {});

/// Applies the elementwise op of that name in the op table. The operands and the result have one dtype.
[[nodiscard]] Value apply_named(std::string_view name, std::initializer_list<Value> operands);

/// `a * b + c`, as an FMA wherever that is no slower than a multiplication and an addition.
[[nodiscard]] Value multiply_add(const Value& a, const Value& b, const Value& c);

/// Broadcasts values of one graph against each other. Errors give the name `op`.
[[nodiscard]] std::vector<Value> broadcast_together(std::string_view op, std::vector<Value> values);
/// `broadcast_to`, whose errors give the name `op`.
[[nodiscard]] Value stretch(std::string_view op, const Value& x, const Lengths& shape);
/// Whether every element of `part` lies within an axis of this extent.
[[nodiscard]] bool fits(const Slice& part, Length extent);

// Views of one axis, counted from the front, that leave the other axes whole.

[[nodiscard]] Value slice_along(const Value& x, std::int64_t axis, Slice part);
[[nodiscard]] Value pad_along(const Value& x, std::int64_t axis, Length before, Length after,
                              Scalar value = 0);
[[nodiscard]] Value flip_along(const Value& x, std::int64_t axis);
/// The transpose of a slice: element i goes to `start + i * step` in an axis of `extent` zeros.
[[nodiscard]] Value unslice_along(Value x, std::int64_t axis, Length start, Length step, Length extent);

/// The indices of a gather or scatter along `axis`, as int64 and broadcast against the other axes of `x`.
[[nodiscard]] Value places_along(std::string_view op, const Value& x, const Value& indices,
                                 std::int64_t axis);

/// The value of every element, if `x` is a constant or a chain of casts and views of one.
[[nodiscard]] std::optional<Scalar> constant_value(const Value& x);

/// The dtype that arithmetic on `dtype` is done in: float32 for the 16-bit floats, otherwise `dtype`.
[[nodiscard]] constexpr DType working_dtype(DType dtype) {
  return is_narrow_float(dtype) ? DType::F32 : dtype;
}
[[nodiscard]] inline Value widen(const Value& x) { return astype(x, working_dtype(x.dtype())); }

/// Adds a Gather or a Scatter, and the check of its indices, which stays even if the node is never needed.
Value emit_checked(Op op, Lengths shape, const std::vector<Value>& operands, Lengths ints);

/// `axes`, or all for nullopt, checked, counted from the front and sorted. Errors give the name `op`.
[[nodiscard]] Axes sorted_axes(std::string_view op, const ReduceAxes& axes, std::int64_t rank);
/// Adds a reduction node. `scalar` is its attribute, such as the correction of a variance.
[[nodiscard]] Value reduce(Op op, const Value& x, const ReduceAxes& axes, bool keepdims, Scalar scalar = {});

/// `x` as a stack of matrices: the `batch` axes, then `rows` merged into one axis, and `columns` into
/// another.
[[nodiscard]] Value as_matrices(const Value& x, const Axes& batch, const Axes& rows, const Axes& columns);

/// Multiplies two stacks of matrices with one batch shape. For 16-bit floats the result is float32, and the
/// caller rounds it. If just one operand is a 16-bit float, it is widened to match the other. If `factors` is
/// a 16-bit float, a target may round the operands to that.
[[nodiscard]] Value contract(const Value& a, const Value& b, DType factors = DType::F32);

/// `exp(x - shift)`, for a shift that is the maximum of `x` along some axes wherever that is finite.
[[nodiscard]] Value shifted_exp(const Value& x, const Value& shift);

/// `x / max(count - correction, 0)`, as a variance takes it.
[[nodiscard]] Value per_degree_of_freedom(const Value& x, Length count, double correction);

/// Throws unless `key` is a random key.
void check_key(std::string_view op, const Value& key);

}  // namespace frit::graph
