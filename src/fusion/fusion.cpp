#include "fusion/fusion.h"

#include <algorithm>

#include "fusion/group.h"
#include "fusion/seeds.h"
#include "graph/arguments.h"
#include "graph/memory_order.h"
#include "graph/shapes.h"
#include "kernel/rewrite.h"
#include "support/check.h"

namespace frit::fusion {
namespace {

using graph::Body;
using graph::Node;
using graph::NodeId;
using graph::Op;

/// Each round that finds an unsafe write defers it. After this many, all are deferred.
constexpr int kMaxRounds = 4;

struct Separated {
  Body body;
  Overwrites overwrites;
  std::map<NodeId, Axes> orders;  ///< Those in which the outputs have to lie.
};

/// Gives each output a computed node of its own. A reshape keeps the order of elements, so a result's memory
/// can serve as the buffer of the value before it. So it can before a permutation, which saves storing a
/// value twice if others read it too, but a library needs its matrices row-major.
Separated separate_outputs(const Body& body, const std::vector<Update>& updates,
                           const std::vector<bool>& deferred, bool may_permute) {
  Body result = body;
  const auto copy = [&](NodeId id) {
    return result.add({Op::Copy, result[id].dtype, result[id].shape, {id}});
  };
  std::vector<NodeId> outputs = body.outputs();
  std::vector<bool> updates_argument(outputs.size());
  for (const Update& update : updates) updates_argument[update.result] = true;
  std::vector<bool> taken(body.size());
  std::map<NodeId, Axes> orders;
  const std::vector<int> uses = count_uses(body);
  const auto takes_any_order = [&](NodeId id) {
    return graph::info(body[id].op).kind == graph::OpKind::Elementwise || body[id].op == Op::Innermost;
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    NodeId& id = outputs[i];
    if (deferred[i]) id = copy(id);
    if (updates_argument[i]) continue;
    while (body[id].op == Op::Reshape) id = body[id].operands[0];
    if (const Node& view = body[id]; view.op == Op::Permute && may_permute) {
      const NodeId source = view.operands[0];
      if (!taken[source] && uses[source] > 1 && takes_any_order(source)) {
        orders[source] = view.ints;
        id = source;
      }
    }
    const bool needs_copy = body[id].op == Op::Input || taken[id];
    taken[id] = true;
    if (needs_copy) id = copy(id);
  }
  Overwrites overwrites;
  for (const bool is_deferred : {false, true}) {
    for (const Update& update : updates) {
      if (deferred[update.result] != is_deferred) continue;
      const graph::Input& input = body.inputs()[update.argument];
      const NodeId writer = outputs[update.result] = copy(outputs[update.result]);
      overwrites.emplace(writer,
                         Overwrite{input.node, runtime::offset_of(update, input.strides), is_deferred});
    }
  }
  for (const NodeId output : outputs) orders.try_emplace(output);
  result.set_outputs(std::move(outputs));
  return {std::move(result), std::move(overwrites), std::move(orders)};
}

/// Gives every node its order in memory, and returns those that have to be stored whatever that costs.
std::vector<NodeId> lay_out(Separated& separated, const LibraryCalls& calls) {
  auto& [body, overwrites, fixed] = separated;
  std::vector<NodeId> required;
  for (const auto& [id, overwrite] : overwrites) {
    if (overwrite.is_deferred) required.push_back(body[id].operands[0]);
  }
  for (const auto& [id, call] : calls) {
    for (const NodeId buffer : {call.a.buffer, call.b.buffer, call.c.buffer}) {
      required.push_back(buffer);
      fixed.try_emplace(buffer);
    }
  }
  graph::MemoryOrders chosen = graph::choose_memory_orders(body, fixed);
  body.set_orders(std::move(chosen.orders));
  return graph::concatenated(std::move(required), chosen.copies);
}

void redirect(std::vector<Kernel>& kernels, const Overwrites& overwrites) {
  const auto argument_of = [&](kernel::BufferId buffer) {
    const auto found = overwrites.find(buffer);
    return found == overwrites.end() ? std::nullopt : std::optional(found->second.argument);
  };
  for (Kernel& kernel : kernels) {
    for (kernel::Section& section : kernel.sections) section = kernel::redirect_stores(section, argument_of);
  }
}

}  // namespace

Partition partition(const Body& body, Fusion level, const Target& target, const std::vector<Update>& updates,
                    bool bundles_large) {
  std::vector<bool> deferred(body.outputs().size());
  for (int round = 1;; ++round) {
    Separated parts = separate_outputs(body, updates, deferred, !target.has_matmul_library);
    auto& [separated, overwrites, orders] = parts;
    const LibraryCalls calls = target.has_matmul_library ? find_library_calls(separated) : LibraryCalls();
    const std::vector<Storage> storage = choose_stored(separated, level, lay_out(parts, calls));
    std::vector<Seed> seeds = make_seeds(separated, storage, overwrites, target);
    std::vector<Group> groups = group(separated, std::move(seeds), level, target, calls, overwrites);
    std::vector<Kernel> kernels = bundle(separated, std::move(groups), level, bundles_large);
    const std::vector<NodeId> unsafe = unsafe_overwrites(kernels, overwrites);
    if (unsafe.empty()) {
      if (!overwrites.empty()) redirect(kernels, overwrites);
      return {std::move(separated), std::move(kernels)};
    }
    check(round <= kMaxRounds, "a deferred update is unsafe");
    for (const Update& update : updates) {
      const NodeId writer = separated.outputs()[update.result];
      if (round == kMaxRounds || std::find(unsafe.begin(), unsafe.end(), writer) != unsafe.end())
        deferred[update.result] = true;
    }
  }
}

}  // namespace frit::fusion
