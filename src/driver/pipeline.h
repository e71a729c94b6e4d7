#pragma once

// The driver's phases, from a graph to a `Program`, and the data that they pass along.

#include <functional>
#include <memory>
#include <vector>

#include "frit/program.h"
#include "fusion/fusion.h"
#include "length/formula_writer.h"
#include "lower/lower.h"
#include "runtime/executable.h"
#include "schedule/manual/part.h"

namespace frit::ascend {
struct SectionCode;
}  // namespace frit::ascend

namespace frit::formats {
class TuningFile;
}  // namespace frit::formats

namespace frit::driver {

struct LoweredSection {
  /// The section's schedule. If it is automatic only `part.schedule` is set, which is all that linking needs.
  schedule::Part part;
  loop::Lowered lowered{};
  std::vector<runtime::Location> buffers{};  ///< In the order that the lowered functions number them.
  std::vector<std::string> notes{};
  /// Whether it does nothing if an index has failed, but copy the run's status to its last buffer.
  bool is_guarded = false;
  /// Where the target `computes_tiles`, this takes the place of `lowered.functions`.
  std::shared_ptr<const ascend::SectionCode> tile_code{};
  std::vector<std::string> tiles{};  ///< As `KernelReport::tiles`.
  /// If an earlier section has the same functions, its place among all of the program's.
  std::optional<std::size_t> twin{};

  /// Run after `place_buffers`.
  [[nodiscard]] bool stores_to(runtime::Location::Kind kind, const loop::Function& nest) const;
};

/// The sections that share a launch.
using LoweredKernel = std::vector<LoweredSection>;

/// Everything about a program but its machine code.
struct LoweredProgram {
  Target target;
  fusion::Partition partition;
  std::vector<LoweredKernel> kernels{};  ///< One for each of the partition's.
  std::int64_t num_results = 0;  ///< The partition's later outputs only check indices, and are temporaries.
  Length temporary_bytes = 0;
  std::optional<runtime::Location> own_status{};  ///< Set if any section `is_guarded`.
  Device device{};
  std::vector<Update> updates{};
  std::vector<std::string> notes{};
  /// The sections for which the tuner has yet to search.
  std::vector<const kernel::Section*> untuned{};
  /// The tuning file as it was read, if the options ask for tuning.
  std::shared_ptr<formats::TuningFile> tuning_file{};
  /// Gives the executable its numbers.
  std::shared_ptr<length::FormulaWriter> formula = std::make_shared<length::FormulaWriter>(nullptr);
};

/// Marks the numbers of a section's outline that differ from those of earlier sections of its form.
using Changes = std::function<std::vector<bool>(const kernel::Outline&)>;

/// Without `changes`, every section is specialised to its numbers.
[[nodiscard]] LoweredProgram lower_program(const Graph& graph, const CompileOptions& options,
                                           const Changes& changes = {});

/// Searches for schedules of the program's untuned sections, and stores the outcomes in the tuning file.
/// Returns whether a section may now have another schedule.
[[nodiscard]] bool tune(const LoweredProgram& lowered, const Tuning& tuning);

/// Assigns each section's buffers their locations, by the memory plan, and sets `temporary_bytes`.
void place_buffers(LoweredProgram& program);

/// Turns the kernels into machine code. `graph` is the one that was lowered.
[[nodiscard]] std::shared_ptr<const runtime::Executable> link(const graph::Body& graph,
                                                              const LoweredProgram& program);

/// All of the above. If lengths in the graph vary, the executable's formula checks what the compiler has
/// assumed of them.
[[nodiscard]] std::shared_ptr<const runtime::Executable> build(const Graph& graph,
                                                               const CompileOptions& options);

[[nodiscard]] Report describe(const LoweredProgram& program);

/// Writes the result of every phase into a new folder under FRIT_DUMP, if that is set.
void dump_if_asked(const Graph& graph, const LoweredProgram& program);

}  // namespace frit::driver
