#pragma once

// Sizes the tiles and tasks of a section for an Ascend chip.

#include <memory>

#include "schedule/auto/problem.h"

namespace frit::ascend {

/// Tries smaller and smaller tiles, until the section's code fits the chip's memories.
[[nodiscard]] std::unique_ptr<schedule::Heuristics> make_heuristics(const schedule::Problem& problem);

}  // namespace frit::ascend
