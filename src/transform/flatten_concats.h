#pragma once

// The last sweep of `simplify`.

#include "frit/graph.h"

namespace frit::transform {

/// Makes one concat of a large tree of them along one axis, so that each part is written once. A subtree that
/// has other users stays a part. Drops dead nodes.
[[nodiscard]] Graph flatten_concats(const Graph& graph);

}  // namespace frit::transform
