#include "schedule/tree.h"

#include "support/format.h"

namespace frit::schedule {
namespace {

template <typename AnyBlock, typename AnySchedule>
std::vector<std::vector<AnyBlock*>> collect_leaves(AnySchedule& schedule) {
  std::vector<std::vector<AnyBlock*>> leaves;
  std::vector<AnyBlock*> path;
  for (AnyBlock& nest : schedule.nests)
    for_each_leaf(nest, path, [&](const std::vector<AnyBlock*>& found) { leaves.push_back(found); });
  return leaves;
}

}  // namespace

std::vector<Path> leaves_of(const Schedule& schedule) { return collect_leaves<const Block>(schedule); }

std::vector<std::vector<Block*>> leaves_of(Schedule& schedule) { return collect_leaves<Block>(schedule); }

std::string describe_value(const Section& section, ExprId id) {
  const Expr& expr = section[id];
  const std::string_view op = graph::info(expr.op).name;
  switch (expr.kind) {
    case ExprKind::Reduce: return text("%{} ({} over {})", id, op, join(expr.over, ", ", kernel::axis_name));
    case ExprKind::Scan: return text("%{} (the running {})", id, op);
    case ExprKind::Load: return text("%{} (the load of b{})", id, expr.buffer());
    case ExprKind::Store:
      return text("%{} (the {} into b{})", id, expr.is_scatter() ? "scatter" : "store", expr.buffer());
    default: return text("%{}", id);
  }
}

}  // namespace frit::schedule
