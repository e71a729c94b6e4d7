#pragma once

// Remembers the sections that this process has compiled, to generalise later ones (see kernel/varying.h).

#include <cstdint>
#include <optional>
#include <vector>

#include "kernel/varying.h"

namespace frit::driver {

/// Records the outline, and marks which of its numbers have ever differed among outlines of the same form.
/// Marks none if it equals the first of that form, whose specialised code exists already.
[[nodiscard]] std::vector<bool> changed_numbers(const kernel::Outline& outline);

void forget_history();

/// For the fuzzer. While there is a pattern, nothing is recorded, and number `i` of every outline counts as
/// changed if bit `i % 64` is set.
void assume_changes(std::optional<std::uint64_t> pattern);

}  // namespace frit::driver
