#pragma once

// Analyses of contractions. A contraction is a Reduce whose op is MatMul. Each of its two arguments is a
// private cast or copy, so that a schedule can pack that operand without affecting its other readers.

#include <array>
#include <vector>

#include "kernel/section.h"

namespace frit::kernel {

[[nodiscard]] inline bool is_contraction(const Expr& expr) {
  return expr.kind == ExprKind::Reduce && expr.op == graph::Op::MatMul;
}

[[nodiscard]] std::vector<ExprId> contractions(const Section& section);

/// The `number` that keeps operand `side` of the graph's node private, and that node from the number.
[[nodiscard]] inline std::int64_t operand_number(std::int32_t node, int side) {
  return 2 * std::int64_t{node} + side + 1;
}
[[nodiscard]] inline std::int32_t node_of_contraction(const Section& section, ExprId id) {
  return static_cast<std::int32_t>(section[section[id].args[0]].number / 2);
}

/// The axes of a contraction's result. For c[b, m, n] = sum over k of x[b, m, k] * y[b, k, n]:
struct ContractionAxes {
  AxisSet batch;               ///< {b}: both operands vary along it.
  std::array<AxisSet, 2> own;  ///< {m} and {n}: only one operand varies along them.
};

[[nodiscard]] ContractionAxes classify_axes(const Section& section, ExprId contraction);

/// The 16-bit float that both operands are widened from, or else the contraction's own dtype.
[[nodiscard]] DType factor_dtype(const Section& section, ExprId contraction);

/// Whether the operand reads sliding windows that overlap, so that a packed copy would be larger than its
/// source.
[[nodiscard]] bool reads_windows(const Section& section, ExprId operand);

/// Whether the expression reads the result of some reduction.
[[nodiscard]] bool follows_reduction(const Section& section, ExprId id);

/// Whether the section is one contraction and elementwise work on its result, and nothing else.
[[nodiscard]] bool is_contraction_with_epilogue(const Section& section);

/// The axes that every stage's result varies along. Each point of them is a row, which is computed
/// independently of the others: in a softmax over j of x[i, j], the row axis is i.
[[nodiscard]] AxisSet row_axes(const Section& section);

/// Describes the rows of a section in which contractions are stitched with other stages, as in attention.
struct StitchedRows {
  /// The row axes along which some operand is constant, so that one packed copy of it serves all those rows.
  AxisSet sharing;
  /// The most elements per row in a contraction's result, or in an operand that an earlier stage computes.
  Length length = 1;
};

[[nodiscard]] StitchedRows describe_stitched_rows(const Section& section);

}  // namespace frit::kernel
