#pragma once

// Generalising a section: choosing which of its extents, strides and constants are "varying", that is, passed
// at launch, so that its code serves other shapes too. Each section is still scheduled and lowered, and code
// is shared only if the loop IR is identical. So no choice here can change a bit of a result.

#include <set>
#include <string>
#include <vector>

#include "kernel/section.h"

namespace frit::kernel {

/// The term number, in `Varying::terms`, of an index's constant.
inline constexpr int kConstantTerm = -1;

struct Varying {
  AxisSet extents{};
  std::set<std::pair<IndexId, int>> terms{};
  std::set<ExprId> exprs{};  ///< Those whose `scalar` or `number` varies.
};

/// A section split into its structure, the `form`, and its extents, strides and constants, the `numbers`.
/// Softmaxes of shape (8, 100) and (32, 50) have one form, and their numbers correspond by position.
struct Outline {
  std::string form;
  std::vector<std::int64_t> numbers;
};

[[nodiscard]] Outline outline(const Section& section);

/// The axes whose extents vary between the calls of one program.
[[nodiscard]] AxisSet axes_that_vary(const Section& section);

/// Picks the numbers worth passing at launch: lengths that vary, and some of those that have `changed`
/// between sections of this form. That may be empty.
[[nodiscard]] Varying choose_varying(const Section& section, const std::vector<bool>& changed);

}  // namespace frit::kernel
