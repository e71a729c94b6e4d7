#pragma once

// `vmap` in two steps, for a front end that builds the nodes of one example in between.

#include "frit/graph.h"

namespace frit::transform {

/// A new node that stands for any one row of `batch`.
[[nodiscard]] Value example_of(const Value& batch);

/// Adds nodes that compute the `outputs` for every row of the `batches` in place of their `examples`, and
/// stack them along a new first axis. Indices that follow from an example are then checked for every row.
[[nodiscard]] Values batched(const Values& outputs, const Values& examples, const Values& batches);

}  // namespace frit::transform
