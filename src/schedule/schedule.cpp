#include "schedule/schedule.h"

#include "support/format.h"

namespace frit::schedule {
namespace {

std::string describe(const Section& section, const Step& step) {
  const Expr& expr = section[step.expr];
  std::string_view verb = "keep";
  if (expr.kind == ExprKind::Store) verb = step.streams ? "stream" : step.sorts ? "sort and store" : "store";
  if (expr.kind == ExprKind::Reduce) verb = step.combines ? "combine" : graph::info(expr.op).name;
  return text("{}{} %{}{}", step.runs ? "running " : "", verb, step.expr,
              step.panel == 0 ? "" : text(" in panels of {}", step.panel));
}

void print(const Section& section, const Block& block, int depth, std::string& out) {
  out.append(2 * static_cast<std::size_t>(depth), ' ');
  out += block.loops.empty() ? "once"
                             : join(block.loops, ", ", [](const Loop& loop) { return to_string(loop); });
  if (!block.steps.empty())
    out += ": " + join(block.steps, ", ", [&](const Step& s) { return describe(section, s); });
  for (const Prefetch& wanted : block.prefetches)
    out += text(", prefetch %{}{}", wanted.expr, wanted.pace > 0 ? " of the next task" : "");
  out += '\n';
  for (const Block& child : block.children) print(section, child, depth + 1, out);
}

}  // namespace

Extents unit_tile(const Section& section, AxisSet axes) {
  Extents tile;
  for (AxisId axis = 0; axis < section.num_axes(); ++axis)
    tile.push_back(axes.has(axis) ? Length(1) : section.extent(axis));
  return tile;
}

AxisId contiguous_axis(const Section& section, const Expr& access) {
  const kernel::Index& index = section.index(access.index);
  AxisId longest = kNoAxis;
  for (const AxisId axis : index.axes - index.irregular) {
    if (index.stride(axis) == 1 && (longest == kNoAxis || section.extent(axis) > section.extent(longest)))
      longest = axis;
  }
  return longest;
}

std::string to_string(const Loop& loop) {
  return text("{} {} by {}{}{}{}", kRoleNames[static_cast<int>(loop.role)], kernel::axis_name(loop.axis),
              loop.by, loop.threads == 1 ? "" : text(" on {} threads", loop.threads),
              loop.ahead == 0 ? "" : text(" copying {} ahead", loop.ahead),
              loop.aligned_to == kernel::kNoExpr ? "" : text(" aligned to %{}", loop.aligned_to));
}

std::string to_string(const Section& section, const Schedule& schedule) {
  std::string out;
  for (const Block& nest : schedule.nests) {
    if (!out.empty()) out += "barrier\n";
    print(section, nest, 0, out);
  }
  return out;
}

}  // namespace frit::schedule
