#include <algorithm>
#include <unordered_map>
#include <utility>

#include "driver/backend.h"
#include "driver/memory_plan.h"
#include "graph/arguments.h"
#include "support/machine.h"

namespace frit::driver {

using runtime::Location;

bool LoweredSection::stores_to(Location::Kind kind, const loop::Function& nest) const {
  return std::ranges::any_of(nest.insts, [&](const loop::Inst& inst) {
    const bool writes = inst.opcode == loop::Opcode::Store || inst.opcode == loop::Opcode::Atomic;
    return writes && inst.imm != loop::kScratch && buffers[inst.imm].kind == kind;
  });
}

namespace {

/// Where launches are queued, the host cannot stop between a failed index check and the updates, which fusion
/// puts after every check. So such a program checks into a status of its own, which its updates consult.
void guard_updates(LoweredProgram& program) {
  const auto storing_to = [&](Location::Kind kind) {
    std::vector<LoweredSection*> found;
    for (LoweredKernel& kernel : program.kernels) {
      for (LoweredSection& section : kernel) {
        const auto stores = [&](const loop::Function& nest) { return section.stores_to(kind, nest); };
        if (std::ranges::any_of(section.lowered.functions, stores)) found.push_back(&section);
      }
    }
    return found;
  };
  const std::vector<LoweredSection*> checkers = storing_to(Location::Kind::Status);
  const std::vector<LoweredSection*> writers = storing_to(Location::Kind::Input);
  if (checkers.empty() || writers.empty()) return;
  const Location own{Location::Kind::Temporary, program.formula->number(program.temporary_bytes)};
  program.temporary_bytes += kLineBytes;
  program.own_status = own;
  for (LoweredSection* section : checkers) section->buffers[loop::kStatus] = own;
  for (LoweredSection* section : writers) {
    section->buffers.push_back(std::exchange(section->buffers[loop::kStatus], own));
    section->is_guarded = true;
  }
}

runtime::OverlapCheck check_of_overlaps(const graph::Body& graph, const LoweredProgram& program) {
  std::vector<bool> is_updated(graph.inputs().size());
  for (const Update& update : program.updates) is_updated[update.argument] = true;
  std::vector<runtime::OverlapCheck::ByteRange> ranges;
  for (std::size_t position = 0; position < is_updated.size() && !program.updates.empty(); ++position) {
    const graph::NodeId id = graph.inputs()[position].node;
    if (num_elements(graph[id].shape) == 0) continue;
    const auto [lowest, highest] = graph::reach_of(graph, id);
    const int size = size_of(graph[id].dtype);
    ranges.push_back({position, program.formula->number(lowest * size),
                      program.formula->number((highest + 1) * size), is_updated[position]});
  }
  return runtime::OverlapCheck(std::move(ranges));
}

}  // namespace

void place_buffers(LoweredProgram& program) {
  const graph::Body& body = program.partition.body;
  std::unordered_map<kernel::BufferId, Location> locations;
  for (std::int64_t i = 0; i < std::ssize(body.inputs()); ++i)
    locations[body.inputs()[i].node] = {Location::Kind::Input, i};
  for (std::int64_t i = 0; i < program.num_results; ++i)
    locations[body.outputs()[i]] = {Location::Kind::Output, i};
  for (const auto& [buffer, argument] : program.partition.aliases) locations[buffer] = locations.at(argument);

  // A temporary's location holds its number until the memory plan gives its offset.
  std::vector<Lifetime> temporaries;
  for (int launch = 0; launch < std::ssize(program.kernels); ++launch) {
    const auto new_temporary = [&](Length bytes) {
      temporaries.push_back({bytes, launch, launch});
      return Location{Location::Kind::Temporary, std::ssize(temporaries) - 1};
    };
    for (LoweredSection& section : program.kernels[launch]) {
      section.buffers.resize(loop::kFirstBuffer);
      section.buffers[loop::kWorkspace] = new_temporary(section.lowered.workspace_bytes);
      section.buffers[loop::kStatus] = {Location::Kind::Status};
      for (const kernel::BufferId buffer : section.lowered.buffers) {
        if (!locations.contains(buffer)) {
          locations[buffer] = new_temporary(num_elements(body[buffer].shape) * size_of(body[buffer].dtype));
        }
        const Location location = section.buffers.emplace_back(locations[buffer]);
        if (location.kind == Location::Kind::Temporary) temporaries[location.at.value].last = launch;
      }
      for (const Length number : section.lowered.parameters)
        section.buffers.push_back({Location::Kind::Number, program.formula->number(number)});
    }
  }

  const MemoryPlan memory = plan_memory(temporaries);
  program.temporary_bytes = memory.bytes;
  for (LoweredKernel& kernel : program.kernels) {
    for (LoweredSection& section : kernel) {
      for (Location& location : section.buffers) {
        if (location.kind == Location::Kind::Temporary)
          location.at = program.formula->number(memory.offsets[location.at.value]);
      }
    }
  }
  if (program.target.launches_each_task && !program.updates.empty()) guard_updates(program);
}

std::shared_ptr<const runtime::Executable> link(const graph::Body& graph, const LoweredProgram& program) {
  length::FormulaWriter& formula = *program.formula;
  auto executable = std::make_shared<runtime::Executable>();
  executable->work = backend_for(program.device).link(program);
  executable->device = program.device;
  executable->parameters = graph::parameters(graph);
  for (const graph::NodeId output : graph.outputs())
    executable->results.push_back({graph[output].dtype, formula.numbers(graph[output].shape)});
  for (const Update& update : program.updates) {
    runtime::Result& result = executable->results[update.result];
    result.argument = update.argument;
    result.offset = formula.number(graph::offset_of(update, graph.inputs()[update.argument].strides));
  }
  executable->overlaps = check_of_overlaps(graph, program);
  executable->num_launches = program.kernels.size();
  executable->temporary_bytes = formula.number(program.temporary_bytes);
  Length cycles = 0;
  for (const LoweredKernel& kernel : program.kernels) {
    for (const LoweredSection& section : kernel) {
      for (const loop::Grid& grid : section.lowered.grids) cycles += grid.cycles;
    }
  }
  executable->cycles = formula.number(cycles);
  formula.finish();
  executable->formula = formula.formula();
  return executable;
}

}  // namespace frit::driver
