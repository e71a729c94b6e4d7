#pragma once

// Fusion partitions a graph into kernels, in four phases. Before them, `plan_buffers` lays out every
// value.
//
//   1. `choose_stored`  decides which values get a buffer of their own; the rest are recomputed where used.
//   2. `make_seeds`     turns each of those into a section, its "seed", with views folded into indices.
//   3. `group`          joins seeds that can share axes, and records why the others stay apart.
//   4. `bundle`         puts independent small sections into one launch, and orders the launches.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "frit/fusion.h"
#include "frit/runtime.h"
#include "fusion/library.h"
#include "graph/body.h"
#include "kernel/section.h"
#include "target/target.h"

namespace frit::fusion {

/// Why a kernel reads a value from memory, instead of being fused with the kernel that computes it.
struct Cut {
  kernel::BufferId buffer;
  std::string reason;
};

/// One launch. Its sections are independent of each other.
struct Kernel {
  std::vector<kernel::Section> sections;
  std::vector<graph::NodeId> nodes;  ///< The ops that it computes, in rising order.
  std::vector<Cut> cuts;
  /// A library call that can run in place of the kernel's only section.
  std::optional<LibraryMatmul> library;
};

struct Partition {
  /// The graph, rewritten so that each output is a distinct node and not an input. Buffer n holds node n, and
  /// is dense, in some order of its axes, unless it is an argument. An output may have a new shape, but has
  /// the same elements in memory.
  graph::Body body;
  std::vector<Kernel> kernels;  ///< In launch order.
  /// The buffers of scatters that work in place, each with the argument whose memory it is.
  std::map<kernel::BufferId, graph::NodeId> aliases{};
};

/// Whether an update is an argument with some scatters into it. Those can then leave its other elements
/// alone, if the graph's checks come first.
[[nodiscard]] bool may_scatter_in_place(const graph::Body& body, const std::vector<Update>& updates);

/// Run on an expanded and simplified graph.
[[nodiscard]] Partition partition(const graph::Body& body, Fusion level, const Target& target,
                                  const std::vector<Update>& updates = {}, bool bundles_large = false);

}  // namespace frit::fusion
