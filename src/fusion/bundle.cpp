#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "fusion/group.h"
#include "fusion/limits.h"

namespace frit::fusion {
namespace {

/// Groups with the same label may share a launch.
std::optional<int> packing_label(const graph::Body& body, const Group& group, Fusion level,
                                 bool packs_large) {
  if (group.library) return std::nullopt;
  const kernel::Section& section = group.section;
  if (level == Fusion::Full && (packs_large || kernel::peak_volume(section) <= kSmallVolume)) return -1;
  const kernel::BufferId buffer = section[section.stores().back()].buffer();
  if (body[buffer].op == graph::Op::Concat) return buffer;
  return std::nullopt;
}

/// The groups of each launch. Groups at one depth of the DAG are independent, and packing them makes no
/// cycle.
std::vector<std::vector<int>> choose_packs(const graph::Body& body, const std::vector<Group>& groups,
                                           Fusion level, bool packs_large) {
  std::vector<std::vector<int>> packs;
  std::vector<int> depths;
  std::map<std::pair<int, int>, std::size_t> open;
  for (const Group& group : groups) {
    int depth = 0;
    for (const int before : group.predecessors) depth = std::max(depth, depths[before] + 1);
    std::size_t chosen = packs.size();
    if (const std::optional<int> label = packing_label(body, group, level, packs_large)) {
      std::size_t& last = open.try_emplace({depth, *label}, chosen).first->second;
      if (last < packs.size() && std::ssize(packs[last]) == kMaxPacked) last = chosen;
      chosen = last;
    }
    if (chosen == packs.size()) packs.emplace_back();
    packs[chosen].push_back(static_cast<int>(depths.size()));
    depths.push_back(depth);
  }
  return packs;
}

Kernel assemble(std::vector<Group>& groups, const std::vector<int>& members) {
  Kernel kernel;
  std::set<graph::NodeId> nodes;
  for (const int member : members) {
    Group& group = groups[member];
    kernel.sections.push_back(std::move(group.section));
    kernel.library = group.library;
    nodes.insert(group.nodes.begin(), group.nodes.end());
    kernel.cuts.insert(kernel.cuts.end(), group.cuts.begin(), group.cuts.end());
  }
  kernel.nodes.assign(nodes.begin(), nodes.end());
  return kernel;
}

}  // namespace

std::vector<Kernel> pack(const graph::Body& body, std::vector<Group> groups, Fusion level, bool packs_large) {
  const std::vector<std::vector<int>> packs = choose_packs(body, groups, level, packs_large);
  std::vector<int> waits(packs.size());
  std::vector<std::vector<int>> waiters(groups.size());
  std::set<int> ready;
  for (int pack = 0; pack < std::ssize(packs); ++pack) {
    for (const int member : packs[pack]) {
      for (const int before : groups[member].predecessors) waiters[before].push_back(pack);
      waits[pack] += static_cast<int>(groups[member].predecessors.size());
    }
    if (waits[pack] == 0) ready.insert(pack);
  }

  std::vector<Kernel> kernels;
  while (!ready.empty()) {
    const int pack = ready.extract(ready.begin()).value();
    kernels.push_back(assemble(groups, packs[pack]));
    for (const int member : packs[pack]) {
      for (const int waiter : waiters[member]) {
        if (--waits[waiter] == 0) ready.insert(waiter);
      }
    }
  }
  return kernels;
}

}  // namespace frit::fusion
