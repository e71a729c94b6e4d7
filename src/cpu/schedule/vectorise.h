#pragma once

// Chooses the axis and the width of a pass's vectors on a CPU.

#include "schedule/auto/problem.h"

namespace frit::schedule::cpu {

/// Lanes for a vector along `length` elements of a loop that evaluates `body`.
[[nodiscard]] int choose_lanes(const Problem& problem, const std::vector<ExprId>& body, Length length);

/// The axis of `domain` along which it is cheapest to vectorise `body` over a tile. `kNoAxis` if it has none.
[[nodiscard]] AxisId choose_vector_axis(const Problem& problem, const std::vector<ExprId>& body,
                                        AxisSet domain, Extents tile);

/// Whether a vector of `expr` along `axis` is a gather or a scatter.
[[nodiscard]] bool is_scattered(const Section& section, const Expr& expr, AxisId axis);

/// If the load should go through a transposed copy of its tile to give vectors along `axis`, returns the axis
/// along which it is contiguous. Otherwise `kNoAxis`.
[[nodiscard]] AxisId transposed_from(const Section& section, const Expr& expr, AxisId axis,
                                     const Extents& tile);

/// The short axis that fills the gaps between a store's lanes along `axis`, or `kNoAxis`: c, for vectors
/// along i of y[i, c] with 3 channels. Unrolling it lets whole vectors be stored.
[[nodiscard]] AxisId interleaved_with(const Section& section, const Expr& expr, AxisId axis,
                                      const Extents& tile);

/// The fewest lanes, a power of two up to `most`, that hold so many elements.
[[nodiscard]] int lanes_for(Length length, int most);

}  // namespace frit::schedule::cpu
