#pragma once

// The parts of `simplify`. Each rule looks at one new node whose operands are already simplified.

#include <optional>
#include <unordered_map>

#include "graph/body.h"

namespace frit::transform {

/// Adds nodes to a body in their simplest form, and each distinct one only once.
class NodeBuilder {
 public:
  explicit NodeBuilder(graph::Body& body) : body_(body) {}

  /// Returns a node that computes the same bits as `node`. Rules recurse into this, to a bounded depth.
  graph::NodeId add(graph::Node node);

  graph::NodeId constant(Scalar value, Lengths shape);
  graph::NodeId view(graph::Op op, graph::NodeId x, Lengths shape, Lengths ints = {});

  [[nodiscard]] const graph::Node& operator[](graph::NodeId id) const { return body_[id]; }

 private:
  graph::Body& body_;
  std::unordered_multimap<std::size_t, graph::NodeId> by_hash_;
};

// Each of these returns what replaces `node`, or else may put `node` itself into a canonical form.

/// Folds constants, applies identities, and moves the op before the broadcasts of its operands.
std::optional<graph::NodeId> simplify_elementwise(NodeBuilder& nodes, graph::Node& node);
/// Merges views, and moves broadcasts after the other views so that elementwise ops can see them.
std::optional<graph::NodeId> simplify_view(NodeBuilder& nodes, graph::Node& node);
/// For a node of bools: moves work before broadcasts and pads, and joins boxes.
std::optional<graph::NodeId> simplify_mask(NodeBuilder& nodes, const graph::Node& node);

}  // namespace frit::transform
