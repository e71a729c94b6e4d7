#pragma once

// Turns lengths and guards into a formula, which a call evaluates.

#include <map>
#include <unordered_map>

#include "length/symbols.h"
#include "runtime/abi/formula.h"

namespace frit::length {

class FormulaWriter {
 public:
  /// `symbols` is null if no length varies.
  explicit FormulaWriter(std::shared_ptr<Symbols> symbols) : symbols_(std::move(symbols)) {}

  [[nodiscard]] runtime::Number number(Length length);
  [[nodiscard]] std::vector<runtime::Number> numbers(const Lengths& lengths);

  /// Starts with the symbols, and so with the guards on each alone.
  void read_symbols();

  /// Checks the guards that need more than the first `after` symbols, and no more than the first `until`.
  /// Those that follow from the others are left out.
  void add_guards(int after = 0, int until = INT32_MAX);

  /// Adds all the guards, last. Where they come to a short range of one symbol, a call checks only that.
  void finish();

  [[nodiscard]] const runtime::Formula& formula() const { return formula_; }

 private:
  using Step = runtime::Formula::Step;

  [[nodiscard]] bool is_symbol(Length base) const;
  std::int32_t add(const Step& step);
  std::int32_t slot_of(Length length);
  std::int32_t slot_of(const Monomial& monomial);
  std::int32_t slot_of(const Real* real);
  /// Bounds on every value that it can take under the guards.
  std::pair<double, double> bounds(const Real* real);

  std::shared_ptr<Symbols> symbols_;
  runtime::Formula formula_;
  std::map<Step, std::int32_t> by_step_;
  std::unordered_map<const void*, std::int32_t> slots_;  ///< Of expressions and reals.
  std::unordered_map<const Real*, std::pair<double, double>> bounds_;
};

}  // namespace frit::length
