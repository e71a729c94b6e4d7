#pragma once

#include <random>

#include "schedule/manual/part.h"

namespace frit::schedule {

/// Makes one small random change, which may be illegal or none at all. The loops over the axes of a rounded
/// reduction stay as they are, and so does the order of its terms.
void mutate(Part& part, std::mt19937& random);

}  // namespace frit::schedule
