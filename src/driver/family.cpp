#include "driver/family.h"

#include <algorithm>

#include "driver/pipeline.h"
#include "support/check.h"

namespace frit::driver {
namespace {

using Mode = length::Rebinding::Mode;

/// Only a graph that the compiler pins, and so compiles for each length, has this many.
constexpr std::size_t kMaxMembers = 256;

}  // namespace

Instance::Instance(const Graph& original, CompileOptions given, std::span<const std::int64_t> lengths,
                   Mode mode)
    : graph(original), options(std::move(given)) {
  if (!original.body().symbols()) return;
  length::Rebinding rebinding(*original.body().symbols(), lengths, mode);
  graph = Graph(std::make_shared<graph::Body>(rebound(original.body(), rebinding)));
  for (Update& update : options.updates) update.corner = rebinding(update.corner);
}

Family::Family(const Graph& graph, CompileOptions options) {
  const std::shared_ptr<length::Symbols>& symbols = graph.body().symbols();
  const Shape samples = symbols ? symbols->all().samples() : Shape();
  Instance own(graph, std::move(options), samples, Mode::Keep);
  if (!own.graph.body().symbols()) {
    add(build(own.graph, own.options));
    return;
  }
  graph_ = std::move(own.graph);
  options_ = std::move(own.options);
  runtime::Slots slots;
  add(compile(samples, slots));
}

Family::Member Family::find(std::span<const std::int64_t> lengths, runtime::Slots& slots) {
  const auto found = std::ranges::find_if(members_, [&](const Member& member) {
    return member->formula.steps.empty() || slots.fill(member->formula, lengths);
  });
  if (found == members_.end()) return nullptr;
  std::rotate(members_.begin(), found, found + 1);
  return members_.front();
}

Family::Member Family::compile(std::span<const std::int64_t> lengths, runtime::Slots& slots) const {
  const Instance instance(graph_, options_, lengths, Mode::Merge);
  Member member = build(instance.graph, instance.options);
  check(slots.fill(member->formula, lengths),
        "a program does not serve the lengths that it was compiled for");
  return member;
}

void Family::add(Member member) {
  if (members_.size() == kMaxMembers) members_.pop_back();
  members_.insert(members_.begin(), std::move(member));
}

}  // namespace frit::driver
