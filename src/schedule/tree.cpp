#include "schedule/tree.h"

#include <iterator>

#include "support/format.h"

namespace frit::schedule {
namespace {

template <typename Blocks, typename AnyPath>
std::vector<AnyPath> leaves_under(Blocks& blocks, const AnyPath& outer) {
  std::vector<AnyPath> leaves;
  for (auto& block : blocks) {
    AnyPath path = outer;
    path.push_back(&block);
    std::ranges::move(leaves_under(block.children, path), std::back_inserter(leaves));
    if (block.children.empty()) leaves.push_back(std::move(path));
  }
  return leaves;
}

}  // namespace

std::vector<Path> leaves_of(const Schedule& schedule) { return leaves_under(schedule.nests, Path()); }

std::vector<std::vector<Block*>> leaves_of(Schedule& schedule) {
  return leaves_under(schedule.nests, std::vector<Block*>());
}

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
