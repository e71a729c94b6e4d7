#include "formats/composite/sampling.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <unordered_set>
#include <utility>

#include "formats/composite/translation.h"
#include "graph/body.h"
#include "graph/shapes.h"

namespace frit::formats::composite {
namespace {

using graph::Op;
using graph::OpKind;

/// How many operators accept these shapes. One more than all if the outputs do too.
std::size_t progress_with(const Kernel& kernel, const std::vector<Shape>& shapes) {
  Translation translation(kernel, Graph());
  try {
    translation.run_on_shapes(shapes);
  } catch (const ValueError&) {
    return translation.progress();
  }
  return kernel.operators.size() + 1;
}

/// The extents and sizes in the file, which are what a run-time extent may have to match.
std::set<std::int64_t, std::greater<>> fixed_extents(const Kernel& kernel) {
  std::set<std::int64_t, std::greater<>> extents{1};
  for (const Operator& op : kernel.operators) {
    for (const auto* tensors : {&op.operands, &op.results}) {
      for (const Declared& tensor : *tensors) {
        extents.insert(tensor.shape.begin(), tensor.shape.end());
        extents.insert(std::abs(num_elements(tensor.shape)));
      }
    }
  }
  extents.erase(kRunTime);
  return extents;
}

/// A file does not say which run-time extents are tied to fixed ones. So this changes one at a time, and
/// keeps each change that gets further through the operators.
std::vector<Shape> choose_shapes(const Kernel& kernel, std::int64_t extent) {
  struct Slot {
    std::size_t input;
    std::size_t axis;
    std::string_view symbol;
  };
  std::vector<Shape> shapes;
  std::vector<Slot> slots;
  for (const Declared& input : kernel.inputs) {
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.shape[axis] == kRunTime) slots.push_back({shapes.size(), axis, input.symbols[axis]});
    }
    std::ranges::replace(shapes.emplace_back(input.shape), kRunTime, extent);
  }

  const auto candidates = fixed_extents(kernel);
  std::int64_t budget = 1'000'000;  // Operators to translate: about a second.
  std::size_t best = progress_with(kernel, shapes);
  for (bool has_improved = true; std::exchange(has_improved, false);) {
    for (const Slot& slot : slots) {
      for (const std::int64_t candidate : candidates) {
        budget -= std::ssize(kernel.operators) + std::ssize(slots) + std::ssize(shapes);
        if (best > kernel.operators.size() || budget < 0) return shapes;
        std::vector<Shape> trial = shapes;
        for (const Slot& other : slots) {
          if (&other == &slot || (!slot.symbol.empty() && other.symbol == slot.symbol))
            trial[other.input][other.axis] = candidate;
        }
        if (const std::size_t progress = progress_with(kernel, trial); progress > best) {
          best = progress;
          shapes = trial;
          has_improved = true;
        }
      }
    }
  }
  return shapes;
}

/// Follows one element through the graph, with every input at `mean`.
int count_small_divisors(const graph::Body& body, int mean) {
  constexpr double kNearZero = 0.01;
  int count = 0;
  std::vector<Scalar> values;
  for (graph::NodeId id = 0; id < body.size(); ++id) {
    const graph::Node& node = body[id];
    std::vector<Scalar> x;
    x.reserve(node.operands.size());
    for (const graph::NodeId operand : node.operands) x.push_back(values[operand]);
    Scalar value = x.empty() ? node.scalar : x[0];
    if (node.op == Op::Input) value = mean;
    if (info(node.op).kind == OpKind::Elementwise) value = info(node.op).eval(x, node.dtype);
    if (node.op == Op::Sum)
      value = x[0].to_double() *
              static_cast<double>(graph::reduced_count(body[node.operands[0]].shape, node.ints));
    if (node.op == Op::MatMul)
      value = x[0].to_double() * x[1].to_double() * static_cast<double>(body[node.operands[0]].shape.back());
    values.push_back(value.cast(node.dtype));
    if (node.op == Op::Div && std::abs(x[1].to_double()) < kNearZero) ++count;
  }
  return count;
}

int choose_mean(const graph::Body& body) {
  constexpr int kLargestMean = 20;
  int best = 1;
  int fewest = count_small_divisors(body, best);
  for (int mean = 2; fewest > 0 && mean <= kLargestMean; ++mean) {
    if (const int count = count_small_divisors(body, mean); count < fewest) {
      best = mean;
      fewest = count;
    }
  }
  return best;
}

std::unordered_set<std::string_view> atomic_destinations(const Kernel& kernel) {
  std::unordered_set<std::string_view> sums;
  std::unordered_set<std::string_view> destinations;
  for (const Operator& op : kernel.operators) {
    if (op.flag("enable_atomic_add") || op.definition->name == "ElemAny") sums.insert(op.results[0].name);
    if (op.definition->kind == Kind::Storing && sums.contains(op.operands[1].name))
      destinations.insert(op.operands[0].name);
  }
  return destinations;
}

}  // namespace

Sampling choose_sampling(const Composite& composite, std::int64_t extent) {
  const Kernel& kernel = composite.kernel();
  const std::vector<Shape> shapes = choose_shapes(kernel, extent);
  const Graph graph;
  Translation translation(kernel, graph);
  translation.run_on_shapes(shapes);
  const graph::Body& body = graph.body();

  Sampling sampling{.inputs = {}, .mean = choose_mean(body), .largest = translation.largest()};
  const auto zeroed = atomic_destinations(kernel);
  for (std::size_t i = 0; i < shapes.size(); ++i)
    sampling.inputs.push_back({.shape = shapes[i], .is_zeroed = zeroed.contains(kernel.inputs[i].name)});
  for (const auto& [indices, bound] : translation.index_uses()) {
    const graph::Node* node = &body[indices.id()];
    while (node->op == Op::Cast || info(node->op).kind == OpKind::View) node = &body[node->operands[0]];
    if (node->op != Op::Input) continue;
    std::int64_t& known = sampling.inputs[node->ints[0]].index_bound;
    known = known == 0 ? bound : std::min(known, bound);
  }
  return sampling;
}

}  // namespace frit::formats::composite
