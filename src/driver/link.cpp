#include <unordered_map>

#include "driver/pipeline.h"
#include "driver/memory_plan.h"

namespace frit::driver {

using runtime::Location;

void place_buffers(Plan& plan) {
  const graph::Body& body = plan.partition.body;
  std::unordered_map<kernel::BufferId, Location> locations;
  for (std::int64_t i = 0; i < std::ssize(body.inputs()); ++i)
    locations[body.inputs()[i].node] = {Location::Kind::Input, i};
  for (std::int64_t i = 0; i < std::ssize(body.outputs()); ++i)
    locations[body.outputs()[i]] = {Location::Kind::Output, i};

  // A temporary's location holds its number until the plan gives its offset.
  std::vector<runtime::Lifetime> temporaries;
  for (int launch = 0; launch < std::ssize(plan.kernels); ++launch) {
    const auto new_temporary = [&](std::int64_t bytes) {
      temporaries.push_back({bytes, launch, launch});
      return Location{Location::Kind::Temporary, std::ssize(temporaries) - 1};
    };
    for (PlannedSection& section : plan.kernels[launch]) {
      section.buffers.resize(loop::kFirstBuffer);
      section.buffers[loop::kWorkspace] = new_temporary(section.lowered.workspace_bytes);
      section.buffers[loop::kStatus] = {Location::Kind::Status};
      for (const kernel::BufferId buffer : section.lowered.buffers) {
        if (!locations.contains(buffer)) {
          locations[buffer] = new_temporary(num_elements(body[buffer].shape) * size_of(body[buffer].dtype));
        }
        const Location location = section.buffers.emplace_back(locations[buffer]);
        if (location.kind == Location::Kind::Temporary) temporaries[location.at].last = launch;
      }
      for (const std::int64_t number : section.lowered.parameters)
        section.buffers.push_back({Location::Kind::Number, number});
    }
  }

  const runtime::MemoryPlan memory = runtime::plan_memory(temporaries);
  plan.temporary_bytes = memory.bytes;
  for (std::vector<PlannedSection>& kernel : plan.kernels) {
    for (PlannedSection& section : kernel) {
      for (Location& location : section.buffers) {
        if (location.kind == Location::Kind::Temporary) location.at = memory.offsets[location.at];
      }
    }
  }
}

std::unique_ptr<runtime::Executable> link(const graph::Body& graph, const Plan& plan) {
  std::unique_ptr<runtime::Executable> executable =
      (plan.device.is_cuda() ? link_for_cuda : link_for_cpu)(plan);
  executable->device = plan.device;
  executable->parameters = graph::parameters(graph);
  for (const graph::NodeId output : graph.outputs())
    executable->results.push_back({graph[output].dtype, graph[output].shape});
  for (const Update& update : plan.updates) executable->results[update.result].update = update;
  executable->overlaps = graph::OverlapCheck(executable->parameters, plan.updates);
  executable->num_launches = plan.kernels.size();
  executable->temporary_bytes = plan.temporary_bytes;
  for (const std::vector<PlannedSection>& kernel : plan.kernels) {
    for (const PlannedSection& section : kernel) {
      for (const loop::Grid& grid : section.lowered.grids) executable->cycles += grid.cycles;
    }
  }
  return executable;
}

}  // namespace frit::driver
