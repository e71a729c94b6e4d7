// The whole compiler, in order.

#include "driver/pipeline.h"

#include <map>

#include "driver/backend.h"
#include "driver/history.h"
#include "driver/scheduling.h"
#include "graph/arguments.h"
#include "kernel/contraction.h"
#include "kernel/twins.h"
#include "runtime/threads.h"
#include "schedule/auto/auto_schedule.h"
#include "support/interrupt.h"
#include "support/stack.h"
#include "transform/recompute.h"
#include "transform/transforms.h"

namespace frit {
namespace {

/// The numbers of a section that its code should take at launch.
kernel::Varying varying_numbers(const kernel::Section& section, const Target& target,
                                const CompileOptions& options, const driver::Changes& changes) {
  if (target.computes_tiles) return {};
  const bool is_fixed = options.has_fixed_shapes || !kernel::axes_that_vary(section).empty();
  if (!changes || (is_fixed && !kernel::contractions(section).empty()))
    return kernel::choose_varying(section, {});
  kernel::Outline outline = kernel::outline(section);
  outline.form += target.name;
  return kernel::choose_varying(section, changes(outline));
}

}  // namespace

driver::LoweredProgram driver::lower_program(const Graph& graph, const CompileOptions& options,
                                             const Changes& changes) {
  const Backend& backend = backend_for(options.device);
  const Target target = backend.find_target(options);
  graph::check_updates(graph.body(), options.updates);
  const runtime::DefaultFloatMode float_mode;  // Constants fold as kernels would compute them.
  // A tile's buffer has a size that is part of the code, so such a target takes no length at launch.
  // Composed ops go first, so that they are simplified and fused exactly as if they had been written out.
  Graph primitive = transform::simplify(
      transform::block_scans(transform::expand(target.computes_tiles ? graph::fixed(graph) : graph)));
  if (options.fast_math) primitive = transform::simplify(transform::relax(primitive));
  if (!target.atoms.empty()) primitive = transform::simplify(transform::narrow_products(primitive));
  if (target.has_costly_fma) primitive = transform::split_multiply_adds(primitive);
  if (backend.check_support != nullptr) backend.check_support(primitive.body());
  // A matrix unit passes every product through memory, so each copy would be stored.
  if (options.fusion == Fusion::Full && !target.has_matrix_unit)
    primitive = transform::recompute_products(primitive, transform::scores_for(target));
  if (target.has_vector_arithmetic) primitive = transform::order_bits(primitive);
  if (target.has_quad_dot) primitive = transform::multiply_bytes(primitive);
  primitive = fusion::may_scatter_in_place(primitive.body(), options.updates)
                  ? transform::check_first(primitive)
                  : transform::place_checks(primitive);
  graph::verify(primitive.body());
  check_interrupt();

  LoweredProgram program{target, fusion::partition(primitive.body(), options.fusion, target, options.updates,
                                                   options.packs_large)};
  program.num_results = std::ssize(graph.body().outputs());
  program.formula = std::make_shared<length::FormulaWriter>(graph.body().symbols());
  program.updates = options.updates;
  program.device = options.device;
  Scheduling scheduling(graph.body(), options, program);
  std::vector<const LoweredSection*> done;
  std::map<std::vector<std::int64_t>, std::size_t> firsts;  // Places in `done`.
  for (const fusion::Kernel& kernel : program.partition.kernels) {
    const std::size_t number = program.kernels.size();
    program.kernels.emplace_back().reserve(kernel.sections.size());
    for (const kernel::Section& section : kernel.sections) {
      check_interrupt();
      std::vector<std::string> notes;
      LoweredSection result;
      if (std::optional<schedule::Part> chosen = scheduling.choose(number, section, notes)) {
        result.part = std::move(*chosen);
        backend.lower(*result.part.section, target, {}, result);
      } else if (const auto [first, is_new] = firsts.try_emplace(kernel::fingerprint(section), done.size());
                 !is_new && !target.computes_tiles) {
        result = *done[first->second];
        result.twin = first->second;
        result.lowered.buffers = kernel::buffers_of(section);
      } else {
        const kernel::Varying varying = varying_numbers(section, target, options, changes);
        result.part.schedule = schedule::auto_schedule(section, target, varying.extents);
        backend.lower(section, target, varying, result);
      }
      result.notes = std::move(notes);
      done.push_back(&program.kernels[number].emplace_back(std::move(result)));
    }
  }
  // A call tries one executable after another, and most that do not serve it fail on a lone symbol.
  if (graph.body().symbols()) program.formula->read_symbols();
  // Last, because lowering decides how much workspace each launch needs.
  place_buffers(program);
  // Printing a length pins it, so `build` dumps such a program once its guards are written.
  if (!graph.body().symbols()) dump_if_asked(graph, program);
  return program;
}

std::shared_ptr<const runtime::Executable> driver::build(const Graph& graph, const CompileOptions& options) {
  return on_deep_stack([&] {
    LoweredProgram program = lower_program(graph, options, changed_numbers);
    if (!program.untuned.empty() && tune(program, options.tuning))
      program = lower_program(graph, options, changed_numbers);
    auto executable = link(graph.body(), program);
    if (graph.body().symbols()) dump_if_asked(graph, program);
    return executable;
  });
}

Program compile(const Graph& graph, const CompileOptions& options) {
  return Program(driver::build(graph::fixed(graph), options));
}

Report explain(const Graph& graph, const CompileOptions& options) {
  return on_deep_stack([&] { return driver::describe(driver::lower_program(graph::fixed(graph), options)); });
}

}  // namespace frit
