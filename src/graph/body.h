#pragma once

// The graph IR: the nodes behind a `frit::Graph`.

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "frit/scalar.h"
#include "graph/op.h"
#include "length/arith.h"

namespace frit::length {
class Rebinding;
class Symbols;
}  // namespace frit::length

namespace frit::graph {

using NodeId = std::int32_t;

/// Stops a runaway trace within seconds, and before it has taken a gigabyte.
inline constexpr NodeId kMaxNodes = 2'000'000;

struct Node {
  Op op;
  DType dtype;
  Lengths shape;
  std::vector<NodeId> operands{};
  Lengths ints{};  ///< See `Op`.
  Scalar scalar{};

  bool operator==(const Node&) const = default;
};

/// The elementwise op with which a Scan or a Scatter combines two elements.
[[nodiscard]] inline Op combining_op(const Node& node) { return static_cast<Op>(node.ints[1].sample()); }

struct Input {
  std::string name;
  NodeId node;
  Lengths strides;  ///< One for each axis.
};

/// A run fails unless every element of `indices` is in [-extent, extent), whether or not a result needs them.
struct IndexCheck {
  NodeId indices;
  Length extent;
};

/// The nodes of a graph, in SSA form: operands come before their users, and a node never changes.
class Body {
 public:
  NodeId add(Node node);
  NodeId add_input(std::string name, DType dtype, Lengths shape, Lengths strides);
  void add_output(NodeId node) { outputs_.push_back(node); }
  void set_outputs(std::vector<NodeId> nodes) { outputs_ = std::move(nodes); }
  void add_check(IndexCheck check) { checks_.push_back(check); }
  void set_checks(std::vector<IndexCheck> checks) { checks_ = std::move(checks); }

  /// The reference stays valid as nodes are added.
  [[nodiscard]] const Node& operator[](NodeId id) const { return nodes_[id]; }
  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
  [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<NodeId>& outputs() const { return outputs_; }
  [[nodiscard]] const std::vector<IndexCheck>& checks() const { return checks_; }
  /// Lays out a node that is not an input.
  void set_strides(NodeId id, Lengths strides) { strides_[id] = std::move(strides); }
  /// The strides of a node in memory, which are row-major unless it is an input or they have been set.
  [[nodiscard]] Lengths strides(NodeId id) const;
  [[nodiscard]] const Shape& pinned_shape(NodeId id) const;
  /// Those of the lengths in its nodes. Null if none varies.
  [[nodiscard]] const std::shared_ptr<length::Symbols>& symbols() const { return symbols_; }

 private:
  /// Filled on demand. A copy of the graph starts with none.
  struct PinnedShapes {
    PinnedShapes() = default;
    PinnedShapes(const PinnedShapes& /*other*/) {}
    PinnedShapes& operator=(const PinnedShapes& other) {
      if (this != &other) by_node.clear();
      return *this;
    }

    std::mutex mutex;
    std::unordered_map<NodeId, Shape> by_node;
  };

  void hold_symbols(const Lengths& lengths);

  std::shared_ptr<length::Symbols> symbols_;
  mutable PinnedShapes pinned_;
  std::deque<Node> nodes_;
  std::vector<Input> inputs_;
  std::vector<NodeId> outputs_;
  std::vector<IndexCheck> checks_;
  std::unordered_map<NodeId, Lengths> strides_;
};

/// A copy that starts with the inputs at these positions, in this order. The other nodes keep their order.
[[nodiscard]] Body with_inputs_first(const Body& body, const std::vector<std::size_t>& positions);

/// A copy that starts with the inputs, and goes on with the `roots` and all that they read.
[[nodiscard]] Body with_first(const Body& body, const std::vector<NodeId>& roots);

/// A copy with the lengths of `rebinding`. Throws `ShapeError` if an array is then too big.
[[nodiscard]] Body rebound(const Body& body, length::Rebinding& rebinding);

/// How often each node is an output, is checked, or is an operand of a node that those need. Dead nodes get
/// 0.
[[nodiscard]] std::vector<int> count_uses(const Body& body);

/// Throws `InternalError` unless every node has the operands, attributes, dtype and shape that its op needs.
void verify(const Body& body);

}  // namespace frit::graph
