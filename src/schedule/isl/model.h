#pragma once

// A section as isl sees it: statements with their domains, what they access, and the dependences that follow.

#include <string>
#include <vector>

#include "schedule/isl/isl.h"
#include "schedule/schedule.h"

namespace frit::schedule {

/// Work that is done at each point of some axes.
struct Statement {
  std::vector<AxisId> axes;
  std::vector<Step> steps;
  /// The expressions that it evaluates, its steps included. Other statements compute their other operands.
  std::vector<ExprId> body;
};

struct Dependence {
  enum class Kind : std::uint8_t {
    Value,      ///< The sink reads `expr`, which the source computes.
    Overwrite,  ///< The sink's store `expr` replaces what the source loads.
    Sequence,   ///< The scan or scatter `expr` takes its elements in order.
  };

  Kind kind;
  int source;
  int sink;
  ExprId expr;
  isl::Ref<isl_map> pairs;  ///< From the source's points to those of the sink that must come later.
};

class Model {
 public:
  /// The domains end at `max_extent` along any longer axis. With `is_simplex` they keep only the corner in
  /// which the coordinates add up to less than that.
  Model(const isl::Context& context, const Section& section, std::vector<Statement> statements,
        std::int64_t max_extent = INT64_MAX, bool is_simplex = false);

  [[nodiscard]] const std::vector<Statement>& statements() const { return statements_; }
  [[nodiscard]] isl::Ref<isl_set> domain(int statement) const;

  /// A reduction may take its terms in any order, so there are no dependences between those.
  [[nodiscard]] std::vector<Dependence> dependences() const;

  /// The pairs of points, in the domains of two statements, for which `condition` holds. It names the first's
  /// position along axis 2 as "a2", and the second's as "b2".
  [[nodiscard]] isl::Ref<isl_map> pairs(int first, int second, const std::string& condition) const;
  /// Those that agree along `axes`.
  [[nodiscard]] isl::Ref<isl_map> pairs(int first, int second, AxisSet axes) const;

  /// From each point of a statement to the next along an axis.
  [[nodiscard]] isl::Ref<isl_map> neighbours(int statement, AxisId axis) const;

  /// The number of the statement of that name.
  [[nodiscard]] static int number_of(const std::string& name);

 private:
  [[nodiscard]] std::string tuple(int statement, char letter) const;
  [[nodiscard]] std::string bounds(int statement, char letter) const;
  /// From the statement's points to the elements that it touches: of a buffer for a load or a store that it
  /// evaluates, or else of the value itself.
  [[nodiscard]] isl::Ref<isl_map> access(int statement, ExprId id, bool is_memory) const;

  const isl::Context& context_;
  const Section& section_;
  std::vector<Statement> statements_;
  std::int64_t max_extent_;
  bool is_simplex_;
};

}  // namespace frit::schedule
