#pragma once

// The automatic scheduler's sizes and costs for a GPU.

#include <memory>

#include "schedule/auto/problem.h"

namespace frit::schedule::cuda {

[[nodiscard]] std::unique_ptr<Heuristics> make_heuristics(const Problem& problem);

}  // namespace frit::schedule::cuda
