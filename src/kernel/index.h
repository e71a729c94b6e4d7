#pragma once

// Index algebra: integer expressions over a section's axes, kept in a canonical form and interned, so that
// equal numbers mean equal expressions. Every index knows its range, which is what removes most divisions.

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "kernel/axes.h"
#include "length/arith.h"

namespace frit::kernel {

using IndexId = std::int32_t;
inline constexpr IndexId kNoIndex = -1;

/// Both ends included.
struct Range {
  Length low = 0;
  Length high = 0;
};

/// A variable of the algebra. An index is a constant plus a weighted sum of atoms.
struct Atom {
  enum class Kind : std::uint8_t {
    Axis,       ///< The position along axis `operand`.
    Quotient,   ///< Index `operand` over `number`, rounded down.
    Remainder,  ///< Index `operand` modulo `number`; never negative.
    Value,      ///< The section's expression `operand`, which lies in [0, `number`).
  };

  Kind kind;
  std::int32_t operand;
  Length number;  ///< For an Axis, its extent.
  AxisSet axes;   ///< The axes that it varies along.

  [[nodiscard]] bool divides() const { return kind == Kind::Quotient || kind == Kind::Remainder; }
  bool operator==(const Atom&) const = default;
};

struct Term {
  Atom atom;
  Length coefficient;

  bool operator==(const Term&) const = default;
};

struct Index {
  Length constant = 0;
  std::vector<Term> terms{};  ///< Sorted, with distinct atoms and no zero coefficient.

  // These follow from the above.
  Range range{};
  AxisSet axes{};
  AxisSet irregular{};  ///< The axes that it depends on other than through a fixed stride.

  /// The coefficient of `axis` itself. It is the whole dependence unless the axis is `irregular`.
  [[nodiscard]] Length stride(AxisId axis) const;
  [[nodiscard]] bool is_affine() const;
};

class IndexPool {
 public:
  /// The reference stays valid as indices are added.
  [[nodiscard]] const Index& operator[](IndexId id) const { return indices_[id]; }
  [[nodiscard]] IndexId size() const { return static_cast<IndexId>(indices_.size()); }

  IndexId constant(Length value);
  IndexId atom(const Atom& atom);
  /// `a + b * factor`.
  IndexId add(IndexId a, IndexId b, Length factor = 1);
  /// `a * factor + offset`.
  IndexId affine(IndexId a, Length factor, Length offset);
  IndexId quotient(IndexId a, Length divisor);
  IndexId remainder(IndexId a, Length divisor);

  /// The sum of `coordinates[i] * strides[i]`.
  IndexId offset(const std::vector<IndexId>& coordinates, const Lengths& strides);
  /// The coordinates of the row-major position `flat` in `shape`.
  std::vector<IndexId> unflatten(IndexId flat, const Lengths& shape);

  /// Rewrites `c * (x div c) + x mod c` to `x`, wherever that leaves fewer divisions.
  IndexId recombine(IndexId a);

  [[nodiscard]] Range range_of(const Atom& atom) const;

 private:
  /// `a` as `whole * unit + rest`, where `rest` has the terms that `unit` does not divide.
  struct Parts {
    IndexId whole;
    IndexId rest;
  };
  Parts split(IndexId a, Length unit);
  /// The largest f dividing `divisor` and a coefficient of `a` with `split(a, f).rest` in [0, f), or else 1.
  Length carry_free_factor(IndexId a, Length divisor);
  IndexId intern(Index index);

  std::deque<Index> indices_;
  std::unordered_multimap<std::size_t, IndexId> by_hash_;
};

}  // namespace frit::kernel
