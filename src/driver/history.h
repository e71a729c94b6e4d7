#pragma once

// Remembers the sections that this process has compiled, to generalise later ones (see kernel/varying.h).

#include <cstdint>
#include <optional>
#include <vector>

#include "kernel/varying.h"
#include "schedule/schedule.h"

namespace frit::driver {

/// Records the outline, and marks which of its numbers have ever differed among outlines of the same form.
/// Marks none if it equals the first of that form, whose specialised code exists already.
[[nodiscard]] std::vector<bool> changed_numbers(const kernel::Outline& outline);

/// An earlier generalised kernel. A section of the same form may borrow its schedule, to share its code.
struct Precedent {
  kernel::AxisSet varying;
  std::vector<std::int64_t> extents;
  schedule::Schedule schedule;
  std::size_t code;  ///< Its `code_hash`.
};

[[nodiscard]] std::vector<Precedent> precedents(const std::string& form);
void add_precedent(const std::string& form, Precedent precedent);

void forget_history();

/// For the fuzzer. While there is a pattern, nothing is recorded, and number `i` of every outline counts as
/// changed if bit `i % 64` is set.
void assume_changes(std::optional<std::uint64_t> pattern);

}  // namespace frit::driver
