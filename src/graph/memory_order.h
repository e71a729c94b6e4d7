#pragma once

// Chooses for the whole graph the order in which each value's axes lie in memory.
//
// A value follows its operands, so that computing it transposes nothing. A convolution asks for its channels
// to be the fastest axis. That wish outranks the order of an argument, and so spreads through the norms,
// activations and residuals to the next convolution.

#include <map>
#include <vector>

#include "graph/body.h"

namespace frit::graph {

/// From this many on, channels fill a vector, and a convolution wants them to be the fastest axis.
inline constexpr std::int64_t kManyChannels = 8;

struct MemoryOrders {
  /// For each node its axes from the slowest to the fastest, if it is stored. Empty means row-major.
  std::vector<Axes> orders;
  /// The Innermost nodes whose operand lies otherwise, and which therefore have to be stored.
  std::vector<NodeId> copies;
};

/// `fixed` has the orders that are not to be chosen. The graph may still hold composed ops.
[[nodiscard]] MemoryOrders choose_memory_orders(const Body& body, const std::map<NodeId, Axes>& fixed = {});

}  // namespace frit::graph
