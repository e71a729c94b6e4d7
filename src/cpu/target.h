#pragma once

// The CPU targets: one for each instruction set level, such as x86-64-v3.

#include <string_view>
#include <vector>

#include "target/target.h"

namespace frit::cpu {

/// The target called `name`. An empty name means FRIT_CPU_TARGET if that is set, and otherwise the host.
/// Throws `ValueError`, listing the names, for an unknown one.
[[nodiscard]] Target find_target(std::string_view name = {});

[[nodiscard]] bool runs_here(const Target& target);

/// Every level that this machine can run, best first.
[[nodiscard]] std::vector<Target> runnable_targets();

}  // namespace frit::cpu
