#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "fusion/group.h"
#include "fusion/limits.h"

namespace frit::fusion {
namespace {

/// Groups with the same label may share a launch.
std::optional<int> bundling_label(const graph::Body& body, const Group& group, Fusion level,
                                  bool bundles_large) {
  if (group.library) return std::nullopt;
  const kernel::Section& section = group.section;
  if (level == Fusion::Full && (bundles_large || kernel::peak_volume(section) <= kSmallVolume)) return -1;
  const kernel::BufferId buffer = section[section.stores().back()].buffer();
  if (body[buffer].op == graph::Op::Concat) return buffer;
  return std::nullopt;
}

/// The groups of each launch. Groups at one depth of the DAG are independent, so bundling makes no cycle.
std::vector<std::vector<int>> choose_bundles(const graph::Body& body, const std::vector<Group>& groups,
                                             Fusion level, bool bundles_large) {
  std::vector<std::vector<int>> bundles;
  std::vector<int> depths;
  std::map<std::pair<int, int>, std::size_t> open;
  std::map<kernel::BufferId, std::size_t> writers;
  for (const Group& group : groups) {
    int depth = 0;
    if (group.is_margin) {
      depths.push_back(depth);
      continue;
    }
    for (const int before : group.predecessors) depth = std::max(depth, depths[before] + 1);
    std::size_t chosen = bundles.size();
    if (const std::optional<int> label = bundling_label(body, group, level, bundles_large)) {
      std::size_t& last = open.try_emplace({depth, *label}, chosen).first->second;
      if (last < bundles.size() && std::ssize(bundles[last]) == kMaxBundled) last = chosen;
      chosen = last;
    }
    if (chosen == bundles.size()) bundles.emplace_back();
    bundles[chosen].push_back(static_cast<int>(depths.size()));
    depths.push_back(depth);
    for (const kernel::ExprId store : group.section.stores()) writers[group.section[store].buffer()] = chosen;
  }
  // A margin could be filled at any time, but an earlier one would make its buffer live longer.
  for (int number = 0; number < std::ssize(groups); ++number) {
    const kernel::Section& section = groups[number].section;
    if (groups[number].is_margin)
      bundles[writers.at(section[section.stores()[0]].buffer())].push_back(number);
  }
  return bundles;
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

std::vector<Kernel> bundle(const graph::Body& body, std::vector<Group> groups, Fusion level,
                           bool bundles_large) {
  const std::vector<std::vector<int>> bundles = choose_bundles(body, groups, level, bundles_large);
  std::vector<int> waits(bundles.size());
  std::vector<std::vector<int>> waiters(groups.size());
  std::set<int> ready;
  for (int number = 0; number < std::ssize(bundles); ++number) {
    for (const int member : bundles[number]) {
      for (const int before : groups[member].predecessors) waiters[before].push_back(number);
      waits[number] += static_cast<int>(groups[member].predecessors.size());
    }
    if (waits[number] == 0) ready.insert(number);
  }

  std::vector<Kernel> kernels;
  while (!ready.empty()) {
    const int number = ready.extract(ready.begin()).value();
    kernels.push_back(assemble(groups, bundles[number]));
    for (const int member : bundles[number]) {
      for (const int waiter : waiters[member]) {
        if (--waits[waiter] == 0) ready.insert(waiter);
      }
    }
  }
  return kernels;
}

}  // namespace frit::fusion
