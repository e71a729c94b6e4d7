#include "fusion/overwrites.h"

#include <algorithm>
#include <set>

#include "fusion/fusion.h"
#include "fusion/strides.h"
#include "graph/shapes.h"
#include "kernel/dependence.h"

namespace frit::fusion {

using graph::NodeId;
using kernel::Expr;
using kernel::ExprId;
using kernel::ExprKind;
using kernel::Section;

std::vector<std::pair<NodeId, Lengths>> scatters_of(const graph::Body& body, const Update& update) {
  using graph::Op;
  const graph::Input& input = body.inputs()[update.argument];
  std::vector<NodeId> chain;
  for (NodeId id = body.outputs()[update.result]; id != input.node; id = body[id].operands[0]) {
    if (body[id].op != Op::Scatter && body[id].op != Op::Reshape && body[id].op != Op::Permute) return {};
    chain.push_back(id);
  }
  std::vector<std::pair<NodeId, Lengths>> scatters;
  std::optional<Lengths> strides = input.strides;
  for (auto id = chain.rbegin(); id != chain.rend(); ++id) {
    const graph::Node& node = body[*id];
    if (node.op == Op::Scatter) scatters.emplace_back(*id, *strides);
    if (node.op == Op::Permute) strides = graph::entries_at(*strides, node.ints);
    if (node.op == Op::Reshape) strides = reshaped(body[node.operands[0]].shape, *strides, node.shape);
    if (!strides) return {};
  }
  const Lengths& shape = body[input.node].shape;
  if (body[body.outputs()[update.result]].shape != shape) return {};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && (*strides)[axis] != input.strides[axis]) return {};
  }
  return scatters;
}

bool may_scatter_in_place(const graph::Body& body, const std::vector<Update>& updates) {
  return std::ranges::any_of(updates,
                             [&](const Update& update) { return !scatters_of(body, update).empty(); });
}

bool can_fail(const Section& section) {
  for (ExprId id = 0; id < section.size(); ++id) {
    if (section[id].can_fail()) return true;
  }
  return false;
}

std::vector<NodeId> unsafe_overwrites(const Section& section, const Overwrites& overwrites) {
  std::vector<NodeId> unsafe;
  const Expr* first = nullptr;
  for (const ExprId id : section.stores()) {
    const Expr& store = section[id];
    const auto found = overwrites.find(store.buffer());
    if (found == overwrites.end()) continue;
    if (first == nullptr) first = &store;
    // They all happen in one pass, since each may need what another overwrites.
    bool is_safe = store.axes == first->axes && !can_fail(section);
    for (ExprId other = 0; other < section.size() && is_safe; ++other) {
      const Expr& load = section[other];
      is_safe = load.kind != ExprKind::Load || load.buffer() != found->second.argument ||
                (load.index == store.index && load.axes == store.axes && !store.is_scatter());
    }
    if (!is_safe) unsafe.push_back(store.buffer());
  }
  return unsafe;
}

std::vector<NodeId> unsafe_overwrites(const std::vector<Kernel>& kernels, const Overwrites& overwrites) {
  std::vector<NodeId> unsafe;
  std::map<kernel::BufferId, int> readers;  // Sections of this kernel and later ones.
  bool may_fail = false;
  for (auto kernel = kernels.rbegin(); kernel != kernels.rend() && !overwrites.empty(); ++kernel) {
    for (const Section& section : kernel->sections) {
      may_fail = may_fail || can_fail(section);
      for (const kernel::BufferId buffer : kernel::buffers_read(section)) ++readers[buffer];
    }
    for (const Section& section : kernel->sections) {
      for (const NodeId node : unsafe_overwrites(section, overwrites)) unsafe.push_back(node);
      const std::set<kernel::BufferId> own = kernel::buffers_read(section);
      for (const ExprId store : section.stores()) {
        const auto found = overwrites.find(section[store].buffer());
        if (found == overwrites.end()) continue;
        const NodeId argument = found->second.argument;
        if (may_fail || readers[argument] > (own.contains(argument) ? 1 : 0)) unsafe.push_back(found->first);
      }
    }
  }
  return unsafe;
}

}  // namespace frit::fusion
