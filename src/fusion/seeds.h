#pragma once

// The first two phases of fusion. A seed is a section that computes one stored node from other stored nodes,
// with everything between them inlined. Each seed starts as a group of its own, which `group` then merges.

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

struct Seed {
  graph::NodeId node;
  kernel::Section section;
  std::vector<graph::NodeId> nodes;  ///< `node`, and the nodes inlined into it.
};

/// The seeds of every stored node, writers before readers. A concat gets one for each part. A scatter gets
/// two: one copies its first operand, and one applies the updates.
[[nodiscard]] std::vector<Seed> make_seeds(const graph::Body& body, const std::vector<bool>& stored,
                                           const Overwrites& overwrites, const Target& target);

}  // namespace frit::fusion
