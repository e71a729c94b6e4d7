#pragma once

#include "cpu/schedule/nest.h"

namespace frit::schedule::cpu {

/// Lanes for a vector along `length` elements of a loop that evaluates `body`.
[[nodiscard]] int choose_lanes(const Problem& problem, const std::vector<ExprId>& body, std::int64_t length);

/// The axis of `domain` along which vectors evaluate `body` over a tile most cheaply, or `kNoAxis` if it is
/// empty.
[[nodiscard]] AxisId choose_vector_axis(const Problem& problem, const std::vector<ExprId>& body,
                                        AxisSet domain, const Extents& tile);

/// Whether a vector of `expr` along `axis` is a gather or a scatter.
[[nodiscard]] bool is_scattered(const Section& section, const Expr& expr, AxisId axis);

/// For a load that should reach vectors along `axis` through a transposed copy of its tile, the axis along
/// which it is contiguous. Otherwise `kNoAxis`.
[[nodiscard]] AxisId transposed_from(const Section& section, const Expr& expr, AxisId axis,
                                     const Extents& tile);

/// The short axis whose points fill the gaps between a store's lanes along `axis`, or `kNoAxis`. Once it is
/// unrolled, whole vectors are stored.
[[nodiscard]] AxisId interleaved_with(const Section& section, const Expr& expr, AxisId axis,
                                      const Extents& tile);

}  // namespace frit::schedule::cpu
