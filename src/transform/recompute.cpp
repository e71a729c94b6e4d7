#include "transform/recompute.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "transform/rewrite.h"

namespace frit::transform {
namespace {

using graph::Body;
using graph::Node;
using graph::NodeId;
using graph::Op;
using graph::OpKind;

constexpr NodeId kNoProduct = -1;
/// A product with fewer rows or columns is about as large as its operands, and is stored like any other.
constexpr std::int64_t kLong = 128;

/// Shorter scores than this do not fill a tile of their own.
constexpr std::int64_t kShort = 16;

bool is_wide(const Body& body, const Node& node, Scores which) {
  if (node.op != Op::MatMul) return false;
  const Length depth = body[node.operands[0]].shape.back();
  const Length fewer = smaller(node.shape.back(), node.shape.end()[-2]);
  const bool is_batch = num_elements(node.shape) > node.shape.back() * node.shape.end()[-2];
  return depth <= kThinMatrix &&
         (which == Scores::OfAttention && is_batch ? fewer >= kShort : fewer >= kLong && fewer >= 2 * depth);
}

bool sums(const Node& node) {
  const OpKind kind = info(node.op).kind;
  return kind == OpKind::Reduction || kind == OpKind::Contraction;
}

/// The axis that a reshape leaves `axis` as, or -1 if it splits it or merges it with another.
std::int64_t axis_after_reshape(const Lengths& from, std::int64_t axis, const Lengths& to) {
  const Length before = num_elements(Lengths(from.begin(), from.begin() + axis));
  Length count = 1;
  for (std::int64_t i = 0; i < std::ssize(to); count *= to[i++]) {
    if (count == before && to[i] == from[axis]) return i;
  }
  return -1;
}

/// How a value that has an element for each of a wide product's follows from it.
struct Descent {
  NodeId product = kNoProduct;  ///< The earliest, if there are several.
  Length columns = -1;          ///< The value's axis along which the product's columns lie.
};

/// Sinks with equal keys can share a kernel, unless other work has to come between them.
using Key = std::pair<NodeId, bool>;

/// The *regions* of a graph: the wide products and all that descends from them, joined where they meet.
class Regions {
 public:
  Regions(const Body& body, Scores which)
      : body_(body),
        which_(which),
        descents_(body.size()),
        leaders_(body.size()),
        is_spoilt_(body.size()),
        has_exp_(body.size()),
        is_multiplied_(body.size(), which == Scores::Wide) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for (NodeId id = 0; id < body.size(); ++id) visit(id);
    for (const NodeId output : body.outputs()) is_spoilt_[output] = true;
    for (NodeId id = 0; id < body.size(); ++id) {
      if (is_spoilt_[id]) is_spoilt_[leader(id)] = true;
      if (is_multiplied_[id]) is_multiplied_[leader(id)] = true;
      if (body[id].op == Op::Exp && (which == Scores::Wide || body[body[id].operands[0]].op == Op::Sub))
        has_exp_[leader(id)] = true;
    }
  }

  /// Without an exponential the region is likely a layer of a network, whose products are worth more than the
  /// memory.
  bool is_recomputed(NodeId id) {
    return descents_[id].product != kNoProduct && !is_spoilt_[leader(id)] && has_exp_[leader(id)] &&
           is_multiplied_[leader(id)];
  }

  /// For each sink, the number of its group. Each region's first group has the number 0.
  std::map<NodeId, int> groups() {
    std::map<Key, std::vector<NodeId>> by_key;
    for (const auto& [sink, key] : sinks_) {
      if (is_recomputed(key.first)) by_key[key].push_back(sink);
    }
    std::map<NodeId, int> numbers;
    std::map<NodeId, int> counts;
    for (const auto& [key, sinks] : by_key) {
      // A level is odd after one of these sinks, and rises to the next even number at any other sum.
      const NodeId first = sinks.front();
      std::vector<int> levels(sinks.back() - first + 1);
      int& count = counts[leader(key.first)];
      const int base = count;
      for (NodeId id = first; id <= sinks.back(); ++id) {
        int& level = levels[id - first];
        for (const NodeId operand : body_[id].operands)
          level = std::max(level, operand < first ? 0 : levels[operand - first]);
        if (std::ranges::binary_search(sinks, id)) {
          level |= 1;
          numbers[id] = base + level / 2;
          count = std::max(count, numbers[id] + 1);
        } else if (sums(body_[id])) {
          level += level % 2;
        }
      }
    }
    return numbers;
  }

 private:
  NodeId leader(NodeId id) {
    while (leaders_[id] != id) id = leaders_[id] = leaders_[leaders_[id]];
    return id;
  }

  void visit(NodeId id) {
    const Node& node = body_[id];
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const NodeId operand = node.operands[i];
      Descent descent = descents_[operand];
      if (descent.product == kNoProduct) continue;
      if (sums(node)) {
        note_sink(id, i, descent);
        continue;
      }
      if (node.op == Op::Reshape) {
        descent.columns = axis_after_reshape(body_[operand].shape, descent.columns, node.shape);
      } else if (node.op == Op::Permute) {
        descent.columns = std::ranges::find(node.ints, descent.columns) - node.ints.begin();
      } else if (info(node.op).kind != OpKind::Elementwise) {
        descent.columns = -1;
      }
      if (descent.columns < 0) {
        is_spoilt_[operand] = true;
        continue;
      }
      leaders_[leader(operand)] = leader(id);
      if (descents_[id].product == kNoProduct || descent.product < descents_[id].product)
        descents_[id] = descent;
    }
    if (is_wide(body_, node, which_)) descents_[id] = {id, std::ssize(node.shape) - 1};
  }

  void note_sink(NodeId id, std::size_t side, const Descent& descent) {
    const Node& node = body_[id];
    const auto rank = static_cast<std::int64_t>(node.shape.size());
    const bool is_product = node.op == Op::MatMul;
    const bool sums_columns = is_product ? descent.columns == rank - 1 - static_cast<std::int64_t>(side)
                                         : std::ranges::binary_search(node.ints, descent.columns);
    if (is_product) is_multiplied_[node.operands[side]] = true;
    const bool is_new = sinks_.emplace(id, Key{descent.product, sums_columns}).second;
    if (!is_new || (is_product && node.shape[rank - 1 - side] > kThinMatrix))
      is_spoilt_[node.operands[side]] = true;
  }

  const Body& body_;
  Scores which_;
  std::vector<Descent> descents_;
  std::vector<NodeId> leaders_;
  std::vector<bool> is_spoilt_;  ///< Whether something needs the value in memory anyway.
  std::vector<bool> has_exp_;
  std::vector<bool> is_multiplied_;
  std::map<NodeId, Key> sinks_;
};

}  // namespace

std::vector<bool> scores_in(const Body& body, Scores which) {
  Regions regions(body, which);
  std::vector<bool> result(body.size());
  for (NodeId id = 0; id < body.size(); ++id) result[id] = regions.is_recomputed(id);
  return result;
}

Graph recompute_products(const Graph& graph, Scores which) {
  const Body& body = graph.body();
  Regions regions(body, which);
  const std::map<NodeId, int> groups = regions.groups();
  if (std::ranges::all_of(groups, [](const auto& sink) { return sink.second == 0; })) return graph;

  std::vector<NodeId> originals(body.size());
  std::map<std::pair<int, NodeId>, NodeId> copies;
  const Graph copied = rewrite(graph, [&](const Graph& result, NodeId id, Node node) {
    for (std::size_t i = 0; i < node.operands.size(); ++i) originals[body[id].operands[i]] = node.operands[i];
    const auto group = groups.find(id);
    const int number = group == groups.end() ? 0 : group->second;
    for (std::size_t i = 0; i < node.operands.size() && number > 0; ++i) {
      if (!regions.is_recomputed(body[id].operands[i])) continue;
      std::set<NodeId> missing;
      for (std::vector<NodeId> pending{body[id].operands[i]}; !pending.empty();) {
        const NodeId part = pending.back();
        pending.pop_back();
        if (!regions.is_recomputed(part) || copies.contains({number, part}) || !missing.insert(part).second)
          continue;
        pending.insert(pending.end(), body[part].operands.begin(), body[part].operands.end());
      }
      for (const NodeId part : missing) {
        Node copy = body[part];
        for (NodeId& operand : copy.operands)
          operand = regions.is_recomputed(operand) ? copies.at({number, operand}) : originals[operand];
        copies[{number, part}] = result.body().add(std::move(copy));
      }
      node.operands[i] = copies.at({number, body[id].operands[i]});
    }
    return result.body().add(std::move(node));
  });
  return without_dead_nodes(copied);
}

}  // namespace frit::transform
