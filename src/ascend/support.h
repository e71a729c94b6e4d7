#pragma once

// What frit cannot compile for Ascend.

#include "graph/body.h"

namespace frit::ascend {

/// Throws `UnsupportedError`, which names the first op or dtype of a graph of primitives that the target
/// lacks.
void check_support(const graph::Body& primitives);

}  // namespace frit::ascend
