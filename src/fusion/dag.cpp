#include "fusion/dag.h"

#include <algorithm>
#include <numeric>

namespace frit::fusion {
namespace {

constexpr std::size_t kSearchLimit = 1024;

}  // namespace

MergeableDag::MergeableDag(int size) : ranks_(size), predecessors_(size), successors_(size) {
  std::iota(ranks_.begin(), ranks_.end(), 0);
}

void MergeableDag::add_edge(int from, int to) {
  successors_[from].insert(to);
  predecessors_[to].insert(from);
}

std::set<int> MergeableDag::between(int first, int second, bool from_first) const {
  std::set<int> found;
  std::vector<int> pending{from_first ? first : second};
  while (!pending.empty() && found.size() < kSearchLimit) {
    const int vertex = pending.back();
    pending.pop_back();
    for (const int next : from_first ? successors_[vertex] : predecessors_[vertex]) {
      if (ranks_[next] > ranks_[first] && ranks_[next] < ranks_[second] && found.insert(next).second) {
        pending.push_back(next);
      }
    }
  }
  return found;
}

std::optional<int> MergeableDag::meeting_rank(int first, int second) const {
  if (static_cast<std::size_t>(ranks_[second] - ranks_[first]) <= kSearchLimit) return std::nullopt;
  const auto is_between = [&](int vertex) {
    return ranks_[vertex] > ranks_[first] && ranks_[vertex] < ranks_[second];
  };
  if (std::ranges::none_of(predecessors_[second], is_between)) return ranks_[first];
  if (std::ranges::none_of(successors_[first], is_between)) return ranks_[second];
  return std::nullopt;
}

bool MergeableDag::can_merge(int first, int second) const {
  if (meeting_rank(first, second)) return true;
  const std::set<int> after = between(first, second, true);
  if (after.size() >= kSearchLimit || between(first, second, false).size() >= kSearchLimit) return false;
  return std::none_of(after.begin(), after.end(),
                      [&](int vertex) { return successors_[vertex].contains(second); });
}

void MergeableDag::reorder_for_merge(int first, int second) {
  // These trade ranks, in this order: what reaches `second`, the merged vertex, what `first` reaches.
  const auto by_rank = [&](const std::set<int>& vertices) {
    std::vector<int> sorted(vertices.begin(), vertices.end());
    std::sort(sorted.begin(), sorted.end(), [&](int a, int b) { return ranks_[a] < ranks_[b]; });
    return sorted;
  };
  std::vector<int> order = by_rank(between(first, second, false));
  order.insert(order.end(), {first, second});
  for (const int vertex : by_rank(between(first, second, true))) order.push_back(vertex);
  std::vector<int> ranks;
  ranks.reserve(order.size());
  for (const int vertex : order) ranks.push_back(ranks_[vertex]);
  std::sort(ranks.begin(), ranks.end());
  for (std::size_t i = 0; i < order.size(); ++i) ranks_[order[i]] = ranks[i];
}

void MergeableDag::merge(int first, int second) {
  if (const std::optional<int> rank = meeting_rank(first, second)) {
    ranks_[first] = *rank;
  } else {
    reorder_for_merge(first, second);
  }
  for (const int before : predecessors_[second]) {
    successors_[before].erase(second);
    if (before != first) add_edge(before, first);
  }
  for (const int after : successors_[second]) {
    predecessors_[after].erase(second);
    add_edge(first, after);
  }
  predecessors_[second].clear();
  successors_[second].clear();
}

}  // namespace frit::fusion
