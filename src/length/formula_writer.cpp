#include "length/formula_writer.h"

#include <bit>
#include <cmath>

#include "length/arith.h"

namespace frit::length {

using Op = runtime::Formula::Op;

runtime::Number FormulaWriter::number(Length length) {
  runtime::Number number(length.sample());
  if (settled(length).varies()) number.slot = slot_of(length);
  return number;
}

std::vector<runtime::Number> FormulaWriter::numbers(const Lengths& lengths) {
  std::vector<runtime::Number> all;
  all.reserve(lengths.size());
  for (const Length length : lengths) all.push_back(number(length));
  return all;
}

std::int32_t FormulaWriter::add(const Step& step) {
  const auto [known, is_new] = by_step_.try_emplace(step, static_cast<std::int32_t>(formula_.steps.size()));
  if (is_new) formula_.steps.push_back(step);
  return known->second;
}

std::int32_t FormulaWriter::slot_of(const Monomial& monomial) {
  if (monomial.size() > 1) {
    const std::int32_t rest = slot_of(Monomial(monomial.begin(), monomial.end() - 1));
    return add({Op::Multiply, rest, slot_of(Monomial{monomial.back()})});
  }
  const Atom& atom = symbols_->atom(monomial[0]);
  if (atom.kind == Atom::Kind::Symbol)
    return add({Op::Length, static_cast<std::int32_t>(atom.a.sample()), 0, Symbols::kLeast, Bounds::kNone});
  const std::int32_t a = slot_of(atom.a);
  const auto divisor = static_cast<std::uint64_t>(atom.b.sample());
  if (atom.kind == Atom::Kind::Quotient && !atom.b.varies() && std::has_single_bit(divisor))
    return add({Op::Shift, a, 0, std::countr_zero(divisor)});
  const Op op = atom.kind == Atom::Kind::Quotient  ? Op::Quotient
                : atom.kind == Atom::Kind::Maximum ? Op::Maximum
                                                   : Op::Divisor;
  return add({op, a, slot_of(atom.b)});
}

std::int32_t FormulaWriter::slot_of(Length length) {
  const Expression* const expression = length.expression();
  if (expression == nullptr) return add({.op = Op::Constant, .c = length.sample()});
  if (const auto known = slots_.find(expression); known != slots_.end()) return known->second;
  std::int32_t sum = -1;
  if (!is_same(expression->base, length)) {
    sum = add({Op::Scale, slot_of(expression->base), 0, expression->scale, expression->offset});
  } else {
    for (const auto& [monomial, factor] : expression->terms) {
      const std::int32_t term = slot_of(monomial);
      sum = sum >= 0      ? add({Op::Add, sum, term, factor})
            : factor == 1 ? term
                          : add({Op::Scale, term, 0, factor});
    }
  }
  return slots_[expression] = sum;
}

std::int32_t FormulaWriter::slot_of(const Real* real) {
  if (real->kind == Real::Kind::Constant)
    return add({.op = Op::Constant, .c = std::bit_cast<std::int64_t>(real->sample)});
  if (real->kind == Real::Kind::Whole) return add({Op::ToReal, slot_of(real->whole)});
  if (const auto known = slots_.find(real); known != slots_.end()) return known->second;
  const int place = static_cast<int>(real->kind) - static_cast<int>(Real::Kind::Sum);
  const std::int32_t a = slot_of(real->a);
  return slots_[real] = add({static_cast<Op>(static_cast<int>(Op::RealSum) + place), a, slot_of(real->b)});
}

std::pair<double, double> FormulaWriter::bounds(const Real* real) {
  if (real->kind == Real::Kind::Constant) return {real->sample, real->sample};
  if (real->kind == Real::Kind::Whole) {
    const Bounds whole = symbols_->bounds(real->whole);
    return {static_cast<double>(whole.low), static_cast<double>(whole.high)};
  }
  if (const auto known = bounds_.find(real); known != bounds_.end()) return known->second;
  const auto [a_low, a_high] = bounds(real->a);
  const auto [b_low, b_high] = bounds(real->b);
  // Each operation is monotonic in either operand, also after rounding, so its extremes are at the corners.
  const auto at = [&](double a, double b) {
    switch (real->kind) {
      case Real::Kind::Sum: return a + b;
      case Real::Kind::Product: return a * b;
      case Real::Kind::Quotient: return a / b;
      case Real::Kind::Minimum: return std::min(a, b);
      default: return std::max(a, b);
    }
  };
  const std::array corners{at(a_low, b_low), at(a_low, b_high), at(a_high, b_low), at(a_high, b_high)};
  const bool has_pole = real->kind == Real::Kind::Quotient && b_low <= 0 && b_high >= 0;
  if (has_pole || std::ranges::any_of(corners, [](double x) { return std::isnan(x); }))
    return bounds_[real] = {-INFINITY, INFINITY};
  return bounds_[real] = {std::ranges::min(corners), std::ranges::max(corners)};
}

void FormulaWriter::read_symbols() {
  for (const Symbols::Guard& guard : symbols_->guards()) {
    if (is_symbol(guard.base)) slot_of(guard.base);
  }
}

bool FormulaWriter::is_symbol(Length base) const {
  return is_same(base, symbols_->all()[base.expression()->num_symbols - 1]);
}

void FormulaWriter::add_guards(int after, int until) {
  if (symbols_ == nullptr) return;
  std::vector<Symbols::Guard> guards = symbols_->guards();
  guards.insert(guards.end(), symbols_->set_aside().begin(), symbols_->set_aside().end());
  std::erase_if(guards, [&](const Symbols::Guard& guard) {
    const int needs = guard.base.expression()->num_symbols;
    return needs <= after || needs > until;
  });
  for (const Symbols::Guard& guard : guards) {
    const auto& [base, allowed, assumed] = guard;
    const Bounds known = symbols_->implied_bounds(base) & assumed.range;
    if (!allowed.range.covers(known)) {
      const std::int32_t slot = slot_of(base);
      Step& step =
          formula_.steps[is_symbol(base) ? slot : add({Op::Within, slot, 0, -Bounds::kNone, Bounds::kNone})];
      step.c = std::max(step.c, allowed.range.low);
      step.d = std::min(step.d, allowed.range.high);
    }
    for (const std::int64_t number : allowed.excluded) {
      if ((known & allowed.range).has(number) && !assumed.excluded.contains(number))
        add({Op::Unlike, slot_of(base), 0, number});
    }
  }
  for (const auto& [pair, is_less] : symbols_->comparisons()) {
    const int needs = std::max(pair.first->num_symbols, pair.second->num_symbols);
    if (needs <= after || needs > until) continue;
    const auto [a_low, a_high] = bounds(pair.first);
    const auto [b_low, b_high] = bounds(pair.second);
    if (a_high < b_low || a_low >= b_high) continue;
    const std::int32_t a = slot_of(pair.first);
    add({Op::RealLess, a, slot_of(pair.second), is_less ? 1 : 0});
  }
}

void FormulaWriter::finish() {
  constexpr std::int64_t kMostStepsTried = 1 << 18;
  std::vector<Step>& steps = formula_.steps;
  const std::size_t needed = steps.size();
  add_guards();
  const auto is_length = [](const Step& step) { return step.op == Op::Length; };
  if (steps.size() == needed || std::ranges::count_if(steps, is_length) != 1 || !is_length(steps[0])) return;
  const Bounds range = symbols_->bounds(symbols_->all()[steps[0].a]);
  if (range.high - range.low > kMostStepsTried / std::ssize(steps)) return;

  std::vector<std::int64_t> served;
  Shape lengths(symbols_->all().size());
  for (std::int64_t& length = lengths[steps[0].a] = range.low; length <= range.high; ++length) {
    if (runtime::Slots().fill(formula_, lengths)) served.push_back(length);
  }
  if (served.empty() || served.back() - served.front() >= std::ssize(served)) return;
  steps.resize(std::max<std::size_t>(needed, 1));
  steps[0].c = served.front();
  steps[0].d = served.back();
}

}  // namespace frit::length
