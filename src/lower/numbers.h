#pragma once

// The numbers of a section and its schedule, as its code sees them.

#include <map>
#include <vector>

#include "kernel/varying.h"
#include "loop/builder.h"

namespace frit::loop {

/// A literal, or a parameter of the launch. `value` is right for the program being compiled in either case,
/// so the code may be shaped by it; such code just serves fewer lengths, and fewer other programs.
struct Number {
  Number(std::int64_t literal = 0) : value(literal) {}  // NOLINT(google-explicit-constructor)

  [[nodiscard]] bool varies() const { return parameter >= 0; }
  /// As an int64 scalar.
  [[nodiscard]] Val in(Builder& builder) const {
    return varies() ? builder.parameter(parameter) : builder.index(value);
  }

  Length value;
  int parameter = -1;
};

/// Gives each varying number a parameter by its meaning, since values that happen to be equal need not stay
/// so.
class Numbers {
 public:
  Numbers(const kernel::Section& section, const kernel::Varying& varying, int first_parameter)
      : section_(section), varying_(varying), first_parameter_(first_parameter) {}

  [[nodiscard]] kernel::AxisSet varying_axes() const { return varying_.extents; }
  [[nodiscard]] const Lengths& parameters() const { return parameters_; }

  /// A parameter of its own, if it `varies` between programs or its `value` does between calls.
  Number make(Length value, bool varies);
  Number extent(kernel::AxisId axis);
  /// The coefficient of a term, or with `kernel::kConstantTerm` the constant.
  Number term(kernel::IndexId index, int term);
  /// The `number` of an expression, or for a constant its bits in register form.
  Number of(kernel::ExprId id);
  /// An upper bound on a length, for sizing registers and scratch memory. Up to `enough` it may be far too
  /// large, and otherwise by less than a factor of two. Once above `enough`, it stays the same.
  std::int64_t most(Length length, std::int64_t enough);

 private:
  enum class Kind : std::uint8_t { Extent, Term, Expr };
  using Meaning = std::tuple<Kind, std::int32_t, int>;

  Number find(const Meaning& meaning, Length value, bool varies);

  const kernel::Section& section_;
  const kernel::Varying& varying_;
  int first_parameter_;
  Lengths parameters_;
  std::map<Meaning, Number> known_;
  std::map<const length::Expression*, Number> by_expression_;
  std::map<const length::Expression*, std::int64_t> most_;
};

}  // namespace frit::loop
