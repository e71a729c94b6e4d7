#pragma once

// Takes out of a graph the work that depends on its weights alone, so that a caller can do it once.

#include <vector>

#include "frit/program.h"

namespace frit::driver {

/// A value that is worth keeping: a matmul's operand in the panels that its inner loop reads, or the result
/// of other ops, such as the scale of a batch norm. It is never larger than the weights that it comes from.
struct Prepared {
  Graph graph;                         ///< Its one result is the value.
  std::vector<std::size_t> arguments;  ///< The positions of that graph's inputs among those of the whole.
};

struct Preparation {
  Graph rest;  ///< Takes all the inputs of the whole, and then the prepared values.
  std::vector<Prepared> values;
};

/// `is_weight` has an entry for each input.
[[nodiscard]] Preparation prepare(const Graph& graph, const std::vector<bool>& is_weight,
                                  const CompileOptions& options);

}  // namespace frit::driver
