#include "formats/composite/sampling.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <span>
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

/// A file does not say which run-time extents are tied to others. So this changes them, and keeps each change
/// that gets further through the operators.
class ShapeSearch {
 public:
  ShapeSearch(const Kernel& kernel, std::int64_t extent, const std::vector<std::optional<Shape>>& given)
      : kernel_(kernel) {
    for (std::size_t i = 0; i < kernel.inputs.size(); ++i) {
      const Declared& input = kernel.inputs[i];
      const bool is_given = i < given.size() && given[i] && agree(*given[i], input.shape);
      shapes_.push_back(is_given ? *given[i] : input.shape);
      if (is_given) given_.insert(shapes_[i]);
      for (std::size_t axis = 0; is_given && axis < input.shape.size(); ++axis) {
        if (!input.symbols[axis].empty()) settled_.emplace(input.symbols[axis], shapes_[i][axis]);
      }
    }
    for (std::size_t i = 0; i < shapes_.size(); ++i) add_slots(i, extent);
    best_ = progress_with(kernel, shapes_);
  }

  std::vector<Shape> run() && {
    Extents of_given;
    for (const Shape& shape : given_) of_given.insert(shape.begin(), shape.end());
    const Extents of_all = all_extents();
    for (std::size_t before = SIZE_MAX; std::exchange(before, best_) != best_;) {
      for (const Shape& model : given_) consider(aligned_with(model));
      for (auto first = slots_.begin(); first != slots_.end();) {
        const auto last =
            std::find_if(first, slots_.end(), [&](const Slot& s) { return s.input != first->input; });
        consider_all({first, last}, of_given, shapes_);
        first = last;
      }
      for (const Slot& slot : slots_) consider_all({&slot, 1}, of_all, shapes_);
    }
    return std::move(shapes_);
  }

 private:
  using Extents = std::set<std::int64_t, std::greater<>>;

  /// An extent that is left to choose.
  struct Slot {
    std::size_t input;
    std::size_t axis;
    std::string_view symbol;
  };

  void add_slots(std::size_t input, std::int64_t extent) {
    for (std::size_t axis = 0; axis < shapes_[input].size(); ++axis) {
      if (shapes_[input][axis] != kRunTime) continue;
      const std::string_view symbol = kernel_.inputs[input].symbols[axis];
      const auto known = settled_.find(symbol);
      shapes_[input][axis] = known == settled_.end() ? extent : known->second;
      if (known == settled_.end()) slots_.push_back({input, axis, symbol});
    }
  }

  /// The extents and sizes of the given shapes and those in the file, which a slot may have to match.
  [[nodiscard]] Extents all_extents() const {
    Extents extents{1};
    const auto add = [&](const Shape& shape) {
      extents.insert(shape.begin(), shape.end());
      extents.insert(std::abs(num_elements(shape)));
    };
    std::ranges::for_each(given_, add);
    for (const Operator& op : kernel_.operators) {
      std::ranges::for_each(op.operands, add, &Declared::shape);
      std::ranges::for_each(op.results, add, &Declared::shape);
    }
    extents.erase(kRunTime);
    return extents;
  }

  [[nodiscard]] bool is_over() const { return best_ > kernel_.operators.size() || budget_ < 0; }

  void set(std::vector<Shape>& trial, const Slot& slot, std::int64_t extent) const {
    trial[slot.input][slot.axis] = extent;
    if (slot.symbol.empty()) return;
    for (const Slot& other : slots_) {
      if (other.symbol == slot.symbol) trial[other.input][other.axis] = extent;
    }
  }

  /// The shapes if every slot took the extent of `model` against which it would broadcast.
  [[nodiscard]] std::vector<Shape> aligned_with(const Shape& model) const {
    std::vector<Shape> trial = shapes_;
    for (const Slot& slot : slots_) {
      const std::size_t back = trial[slot.input].size() - slot.axis;
      if (!is_over() && back <= model.size()) set(trial, slot, model[model.size() - back]);
    }
    return trial;
  }

  void consider(const std::vector<Shape>& trial) {
    if (is_over()) return;
    budget_ -= std::ssize(kernel_.operators) + std::ssize(slots_) + std::ssize(shapes_);
    if (const std::size_t progress = progress_with(kernel_, trial); progress > best_) {
      best_ = progress;
      shapes_ = trial;
    }
  }

  /// Tries each way to give the slots these extents.
  void consider_all(std::span<const Slot> slots, const Extents& extents, const std::vector<Shape>& from) {
    if (is_over()) return;
    if (slots.empty()) return consider(from);
    std::vector<Shape> trial = from;
    for (const std::int64_t extent : extents) {
      set(trial, slots[0], extent);
      consider_all(slots.subspan(1), extents, trial);
    }
  }

  const Kernel& kernel_;
  std::vector<Shape> shapes_;
  std::set<Shape> given_;
  std::map<std::string_view, std::int64_t> settled_;
  std::vector<Slot> slots_;
  std::size_t best_ = 0;
  std::int64_t budget_ = 1'000'000;  ///< Operators to translate: about a second.
};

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

Sampling choose_sampling(const Composite& composite, std::int64_t extent,
                         const std::vector<std::optional<Shape>>& given) {
  const Kernel& kernel = composite.kernel();
  const std::vector<Shape> shapes = ShapeSearch(kernel, extent, given).run();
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
