#pragma once

// Minimum cuts, with which `split_vjp` chooses the values to save for the backward graph.

#include <cstddef>
#include <vector>

namespace frit::transform {

/// A directed graph whose edges have capacities, which may be infinite.
class FlowNetwork {
 public:
  explicit FlowNetwork(std::size_t num_vertices) : leaving_(num_vertices) {}

  void add_edge(std::size_t from, std::size_t to, double capacity);

  /// For each vertex, whether it is on the sink's side of a cheapest cut. Of several such cuts, this is the
  /// one nearest to the sink. Every path from the source to the sink needs a finite edge.
  [[nodiscard]] std::vector<bool> min_cut(std::size_t source, std::size_t sink) &&;

 private:
  struct Edge {
    std::size_t to;
    double spare;
  };

  /// How many edges with capacity to spare lie between each vertex and the sink, or -1.
  [[nodiscard]] std::vector<int> distances_to(std::size_t sink) const;
  /// Saturates every shortest path: one phase of Dinic's algorithm.
  void push_flow(std::size_t source, std::size_t sink, const std::vector<int>& distance);

  std::vector<Edge> edges_;  ///< The reverse of edge i is edge i ^ 1.
  std::vector<std::vector<std::size_t>> leaving_;
};

}  // namespace frit::transform
