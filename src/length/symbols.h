#pragma once

// What lies behind a `Length` that varies: a polynomial in symbols, and what has been assumed about it.
//
// A symbol stands for a number that each call supplies, such as an extent. Code that works on lengths runs
// once, on their samples, and every comparison that it makes leaves a guard: a range that some polynomial
// must stay in. So for any call that passes the guards, that code would have taken just the same steps.

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "frit/length.h"
#include "length/bounds.h"

namespace frit::length {

class Symbols;

/// A variable of the polynomials: a symbol, or an operation that they are not closed under.
struct Atom {
  enum class Kind : std::uint8_t {
    Symbol,    ///< Number `a` of a call's lengths.
    Quotient,  ///< `a / b` rounded down, where `b` is positive.
    Maximum,
    Divisor,  ///< The greatest common divisor.
  };

  Kind kind;
  Length a;
  Length b;
  std::int64_t sample;
  int num_symbols;  ///< It depends on the first so many, at most.
};

/// The numbers of some atoms, in rising order and with repeats: their product.
using Monomial = std::vector<int>;
/// The coefficient of each monomial, none of them zero. The constant is that of the empty one.
using Polynomial = std::map<Monomial, std::int64_t>;

/// What a guard allows.
struct Allowed {
  Bounds range{};
  std::set<std::int64_t> excluded{};

  bool operator==(const Allowed&) const = default;
};

/// A polynomial that is not a constant. Equal ones are one object.
struct Expression {
  Symbols* symbols;
  Polynomial terms;
  int num_symbols = 0;
  /// It equals `base * scale + offset`. A base has no constant and no common factor, and its last coefficient
  /// is positive. Guards are kept on bases, so `n < 9` and `2 * n + 1 < 18` are one guard.
  Length base{};
  std::int64_t scale = 1;
  std::int64_t offset = 0;
};

/// A real number that is computed from lengths: see estimate.h.
struct Real {
  enum class Kind : std::uint8_t { Constant, Whole, Sum, Product, Quotient, Minimum, Maximum };

  Symbols* symbols;
  Kind kind;
  const Real* a = nullptr;
  const Real* b = nullptr;
  Length whole{};
  double sample = 0;
  int num_symbols = 0;
};

/// The symbols of one trace or compile, their expressions, and the guards on them. Not for several threads.
class Symbols : public std::enable_shared_from_this<Symbols> {
 public:
  /// Lengths of 0 and 1 change what broadcasts and which axes exist, so a symbol is never below this.
  static constexpr std::int64_t kLeast = 2;

  struct Guard {
    Length base;
    Allowed allowed{};
    Allowed assumed{};  ///< What is known without a check.
  };

  /// The next symbol.
  Length add(std::int64_t sample);
  [[nodiscard]] const Lengths& all() const { return symbols_; }

  /// The length that is this polynomial, whose value is `sample`.
  Length intern(Polynomial terms, std::int64_t sample);
  Length intern(Atom::Kind kind, Length a, Length b, std::int64_t sample);
  const Real* intern(Real real);
  [[nodiscard]] const Atom& atom(int number) const { return atoms_[number]; }
  Length product_of(const Monomial& monomial);

  /// What the guards so far imply.
  Bounds bounds(Length length);
  /// The same for a base, leaving out its own guard.
  Bounds implied_bounds(Length base);
  [[nodiscard]] bool excludes(Length length, std::int64_t number) const;

  /// Adds a guard, which the sample passes.
  void restrict(Length length, Bounds range);
  void exclude(Length length, std::int64_t number);
  void require(const Real* a, const Real* b, bool is_less) { comparisons_.try_emplace({a, b}, is_less); }
  /// Takes the guards so far for granted, since something else checks them.
  void assume_guards();
  /// Runs `work`. Its guards are then `set_aside`: they must hold, but later arithmetic does not know of
  /// them.
  void isolate(const std::function<void()>& work);
  void note_pin() { ++num_pins_; }

  [[nodiscard]] const std::vector<Guard>& guards() const { return guards_; }
  [[nodiscard]] const std::vector<Guard>& set_aside() const { return set_aside_; }
  /// For pairs of reals, whether the first has to be less than the second, or must not be.
  [[nodiscard]] const auto& comparisons() const { return comparisons_; }
  /// How often a length that could still vary has been turned into a number.
  [[nodiscard]] int num_pins() const { return num_pins_; }

  /// Results of arithmetic, by the operation and each operand's expression and sample.
  using Operation =
      std::tuple<std::int64_t, const Expression*, std::int64_t, const Expression*, std::int64_t>;
  struct Hash {
    std::size_t operator()(const Operation& operation) const;
  };
  std::unordered_map<Operation, Length, Hash> results;

 private:
  Guard& guard_for(Length base);
  Bounds atom_bounds(const Atom& atom);

  Lengths symbols_;
  std::deque<Atom> atoms_;
  std::unordered_map<Operation, Length, Hash> atom_lengths_;
  std::map<Polynomial, Expression> expressions_;
  std::map<std::tuple<Real::Kind, const Real*, const Real*, const Expression*, std::uint64_t>, Real> reals_;
  std::vector<Guard> guards_;
  std::vector<Guard> set_aside_;
  std::unordered_map<const Expression*, std::size_t> guard_places_;
  std::map<std::pair<const Real*, const Real*>, bool> comparisons_;
  std::unordered_map<const Expression*, Bounds> known_bounds_;  ///< Emptied by each new guard.
  int num_pins_ = 0;
};

}  // namespace frit::length
