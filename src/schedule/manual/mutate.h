#pragma once

// The random edits with which the tuner searches.

#include <random>

#include "schedule/manual/part.h"

namespace frit::schedule {

/// Makes one small random change, which may be illegal or have no effect. If a reduction's rounding depends
/// on the order of its terms, the loops over its axes stay as they are.
void mutate(Part& part, std::mt19937& random);

}  // namespace frit::schedule
