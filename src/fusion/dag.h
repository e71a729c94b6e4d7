#pragma once

// The dependences between fusion's groups, which tell whether merging two would make a cycle.

#include <optional>
#include <set>
#include <vector>

namespace frit::fusion {

/// A directed acyclic graph whose vertices can be merged, kept in a topological order.
class MergeableDag {
 public:
  /// Vertices start in the order of their numbers.
  explicit MergeableDag(int size);

  /// `from` precedes `to` in the order.
  void add_edge(int from, int to);

  [[nodiscard]] int rank(int vertex) const { return ranks_[vertex]; }
  [[nodiscard]] const std::set<int>& predecessors(int vertex) const { return predecessors_[vertex]; }

  /// Whether merging the two, where `first` has the lower rank, leaves no cycle. To keep fusion's time near
  /// linear the search is bounded, and says no when it gives up.
  [[nodiscard]] bool can_merge(int first, int second) const;

  /// Gives the edges of `second` to `first`, and repairs the order. `can_merge` must hold.
  void merge(int first, int second);

 private:
  /// The vertices ranked strictly between the two that `first` reaches, or that reach `second`. The search
  /// stops at `kSearchLimit` of them.
  [[nodiscard]] std::set<int> between(int first, int second, bool from_first) const;
  /// For two that are too far apart to search between: the rank of one, if the other can move there without
  /// passing a neighbour.
  [[nodiscard]] std::optional<int> meeting_rank(int first, int second) const;
  void reorder_for_merge(int first, int second);

  std::vector<int> ranks_;
  std::vector<std::set<int>> predecessors_;
  std::vector<std::set<int>> successors_;
};

}  // namespace frit::fusion
