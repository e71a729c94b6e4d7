#pragma once

// Queries on what the expressions of a section read and write.

#include <set>
#include <vector>

#include "kernel/section.h"

namespace frit::kernel {

/// Visits each expression below `root` once, users first. Skips an expression's operands if `visit` is false.
template <typename Visit>
void walk_operands(const Section& section, ExprId root, Visit visit) {
  std::vector<bool> reached(root + 1);
  for (const ExprId operand : section.operands(root)) reached[operand] = true;
  for (ExprId id = root - 1; id >= 0; --id) {
    if (!reached[id] || !visit(id)) continue;
    for (const ExprId operand : section.operands(id)) reached[operand] = true;
  }
}

/// The first expression of that kind, or `kNoExpr`.
[[nodiscard]] ExprId find_kind(const Section& section, ExprKind kind);

[[nodiscard]] std::set<BufferId> buffers_read(const Section& section);
/// The arguments that the section writes into.
[[nodiscard]] std::set<BufferId> buffers_overwritten(const Section& section);

/// For a section with a scan or scatter, the index in whose rising order it visits points. Else `kNoIndex`.
[[nodiscard]] IndexId sequence_of(const Section& section);

/// The reductions whose result some stage broadcasts along other axes, as softmax does with its maximum.
[[nodiscard]] std::vector<ExprId> stitched_reductions(const Section& section);

/// Whether one reduction reads the result of another.
[[nodiscard]] bool has_nested_reductions(const Section& section);

}  // namespace frit::kernel
