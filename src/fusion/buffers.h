#pragma once

// What is settled about memory before fusion: the buffers of results and updates, and the layout of each
// value.

#include <map>
#include <vector>

#include "fusion/library.h"
#include "fusion/overwrites.h"
#include "target/target.h"

namespace frit::fusion {

/// How an update reaches its argument, from the boldest way to the safest. overwrites.h explains them.
enum class Writing : std::uint8_t { InPlace, Direct, Deferred };

struct Buffers {
  graph::Body body;  ///< As `Partition::body`.
  Overwrites overwrites{};
  LibraryCalls calls{};
  std::vector<graph::NodeId> required{};  ///< The nodes that have to be stored, whatever that costs.
  std::map<graph::NodeId, graph::NodeId> aliases{};  ///< As `Partition::aliases`.
};

/// `writings` has an entry for each update.
[[nodiscard]] Buffers plan_buffers(const graph::Body& body, const std::vector<Update>& updates,
                                   const std::vector<Writing>& writings, const Target& target);

}  // namespace frit::fusion
