#pragma once

// Checks of the arguments that users pass to the functions of ops.h. `op` is the name that the error gives.

#include <cstdint>
#include <optional>
#include <string_view>

#include "frit/graph.h"
#include "graph/op.h"
#include "length/arith.h"

namespace frit::graph {

/// NumPy's limit.
inline constexpr std::size_t kMaxRank = 64;

/// Refuses negative extents, too many axes, and sizes in bytes that overflow int64.
void check_shape(std::string_view op, const Lengths& shape, DType dtype);
void check_dtype(std::string_view op, DType dtype, DTypeSet accepted);
void check_same_graph(std::string_view op, const Graph& graph, const Value& value);
/// Both belong to one graph and have one dtype.
void check_alike(std::string_view op, const Value& a, const Value& b);

/// `axis`, counted from the front.
[[nodiscard]] std::int64_t resolve_axis(std::string_view op, std::int64_t axis, std::int64_t rank);
/// Resolves each axis, in the given order, and refuses repeats.
[[nodiscard]] Axes resolve_axes(std::string_view op, const Axes& axes, std::int64_t rank);
/// The shape that `a` and `b` broadcast to.
[[nodiscard]] Lengths broadcast_shapes(std::string_view op, const Lengths& a, const Lengths& b);

}  // namespace frit::graph
