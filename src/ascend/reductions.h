#pragma once

// Reductions on the vector cores.

#include <vector>

#include "ascend/arithmetic.h"
#include "ascend/transfers.h"
#include "kernel/section.h"

namespace frit::ascend {

/// The result so far: a total, or for `argmin` and `argmax` the extreme and then its position.
using Partial = std::vector<Typed>;

class Reduction {
 public:
  Reduction(Arithmetic& arithmetic, const kernel::Section& section, kernel::ExprId id);

  /// The partial result of no elements.
  [[nodiscard]] const Partial& identity() const { return identity_; }
  /// The partial result of each element by itself. `position` is given if the expression has an index.
  Partial start(const std::vector<Typed>& arguments, const std::optional<Typed>& position);
  /// Combines the valid elements along `over`.
  Partial fold(const Partial& partial, kernel::AxisSet over, const Spans& spans);
  Partial merge(const Partial& a, const Partial& b);
  Typed finish(const Partial& partial);

 private:
  /// `op` is Sum, Prod, Min or Max.
  Typed fold(graph::Op op, const Typed& value, kernel::AxisSet over, const Spans& spans);

  Arithmetic& arithmetic_;
  const kernel::Expr& expr_;
  graph::Op op_;  ///< What combines the partial result's first part.
  Partial identity_;
};

}  // namespace frit::ascend
