#include "fusion/fusion.h"

#include <algorithm>

#include "fusion/group.h"
#include "fusion/seeds.h"
#include "graph/arguments.h"
#include "kernel/rewrite.h"
#include "support/check.h"

namespace frit::fusion {
namespace {

using graph::Body;
using graph::NodeId;
using graph::Op;

/// Each round that finds an unsafe write defers it. After this many, all are deferred.
constexpr int kMaxRounds = 4;

struct Separated {
  Body body;
  Overwrites overwrites;
};

/// Gives each output a computed node of its own. A reshape keeps the order of elements, so a result's memory
/// can serve as the buffer of the value before it.
Separated separate_outputs(const Body& body, const std::vector<Update>& updates,
                           const std::vector<bool>& deferred) {
  Body result = body;
  const auto copy = [&](NodeId id) {
    return result.add({Op::Copy, result[id].dtype, result[id].shape, {id}});
  };
  std::vector<NodeId> outputs = body.outputs();
  std::vector<bool> updates_argument(outputs.size());
  for (const Update& update : updates) updates_argument[update.result] = true;
  std::vector<bool> taken(body.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    NodeId& id = outputs[i];
    if (deferred[i]) id = copy(id);
    if (updates_argument[i]) continue;
    while (body[id].op == Op::Reshape) id = body[id].operands[0];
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
  result.set_outputs(std::move(outputs));
  return {std::move(result), std::move(overwrites)};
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
    auto [separated, overwrites] = separate_outputs(body, updates, deferred);
    const LibraryCalls calls = target.has_matmul_library ? find_library_calls(separated) : LibraryCalls();
    const std::vector<bool> stored = choose_stored(separated, level, calls, overwrites);
    std::vector<Seed> seeds = make_seeds(separated, stored, overwrites, target);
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
