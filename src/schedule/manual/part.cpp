#include "schedule/manual/part.h"

#include <array>

#include "frit/error.h"
#include "kernel/dependence.h"
#include "kernel/rewrite.h"
#include "kernel/varying.h"
#include "schedule/auto/auto_schedule.h"
#include "schedule/legality/legality.h"
#include "support/format.h"

namespace frit::schedule {
namespace {

using kernel::axis_name;
using kernel::IndexId;

/// FNV-1a, which is the same in every release and on every machine.
std::string digest(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return text("{:016x}", hash);
}

void check_fusion(const Section& section, AxisId outer, AxisId inner) {
  const std::string what = text("{} and {} cannot be fused", axis_name(outer), axis_name(inner));
  if (outer == inner) throw ScheduleError(what + ": they are the same axis");
  if (kernel::sequence_of(section) != kernel::kNoIndex)
    throw ScheduleError(what + ": the kernel scans or scatters");
  bool is_shared = false;
  for (ExprId id = 0; id < section.size(); ++id) {
    const Expr& expr = section[id];
    if (!expr.is_stage()) continue;
    if (expr.axes.has(outer) != expr.axes.has(inner) || expr.over.has(outer) != expr.over.has(inner))
      throw ScheduleError(text("{}: %{} keeps or reduces only one of them", what, id));
    is_shared = is_shared || expr.domain().has(outer);
  }
  if (!is_shared) throw ScheduleError(what + ": no stage has them");
}

}  // namespace

void regroup(Part& part, const Regrouping& change) {
  const Section& section = *part.section;
  for (const AxisId axis : {change.axis, change.inner}) {
    if (axis >= section.num_axes()) throw ScheduleError(text("the kernel has no axis {}", axis_name(axis)));
  }
  const bool fuses = change.inner != kNoAxis;
  const std::int64_t whole = section.extent(change.axis);
  if (fuses) {
    check_fusion(section, change.axis, change.inner);
  } else if (change.length < 2 || change.length >= whole || whole % change.length != 0 ||
             section.num_axes() == kernel::kMaxAxes) {
    throw ScheduleError(text("{} has {} elements, and cannot become two axes of which the inner has {}",
                             axis_name(change.axis), whole, change.length));
  }

  Section result;
  const std::int64_t length = fuses ? section.extent(change.inner) : Length(change.length);
  std::vector<IndexId> positions(section.num_axes());
  for (AxisId axis = 0; axis < section.num_axes(); ++axis) {
    const std::int64_t changed = fuses ? whole * length : whole / length;
    if (axis != change.inner)
      positions[axis] =
          result.position(result.add_axis(axis == change.axis ? Length(changed) : section.extent(axis)));
  }
  IndexId& position = positions[change.axis];
  if (fuses) {
    positions[change.inner] = result.indices().remainder(position, length);
    position = result.indices().quotient(position, length);
  } else {
    position = result.indices().add(result.position(result.add_axis(length)), position, length);
  }
  kernel::Copier copier(section, result, std::move(positions));
  for (ExprId id = 0; id < section.size(); ++id) copier.copy(id);
  part.section = std::make_shared<const Section>(std::move(result));
  part.regroupings.push_back(change);
}

std::string kernel_id(const Section& section) {
  constexpr std::array kKinds{"constant", "position", "in range", "load", "apply",
                              "random",   "checked",  "reduce",   "scan", "store"};
  std::string spelt;
  for (ExprId id = 0; id < section.size(); ++id) {
    const Expr& expr = section[id];
    spelt += text("{} {} {} ({}) {} {} {};", kKinds.at(static_cast<int>(expr.kind)),
                  graph::info(expr.op).name, name_of(expr.dtype), join(section.operands(id), ","),
                  expr.axes.bits(), expr.over.bits(), expr.overwrites);
    if (expr.is_access() && !section.index(expr.index).is_affine()) spelt += "irregular;";
  }
  if (const kernel::IndexId sequence = kernel::sequence_of(section); sequence != kernel::kNoIndex)
    spelt += text("in order of {};", section.index(sequence).axes.bits());
  return digest(spelt);
}

std::string numbers_id(const Section& section) { return digest(join(kernel::outline(section).numbers, ",")); }

Part make_part(const Section& section, const Target& target) {
  return {.kernel = kernel_id(section),
          .device = target.device,
          .extents = unit_tile(section, {}),
          .section = std::make_shared<const Section>(section),
          .target = target};
}

Part automatic_part(const Section& section, const Target& target) {
  Part part = make_part(section, target);
  part.schedule = auto_schedule(section, target);
  return part;
}

Part bind(const Part& stored, const Section& section, const Target& target) {
  Part part = make_part(section, target);
  for (const Regrouping& change : stored.regroupings) regroup(part, change);
  part.schedule = stored.schedule;
  check_legal(*part.section, part.schedule, target);
  return part;
}

}  // namespace frit::schedule
