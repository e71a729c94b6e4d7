#include "fusion/library_seeds.h"

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "fusion/join.h"
#include "kernel/dependence.h"
#include "kernel/rewrite.h"

namespace frit::fusion {
namespace {

using SeedsByNode = std::multimap<graph::NodeId, const Seed*>;

/// The seed of the call's result, with a copy of each seed between it and the call's buffers. Those are the
/// matmul's, and without fusion also those of the additions and casts. Their nodes are added to `copied`.
std::optional<Seed> whole_call(Seed whole, const LibraryMatmul& call, const SeedsByNode& seeds,
                               std::set<graph::NodeId>& copied) {
  std::set<kernel::BufferId> operands;
  for (const LibraryMatmul::Matrix& matrix : call.matrices()) operands.insert(matrix.buffer);
  operands.erase(call.c.buffer);
  for (;;) {
    std::set<kernel::BufferId> others = kernel::buffers_read(whole.section);
    const std::size_t reads = others.size();
    for (const kernel::BufferId buffer : operands) others.erase(buffer);
    // The call finds its buffers among those of the section.
    if (others.empty()) return reads == operands.size() ? std::optional(std::move(whole)) : std::nullopt;
    if (seeds.count(*others.rbegin()) != 1) return std::nullopt;
    const Seed& earlier = *seeds.find(*others.rbegin())->second;
    const std::optional<kernel::Section> joined = join(earlier.section, whole.section);
    if (!joined) return std::nullopt;
    whole.section = kernel::compact(*joined, [&](kernel::BufferId buffer) { return buffer == whole.node; });
    whole.nodes.insert(whole.nodes.end(), earlier.nodes.begin(), earlier.nodes.end());
    copied.insert(earlier.node);
  }
}

}  // namespace

LibraryCalls gather_calls(const graph::Body& body, const LibraryCalls& calls, std::vector<Seed>& seeds) {
  if (calls.empty()) return {};
  SeedsByNode by_node;
  for (const Seed& seed : seeds) by_node.emplace(seed.node, &seed);
  LibraryCalls kept;
  std::set<graph::NodeId> copied;
  for (Seed& seed : seeds) {
    const auto call = calls.find(seed.node);
    if (call == calls.end()) continue;
    if (std::optional<Seed> whole = whole_call(seed, call->second.matmul, by_node, copied)) {
      seed = std::move(*whole);
      kept.insert(*call);
    }
  }

  std::set<kernel::BufferId> needed(body.outputs().begin(), body.outputs().end());
  const auto is_unused = [&](const Seed& seed) {
    return copied.contains(seed.node) && !needed.contains(seed.node);
  };
  for (auto seed = seeds.rbegin(); seed != seeds.rend(); ++seed) {
    if (!is_unused(*seed)) needed.merge(kernel::buffers_read(seed->section));
  }
  std::erase_if(seeds, is_unused);
  return kept;
}

}  // namespace frit::fusion
