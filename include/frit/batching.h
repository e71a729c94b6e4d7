#pragma once

// Running a function of single examples on a whole batch of them, as more nodes in the same graph.

#include <functional>

#include "frit/graph.h"

namespace frit {

/// The results of `function` for each example, stacked along a new first axis. Example i is row i of each of
/// the `batches`, whose first axes have one length. Otherwise this throws `ShapeError`.
///
///     const Values norms = vmap([](const Values& row) -> Values { return {sqrt(sum(square(row[0])))}; },
///     {x});
///
/// `function` is called once. It may read other values of the graph, which all examples share. What it
/// computes from its arguments means nothing outside it, except through its results.
Values vmap(const std::function<Values(const Values&)>& function, const Values& batches);

}  // namespace frit
