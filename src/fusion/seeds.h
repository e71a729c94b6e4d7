#pragma once

#include <vector>

#include "frit/fusion.h"
#include "fusion/library.h"
#include "fusion/overwrites.h"
#include "graph/body.h"
#include "kernel/section.h"
#include "target/target.h"

namespace frit::fusion {

/// Marks the nodes that get a seed and a buffer of their own: outputs, reductions, and values that cost more
/// to recompute than to store or that would make a seed too large. The others are inlined into their users.
///
/// Storing is the safe choice, since `group` removes a buffer whose readers all join its writer.
[[nodiscard]] std::vector<bool> choose_stored(const graph::Body& body, Fusion level,
                                              const LibraryCalls& calls, const Overwrites& overwrites);

/// A section that writes one stored node, or one part of it.
struct Seed {
  graph::NodeId node;
  kernel::Section section;
  std::vector<graph::NodeId> nodes;  ///< What it computes.
};

/// The seeds of every stored node, writers before readers. A concat gets one for each part, and a scatter
/// one that fills its buffer and one that changes it.
[[nodiscard]] std::vector<Seed> make_seeds(const graph::Body& body, const std::vector<bool>& stored,
                                           const Overwrites& overwrites, const Target& target);

}  // namespace frit::fusion
