#pragma once

// What this process has compiled, as far as generalising a kernel needs to know.

#include <cstdint>
#include <optional>
#include <vector>

#include "kernel/varying.h"
#include "schedule/schedule.h"

namespace frit::driver {

/// Records the outline. Returns which of its numbers have ever differed among those of its form; none, if
/// they are those that came first, whose code there is already.
[[nodiscard]] std::vector<bool> changed_numbers(const kernel::Outline& outline);

/// A generalised kernel that was compiled with a schedule of its own.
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
