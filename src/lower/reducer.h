#pragma once

#include <vector>

#include "lower/evaluate.h"

namespace frit::loop {

/// What a reduction carries: one value, or for ArgMin and ArgMax the extreme and its place. The result is
/// last.
using State = std::vector<Val>;

/// The arithmetic of one reduction.
class Reducer {
 public:
  Reducer(const kernel::Section& section, ExprId id);

  [[nodiscard]] const std::vector<DType>& dtypes() const { return dtypes_; }
  [[nodiscard]] State identity(Builder& builder, int lanes) const;

  /// `state` with the elements at one point of a tile added.
  [[nodiscard]] State step(const State& state, Evaluator& evaluator, int point) const;
  /// The state of the elements of both, in whatever order they came.
  [[nodiscard]] State merge(const State& a, const State& b) const;
  /// Merges a vector's lanes, in a fixed tree.
  [[nodiscard]] State merge_lanes(State state) const;
  /// Merges the states of the threads whose numbers differ only in `bits`, and gives each of them the result.
  [[nodiscard]] State merge_threads(State state, int bits, Arena& scratch) const;

 private:
  const kernel::Expr& expr_;
  std::vector<DType> dtypes_;
};

}  // namespace frit::loop
