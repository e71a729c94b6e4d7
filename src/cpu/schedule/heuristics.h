#pragma once

// The automatic scheduler's sizes and costs for a CPU.

#include <memory>

#include "schedule/auto/problem.h"

namespace frit::schedule::cpu {

[[nodiscard]] std::unique_ptr<Heuristics> make_heuristics(const Problem& problem);

}  // namespace frit::schedule::cpu
