#pragma once

// The three ways in which a hint spells its loops. Each reader throws `ValueError` for what is malformed, and
// `Unusable` for what is well formed and has no counterpart in frit.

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

struct HintStatement {
  int rank = 0;
  Shape extents{};
  /// Its rows but the constant ones, which only put statements in order.
  std::vector<schedule::HintLoop> loops{};
  int rows = 0;
};

/// By name.
using HintStatements = std::map<std::string, HintStatement>;

[[nodiscard]] HintStatements read_schedule(const isl::Context& context, const Json& rows);
[[nodiscard]] HintStatements read_soft_constraints(const Json& constraints);
[[nodiscard]] HintStatements read_tree(const isl::Context& context, const Json& tree);

/// The extents of the statements in a `domain`, or at the root of a `pattern`.
[[nodiscard]] HintStatements read_domain(const isl::Context& context, const Json& domain);
[[nodiscard]] HintStatements read_pattern(const isl::Context& context, const Json& pattern);

}  // namespace frit::formats
