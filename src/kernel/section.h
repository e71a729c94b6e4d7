#pragma once

// The kernel IR. A kernel is one or more independent sections, and a section is a DAG of scalar expressions
// over shared, named axes:
//
//     m[i]      = max over j of x[i, j]
//     y[i, j]  <- exp(x[i, j] - m[i])
//
// An expression has one value at each point of the axes that it varies along, and its users see it at the
// same point. Reductions and stores are the section's stages. There are no loops here, and no order: the
// schedule adds those. Views have become index arithmetic.

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "frit/scalar.h"
#include "graph/op.h"
#include "kernel/index.h"

namespace frit::kernel {

using ExprId = std::int32_t;
inline constexpr ExprId kNoExpr = -1;

/// Names an array in memory, across the whole program.
using BufferId = std::int32_t;

/// Arguments are in parentheses. Where an optional bool `guard` is false, there is no effect and no value.
enum class ExprKind : std::uint8_t {
  Constant,  ///< `scalar`.
  Position,  ///< `index`, as an int64.
  InRange,   ///< Whether `index` lies in [0, `number`). If `op` is Causal, it is such a mask.
  Load,      ///< (guard): buffer `number` at `index`.
  /// The elementwise `op` of the arguments. Distinct `number`s keep equal ones from merging. An `index` only
  /// repeats the value along its axes.
  Apply,
  Random,  ///< (low key, high key): element `index` of Philox stream `number`.
  /// (position, guard): wraps a negative position, and fails the run if it is outside [0, `number`). If `op`
  /// is Select, another section has made that check, and this only keeps the position inside.
  Checked,
  Reduce,  ///< `op` of the arguments over the axes `over`. ArgMin and ArgMax give the winning `index`.
  Scan,    ///< The running `op` of the argument, in the order of `index`.
  /// (value): writes to buffer `number` at `index`, which is affine and one-to-one. A scatter is (value,
  /// guard, turn): its `index` may repeat, and it combines with the old element by `op`, in `turn`'s order.
  Store,
};

struct Expr {
  ExprKind kind;
  DType dtype;
  graph::Op op = graph::Op::Copy;
  std::array<ExprId, 3> args{kNoExpr, kNoExpr, kNoExpr};
  IndexId index = kNoIndex;
  Length number = 0;
  /// For a Load or a Store: the index of the buffer's lowest element, which negative strides put below zero.
  Length lowest = 0;
  Scalar scalar{};  ///< For an exponential: what `graph::Op::Exp` says.
  AxisSet over{};
  bool overwrites = false;  ///< A Store into an argument, which the section reads only at the same index.
  AxisSet axes{};           ///< The axes that it varies along. Filled in by `Section::add`.

  /// The axes that computing it has to loop over.
  [[nodiscard]] AxisSet domain() const { return axes | over; }
  [[nodiscard]] bool is_stage() const { return kind == ExprKind::Reduce || kind == ExprKind::Store; }
  [[nodiscard]] bool is_access() const { return kind == ExprKind::Load || kind == ExprKind::Store; }
  [[nodiscard]] bool is_scatter() const { return kind == ExprKind::Store && args[2] != kNoExpr; }
  [[nodiscard]] bool can_fail() const { return kind == ExprKind::Checked && op != graph::Op::Select; }
  [[nodiscard]] BufferId buffer() const { return static_cast<BufferId>(number.sample()); }
  bool operator==(const Expr&) const = default;
};

class Section {
 public:
  /// `extent` is at least 2.
  AxisId add_axis(Length extent);
  [[nodiscard]] int num_axes() const { return static_cast<int>(extents_.size()); }
  [[nodiscard]] Length extent(AxisId axis) const { return extents_[axis]; }
  [[nodiscard]] Length volume(AxisSet axes) const;
  /// The position along `axis`.
  IndexId position(AxisId axis);

  [[nodiscard]] IndexPool& indices() { return indices_; }
  [[nodiscard]] const Index& index(IndexId id) const { return indices_[id]; }
  [[nodiscard]] const IndexPool& indices() const { return indices_; }

  /// Returns the equal expression if there is one. Operands always have lower numbers than their users.
  ExprId add(Expr expr);
  /// The reference stays valid as expressions are added.
  [[nodiscard]] const Expr& operator[](ExprId id) const { return exprs_[id]; }
  [[nodiscard]] ExprId size() const { return static_cast<ExprId>(exprs_.size()); }
  /// Its arguments, and the expressions that its index reads.
  [[nodiscard]] const std::vector<ExprId>& operands(ExprId id) const { return operands_[id]; }

  /// The roots of the DAG.
  [[nodiscard]] const std::vector<ExprId>& stores() const { return stores_; }

 private:
  Lengths extents_;
  IndexPool indices_;
  std::deque<Expr> exprs_;
  std::deque<std::vector<ExprId>> operands_;
  std::unordered_multimap<std::size_t, ExprId> by_hash_;
  std::vector<ExprId> stores_;
};

/// Roughly the vector instructions that the expression takes, without its operands.
[[nodiscard]] int cost(const Section& section, ExprId id);
/// The sum of every expression's cost: a measure of code size, and so of compile time.
[[nodiscard]] int total_cost(const Section& section);
/// The number of points in the largest domain.
[[nodiscard]] Length peak_volume(const Section& section);

/// "i0" for axis 0, and so on.
[[nodiscard]] std::string axis_name(AxisId axis);
[[nodiscard]] std::string to_string(const Section& section);

}  // namespace frit::kernel
