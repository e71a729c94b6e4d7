#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "frit/program.h"
#include "fusion/fusion.h"
#include "lower/lower.h"
#include "runtime/executable.h"
#include "schedule/manual/part.h"

namespace frit::driver {

struct PlannedSection {
  /// An automatic one has only its loops, since nothing else is needed to compile it.
  schedule::Part part;
  loop::Lowered lowered;
  std::vector<runtime::Location> buffers{};  ///< In the order that the lowered functions number them.
  std::vector<std::string> notes{};
};

/// Everything about a program but its machine code.
struct Plan {
  Target target;
  fusion::Partition partition;
  std::vector<std::vector<PlannedSection>>
      kernels{};  ///< Parallel to the partition's kernels and their sections.
  std::int64_t temporary_bytes = 0;
  Device device{};
  std::vector<Update> updates{};
  std::vector<std::string> notes{};
  /// The sections for which the tuner has yet to search.
  std::vector<const kernel::Section*> untuned{};
};

/// Says which of the numbers in a section's outline have changed from one kernel to another.
using Changes = std::function<std::vector<bool>(const kernel::Outline&)>;

/// Without `changes`, every section is specialised to its numbers.
[[nodiscard]] Plan make_plan(const Graph& graph, const CompileOptions& options, const Changes& changes = {});

[[nodiscard]] PlannedSection plan_automatically(const kernel::Section& section, const Target& target,
                                                const Changes& changes);

/// Searches for schedules of the plan's untuned sections, and stores the outcomes in the tuning file.
void tune(const Plan& plan, const Tuning& tuning);

/// Says where each section's buffers are, and sets `temporary_bytes`.
void place_buffers(Plan& plan);

/// Compiles the plan's sections and lists their launches. `graph` is the one that the plan was made from.
[[nodiscard]] std::unique_ptr<runtime::Executable> link(const graph::Body& graph, const Plan& plan);

/// The part of `link` that differs between devices.
[[nodiscard]] std::unique_ptr<runtime::Executable> link_for_cpu(const Plan& plan);
[[nodiscard]] std::unique_ptr<runtime::Executable> link_for_cuda(const Plan& plan);

[[nodiscard]] Report describe(const Plan& plan);

/// Writes every stage into a new folder under FRIT_DUMP, if that is set.
void dump_if_asked(const Graph& graph, const Plan& plan);

}  // namespace frit::driver
