#pragma once

// A hint gives its loops under one of three keys: 'schedule' (affine functions in isl's notation), 'soft
// constraints' (rows of coefficients) or 'tree' (an isl schedule tree). Each reader throws `ValueError` for
// what is malformed, and `Unusable` for what is well formed and has no counterpart in frit.

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "formats/json.h"
#include "schedule/hint/hint.h"
#include "schedule/isl/isl.h"

namespace frit::formats {

class Unusable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A statement in the polyhedral sense: one assignment, nested in loops over its variables.
struct HintStatement {
  int rank = 0;     ///< How many variables it has.
  Shape extents{};  ///< Of those variables. Empty unless the hint gives a domain.
  /// One for each row of its schedule that depends on a variable. Constant rows only put statements in order.
  std::vector<schedule::HintLoop> loops{};
  int rows = 0;  ///< Including the constant ones.
};

/// By the name of the statement, such as "S_0".
using HintStatements = std::map<std::string, HintStatement>;

[[nodiscard]] HintStatements read_schedule(const isl::Context& context, const Field& rows);
[[nodiscard]] HintStatements read_soft_constraints(const Field& constraints);
[[nodiscard]] HintStatements read_tree(const isl::Context& context, const Field& tree);

/// The extents of the statements in a `domain`, or at the root of a `pattern`.
[[nodiscard]] HintStatements read_domain(const isl::Context& context, const Field& domain);
[[nodiscard]] HintStatements read_pattern(const isl::Context& context, const Field& pattern);

}  // namespace frit::formats
