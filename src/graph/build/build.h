#pragma once

// What the builders of ops.h share with each other and with the passes.

#include <optional>
#include <string_view>
#include <vector>

#include "frit/ops.h"
#include "graph/body.h"

namespace frit::graph {

/// Adds the node as it is, once its size is known to fit.
Value emit(const Graph& graph, Node node);

/// The op of that name in the table, on operands of one dtype, which is the result's too.
[[nodiscard]] Value apply_named(std::string_view name, std::initializer_list<Value> operands);

/// Broadcasts values of one graph against each other. Errors give the name `op`.
[[nodiscard]] std::vector<Value> broadcast_together(std::string_view op, std::vector<Value> values);
/// `broadcast_to`, whose errors give the name `op`.
[[nodiscard]] Value stretch(std::string_view op, const Value& x, const Shape& shape);
/// Whether every element of `part` lies within an axis of this extent.
[[nodiscard]] bool fits(const Slice& part, std::int64_t extent);

/// Views that leave the other axes whole.
[[nodiscard]] Value slice_along(const Value& x, std::int64_t axis, Slice part);
[[nodiscard]] Value pad_along(const Value& x, std::int64_t axis, std::int64_t before, std::int64_t after,
                              Scalar value = 0);
/// Checks indices into the resolved `axis` of `x`, makes them int64, and broadcasts them with `x` off that
/// axis.
[[nodiscard]] Value places_along(std::string_view op, const Value& x, const Value& indices,
                                 std::int64_t axis);

/// The value of every element, if `x` is a constant or a chain of casts and views of one.
[[nodiscard]] std::optional<Scalar> constant_value(const Value& x);

/// The dtype that arithmetic on `dtype` is done in: float32 for the 16-bit floats, otherwise `dtype`.
[[nodiscard]] constexpr DType working_dtype(DType dtype) {
  return is_narrow_float(dtype) ? DType::F32 : dtype;
}
[[nodiscard]] inline Value widen(const Value& x) { return astype(x, working_dtype(x.dtype())); }

/// The axes that `op` works along, in rising order.
[[nodiscard]] Axes sorted_axes(std::string_view op, const ReduceAxes& axes, std::int64_t rank);
/// What a reduction over the sorted `axes` leaves of `shape`.
[[nodiscard]] Shape reduced_shape(const Shape& shape, const Axes& axes, bool keepdims);
/// How many elements a reduction over `axes` combines into each result.
[[nodiscard]] std::int64_t reduced_count(const Shape& shape, const Axes& axes);
/// Adds a primitive or composed reduction. Where there is nothing to reduce, a primitive gives its identity.
[[nodiscard]] Value reduce(Op op, const Value& x, const ReduceAxes& axes, bool keepdims, Scalar scalar = {});

/// Throws unless `key` is a random key.
void check_key(std::string_view op, const Value& key);

}  // namespace frit::graph
