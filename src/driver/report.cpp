#include <algorithm>
#include <map>
#include <set>

#include "driver/backend.h"
#include "runtime/cuda/matmul.h"
#include "support/format.h"

namespace frit {
namespace {

using graph::Op;

std::string in_units(std::int64_t bytes) {
  const auto amount = static_cast<double>(bytes);
  if (amount >= 1e6) return text("{:.1f} MB", amount / 1e6);
  return amount >= 1e3 ? text("{:.1f} kB", amount / 1e3) : text("{} B", bytes);
}

std::string indented(const std::string& lines, const std::string& margin) {
  std::string result;
  for (std::size_t start = 0; start < lines.size();) {
    const std::size_t end = std::min(lines.find('\n', start), lines.size());
    result += margin + lines.substr(start, end - start) + '\n';
    start = end + 1;
  }
  return result;
}

/// "add x2, exp", in the order of first appearance.
std::string tally(const std::vector<std::string>& ops) {
  std::map<std::string, int> counts;
  std::vector<std::string> distinct;
  for (const std::string& op : ops) {
    if (counts[op]++ == 0) distinct.push_back(op);
  }
  return join(distinct, ", ",
              [&](const std::string& op) { return counts[op] == 1 ? op : text("{} x{}", op, counts[op]); });
}

/// Counts each element of a buffer once, however often a section reads it.
void count_bytes(const graph::Body& body, const kernel::Section& section, KernelReport& report) {
  std::map<kernel::BufferId, std::int64_t> read;
  for (kernel::ExprId id = 0; id < section.size(); ++id) {
    const kernel::Expr& expr = section[id];
    if (expr.kind == kernel::ExprKind::Store) {
      // A scatter's guard may have an axis of its own, along which it lets one owner through.
      kernel::AxisSet axes = section.index(expr.index).axes;
      if (expr.args[2] != kernel::kNoExpr) axes |= section[expr.args[2]].axes;
      report.bytes_written += section.volume(axes) * size_of(expr.dtype);
    }
    if (expr.kind == kernel::ExprKind::Load) read[expr.buffer()] += section.volume(expr.axes);
  }
  for (const auto& [buffer, elements] : read) {
    report.bytes_read +=
        std::min<std::int64_t>(elements, num_elements(body[buffer].shape)) * size_of(body[buffer].dtype);
  }
}

std::vector<NodeReport> describe_nodes(const driver::LoweredProgram& program) {
  const fusion::Partition& partition = program.partition;
  const graph::Body& body = partition.body;
  std::vector<NodeReport> nodes;
  for (graph::NodeId id = 0; id < body.size(); ++id) {
    const graph::Node& node = body[id];
    const std::string name = node.op == Op::Constant ? to_string(node.scalar) : "";
    nodes.push_back(
        {id, std::string(graph::info(node.op).name), name, node.dtype, node.shape, node.operands});
  }
  for (const graph::Input& input : body.inputs()) nodes[input.node].name = input.name;
  for (std::int64_t i = 0; i < program.num_results; ++i) nodes[body.outputs()[i]].is_output = true;
  for (int number = 0; number < std::ssize(partition.kernels); ++number) {
    for (const graph::NodeId id : partition.kernels[number].nodes) nodes[id].kernels.push_back(number);
  }
  return nodes;
}

}  // namespace

Report driver::describe(const LoweredProgram& program) {
  const graph::Body& body = program.partition.body;
  Report report{.target = program.target.name,
                .kernels = {},
                .temporary_bytes = program.temporary_bytes,
                .nodes = describe_nodes(program),
                .notes = program.notes};
  std::map<kernel::BufferId, std::size_t> writers;
  for (std::size_t number = 0; number < program.kernels.size(); ++number) {
    const fusion::Kernel& kernel = program.partition.kernels[number];
    KernelReport& entry = report.kernels.emplace_back();
    for (const graph::NodeId id : kernel.nodes) {
      if (body[id].op != Op::Constant) entry.ops.emplace_back(graph::info(body[id].op).name);
    }
    for (const auto& [buffer, reason] : kernel.cuts) {
      const graph::Node& node = body[buffer];
      entry.cuts.push_back(text("b{} ({}, {} {}) comes from kernel {}: {}", buffer, graph::info(node.op).name,
                                name_of(node.dtype), to_string(node.shape), writers.at(buffer), reason));
    }
    entry.source = backend_for(program.device).source(program.kernels[number], program.target);
    if (kernel.library)
      entry.library = cuda::describe_call(kernel.library->converted([](Length x) { return x.sample(); }));
    std::vector<Schedule> schedules;
    for (std::size_t i = 0; i < kernel.sections.size(); ++i) {
      const kernel::Section& section = kernel.sections[i];
      const LoweredSection& own = program.kernels[number][i];
      schedule::Part part = own.part.section ? own.part : schedule::make_part(section, program.target);
      part.schedule = own.part.schedule;
      const bool is_alone = kernel.sections.size() == 1;
      entry.stages += (is_alone ? "" : text("section {}\n", i)) + to_string(*part.section);
      const std::string label = is_alone ? "" : text("section {}: ", i);
      for (const std::string& note : own.notes) entry.notes.push_back(label + note);
      for (const std::string& tile : own.tiles) entry.tiles.push_back(label + tile);
      schedules.emplace_back(std::move(part));
      count_bytes(body, section, entry);
      for (const kernel::ExprId store : section.stores()) writers[section[store].buffer()] = number;
    }
    entry.schedule = Schedule::join(schedules);
  }
  return report;
}

std::string to_string(const Report& report) {
  std::string out =
      text("{} kernel{} for {}, {} of temporaries\n", report.kernels.size(),
           report.kernels.size() == 1 ? "" : "s", report.target, in_units(report.temporary_bytes));
  for (const std::string& note : report.notes) out += note + '\n';
  for (std::size_t number = 0; number < report.kernels.size(); ++number) {
    const KernelReport& kernel = report.kernels[number];
    // A routine has no schedule, and its data decide how much it reads.
    const bool is_routine = kernel.schedule.sections().empty();
    out += is_routine ? text("\nkernel {}: a native loop\n", number)
                      : text("\nkernel {}: reads {}, writes {}\n", number, in_units(kernel.bytes_read),
                             in_units(kernel.bytes_written));
    out += text("  ops: {}\n", kernel.ops.empty() ? "a constant" : tally(kernel.ops));
    if (!kernel.library.empty()) out += text("  library: {}\n", kernel.library);
    for (const std::string& cut : kernel.cuts) out += text("  cut: {}\n", cut);
    for (const std::string& note : kernel.notes) out += text("  {}\n", note);
    for (const std::string& tile : kernel.tiles) out += text("  {}\n", tile);
    out += "  stages:\n" + indented(kernel.stages, "    ");
    if (!is_routine) out += "  schedule:\n" + indented(to_string(kernel.schedule), "    ");
  }
  return out;
}

}  // namespace frit
