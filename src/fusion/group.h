#pragma once

// The last two phases of fusion: joining seeds into groups, each one section, and groups into kernels.

#include <vector>

#include "fusion/fusion.h"
#include "fusion/seeds.h"

namespace frit::fusion {

struct Group {
  kernel::Section section;
  std::vector<graph::NodeId> nodes;
  std::vector<Cut> cuts;
  std::vector<int> predecessors;  ///< The groups whose results it reads.
  std::optional<LibraryMatmul> library{};
  bool is_margin = false;
};

/// Joins each seed with the seeds that it reads, and then with those that read the same large arrays,
/// wherever that is legal and profitable. Groups come in dependence order, and store only what others need.
[[nodiscard]] std::vector<Group> group(const graph::Body& body, std::vector<Seed> seeds, Fusion level,
                                       const Target& target, const LibraryCalls& calls,
                                       const Overwrites& overwrites);

/// Turns groups into launches. The parts of a concat or a pad share one, as do small groups under
/// `Fusion::Full`, if they are independent; with `bundles_large` every group counts as small. Launches
/// otherwise keep the groups' order, so that temporaries die early.
[[nodiscard]] std::vector<Kernel> bundle(const graph::Body& body, std::vector<Group> groups, Fusion level,
                                         bool bundles_large);

}  // namespace frit::fusion
