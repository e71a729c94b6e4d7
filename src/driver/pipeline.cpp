// The whole compiler, in order.

#include "driver/pipeline.h"

#include "cpu/backend.h"
#include "cuda/target.h"
#include "driver/scheduling.h"
#include "frit/error.h"
#include "frit/runtime.h"
#include "driver/history.h"
#include "runtime/threads.h"
#include "support/format.h"
#include "support/interrupt.h"
#include "transform/passes.h"

namespace frit {
namespace {

Target target_for(const CompileOptions& options) {
  if (!options.device.is_cuda()) {
    Target target = cpu::find_target(options.target);
    target.threads = get_num_threads();
    return target;
  }
  if (options.target.empty()) return cuda::gpu_target();
  throw ValueError(text("compile: the target '{}' is for a CPU, and the device is {}; leave the target empty",
                        options.target, to_string(options.device)));
}

}  // namespace

driver::Plan driver::make_plan(const Graph& graph, const CompileOptions& options, const Changes& changes) {
  const Target target = target_for(options);
  graph::check_updates(graph.body(), options.updates);
  const runtime::DefaultFloatMode float_mode;  // Constants fold as kernels would compute them.
  // Composed ops go first, so that they are simplified and fused exactly as if they had been written out.
  Graph primitive = transform::simplify(transform::block_scans(transform::expand(graph)));
  if (options.fast_math) primitive = transform::simplify(transform::relax(primitive));
  if (!target.is_gpu()) primitive = transform::order_bits(primitive);
  graph::verify(primitive.body());
  check_interrupt();

  Plan plan{target, fusion::partition(primitive.body(), options.fusion, target, options.updates,
                                      options.packs_large)};
  plan.updates = options.updates;
  plan.device = options.device;
  Scheduling scheduling(graph.body(), options, plan);
  for (const fusion::Kernel& kernel : plan.partition.kernels) {
    const std::size_t number = plan.kernels.size();
    plan.kernels.emplace_back();
    for (const kernel::Section& section : kernel.sections) {
      check_interrupt();
      std::vector<std::string> notes;
      PlannedSection planned;
      if (std::optional<schedule::Part> chosen = scheduling.choose(number, section, notes)) {
        planned.part = std::move(*chosen);
        planned.lowered = loop::lower(*planned.part.section, planned.part.schedule, target);
      } else {
        planned = plan_automatically(section, target, changes);
      }
      planned.notes = std::move(notes);
      plan.kernels[number].push_back(std::move(planned));
    }
  }
  // Last, because lowering decides how much workspace each launch needs.
  place_buffers(plan);
  dump_if_asked(graph, plan);
  return plan;
}

Program compile(const Graph& graph, const CompileOptions& options) {
  const driver::Plan plan = driver::make_plan(graph, options, runtime::changed_numbers);
  if (!plan.untuned.empty()) {
    driver::tune(plan, options.tuning);
    CompileOptions searched = options;
    searched.tuning.again = false;
    return Program(driver::link(graph.body(), driver::make_plan(graph, searched)));
  }
  return Program(driver::link(graph.body(), plan));
}

Report explain(const Graph& graph, const CompileOptions& options) {
  return driver::describe(driver::make_plan(graph, options));
}

}  // namespace frit
