#pragma once

// Graph to kernels, in four steps:
//
//   1. `choose_stored`  decides which values get a buffer of their own; the rest are recomputed where used.
//   2. `make_seeds`     turns each of those into a section, with the views folded into indices.
//   3. `group`          joins sections that can share axes, and records why the others stay apart.
//   4. `bundle`         puts independent small sections into one launch, and orders the launches.

#include <optional>
#include <string>
#include <vector>

#include "frit/fusion.h"
#include "frit/runtime.h"
#include "graph/body.h"
#include "kernel/section.h"
#include "runtime/library_matmul.h"
#include "target/target.h"

namespace frit::fusion {

/// Why a value passes through memory on its way to a kernel.
struct Cut {
  kernel::BufferId buffer;
  std::string reason;
};

/// One launch. Its sections are independent of each other.
struct Kernel {
  std::vector<kernel::Section> sections;
  std::vector<graph::NodeId> nodes;  ///< The ops that it computes, in rising order.
  std::vector<Cut> cuts;
  /// A call that does the work of its only section.
  std::optional<runtime::LibraryMatmul> library;
};

struct Partition {
  /// The graph, where each output is a node of its own and no input. Buffer n holds node n, densely unless it
  /// is an input. An output's node may differ in shape from the original's, though not in its elements.
  graph::Body body;
  std::vector<Kernel> kernels;  ///< In launch order.
};

/// Run on an expanded and simplified graph.
[[nodiscard]] Partition partition(const graph::Body& body, Fusion level, const Target& target,
                                  const std::vector<Update>& updates = {}, bool bundles_large = false);

}  // namespace frit::fusion
