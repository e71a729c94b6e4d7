#include "frit/function.h"

#include <algorithm>
#include <mutex>

#include "driver/family.h"
#include "graph/body.h"
#include "length/formula_writer.h"
#include "length/strides.h"
#include "support/format.h"

namespace frit {
namespace {

constexpr std::size_t kMaxTraces = 256;

/// The dtype and rank of each tensor.
using Kinds = std::vector<std::pair<DType, std::size_t>>;

/// The extents and then the strides of each tensor. A stride that leads nowhere is zero.
Shape numbers_of(const Tensors& inputs) {
  Shape numbers;
  for (const Tensor& input : inputs) {
    numbers.insert(numbers.end(), input.shape().begin(), input.shape().end());
    for (std::size_t axis = 0; axis < input.shape().size(); ++axis)
      numbers.push_back(input.shape()[axis] > 1 && input.size() > 0 ? input.strides()[axis] : 0);
  }
  return numbers;
}

/// One graph, and the calls that it serves.
struct Trace {
  Kinds kinds;
  Shape numbers;
  std::vector<bool> is_symbol;
  runtime::Formula guards;
  driver::Family family;

  /// If it serves the call, `lengths` become the values of its symbols.
  [[nodiscard]] bool serves(const Kinds& their_kinds, const Shape& theirs, Shape& lengths) const {
    if (their_kinds != kinds) return false;
    lengths.clear();
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      if (is_symbol[i]) lengths.push_back(numbers[i] < 0 ? -theirs[i] : theirs[i]);
      if (is_symbol[i] ? lengths.back() < length::Symbols::kLeast : theirs[i] != numbers[i]) return false;
    }
    return runtime::Slots().fill(guards, lengths);
  }
};

}  // namespace

class Function::State {
 public:
  State(Builder builder, CompileOptions options)
      : builder_(std::move(builder)), options_(std::move(options)) {}

  Tensors call(const Tensors& inputs, Stream stream) {
    Kinds kinds;
    for (const Tensor& input : inputs) kinds.emplace_back(input.dtype(), input.shape().size());
    const Shape numbers = numbers_of(inputs);
    Shape lengths;
    runtime::Slots slots;

    std::unique_lock lock(mutex_);
    const auto serves = [&](const auto& each) { return each->serves(kinds, numbers, lengths); };
    if (const auto found = std::ranges::find_if(traces_, serves); found != traces_.end()) {
      std::rotate(traces_.begin(), found, found + 1);
    } else {
      std::vector<bool> changed = note_changes(kinds, numbers);
      lock.unlock();
      std::shared_ptr<Trace> made = trace(kinds, numbers, std::move(changed), lengths);
      lock.lock();
      if (traces_.size() == kMaxTraces) traces_.pop_back();
      traces_.insert(traces_.begin(), std::move(made));
    }
    const std::shared_ptr<Trace> chosen = traces_.front();
    driver::Family::Member member = chosen->family.find(lengths, slots);
    lock.unlock();
    if (!member) {
      member = chosen->family.compile(lengths, slots);
      const std::scoped_lock adding(mutex_);
      chosen->family.add(member);
    }
    runtime::check_device(member->parameters, inputs, options_.device);
    return runtime::run(*member, slots, inputs, stream);
  }

 private:
  /// Which of the numbers have ever differed between calls with these kinds.
  std::vector<bool> note_changes(const Kinds& kinds, const Shape& numbers) {
    auto& [first, changed] =
        history_.try_emplace(kinds, numbers, std::vector<bool>(numbers.size())).first->second;
    for (std::size_t i = 0; i < numbers.size(); ++i) changed[i] = changed[i] || numbers[i] != first[i];
    return changed;
  }

  std::shared_ptr<Trace> trace(const Kinds& kinds, const Shape& numbers, std::vector<bool> is_symbol,
                               Shape& lengths) const {
    const auto symbols = std::make_shared<length::Symbols>();
    Lengths all = numbers;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      is_symbol[i] = is_symbol[i] && std::abs(numbers[i]) >= length::Symbols::kLeast;
      if (is_symbol[i]) all[i] = symbols->add(std::abs(numbers[i])) * (numbers[i] < 0 ? -1 : 1);
    }
    lengths = symbols->all().samples();

    Graph graph;
    Values arguments;
    auto next = all.begin();
    for (const auto& [dtype, rank] : kinds) {
      const auto strides = next + static_cast<std::ptrdiff_t>(rank);
      const Lengths shape(next, strides);
      next = strides + static_cast<std::ptrdiff_t>(rank);
      arguments.push_back(graph.input(text("x{}", arguments.size()), dtype, shape,
                                      length::related_strides(shape, {strides, next})));
    }
    for (const Value& result : builder_(arguments)) graph.output(result);
    driver::Family family(graph, options_);
    length::FormulaWriter guards(symbols);
    guards.add_guards();
    return std::make_shared<Trace>(kinds, numbers, std::move(is_symbol), guards.formula(), std::move(family));
  }

  Builder builder_;
  CompileOptions options_;
  std::mutex mutex_;
  std::map<Kinds, std::pair<Shape, std::vector<bool>>> history_;
  std::vector<std::shared_ptr<Trace>> traces_;  ///< The most recently used first.
};

Function::Function(Builder builder, CompileOptions options)
    : state_(std::make_shared<State>(std::move(builder), std::move(options))) {}

Tensors Function::operator()(const Tensors& inputs, Stream stream) const {
  return state_->call(inputs, stream);
}

}  // namespace frit
