#include "driver/scheduling.h"

#include "schedule/hint/hint.h"
#include "schedule/poly/scheduler.h"
#include "support/format.h"

namespace frit::driver {
namespace {

using kernel::Section;
using schedule::Part;

bool is_for(const Part& stored, const Part& section) {
  return stored.kernel == section.kernel && stored.device == section.device;
}

}  // namespace

formats::TuningFile open_tuning_file(const Tuning& tuning) {
  return formats::TuningFile(tuning.file.empty() ? default_tuning_file() : tuning.file);
}

Scheduling::Scheduling(const graph::Body& graph, const CompileOptions& options, LoweredProgram& program)
    : graph_(graph), options_(options), program_(program) {
  if (options.scheduler == Scheduler::Tune) tuning_ = open_tuning_file(options.tuning);
  if (const schedule::Hint* hint = options.hint.get()) {
    program.notes = hint->notes;
    if (program.partition.kernels.empty())
      program.notes.emplace_back("hint: not applied: there is no kernel");
  }
  const std::vector<std::shared_ptr<const Part>>& parts = options.schedule.parts();
  if (parts.empty()) return;

  std::set<const Part*> used;
  for (const fusion::Kernel& kernel : program.partition.kernels) {
    for (const Section& section : kernel.sections) {
      const Part own = schedule::make_part(section, program.target);
      for (const std::shared_ptr<const Part>& part : parts) {
        if (is_for(*part, own)) used.insert(part.get());
        if (is_for(*part, own) && part->extents == own.extents) exact_.insert(part.get());
      }
    }
  }
  if (used.empty()) {
    const bool is_elsewhere = parts[0]->device != program.target.device;
    throw ScheduleError(text("the schedule is for none of the kernels of this call: {}",
                             is_elsewhere
                                 ? text("it is for a {}", parts[0]->device == "cpu" ? "CPU" : "GPU")
                                 : "it fits only the same ops, dtypes, layouts and fusion; take it from "
                                   "`explain` with these arguments"));
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (!used.contains(parts[i].get()))
      program.notes.push_back(text("manual: section {} of the schedule is for no kernel here", i));
  }
}

/// The last of the user's parts with this section's extents, or else the last whose extents no section has.
const Part* Scheduling::manual_for(const Section& section) const {
  if (options_.schedule.parts().empty()) return nullptr;
  const Part own = schedule::make_part(section, program_.target);
  const Part* same = nullptr;
  const Part* similar = nullptr;
  for (const std::shared_ptr<const Part>& part : options_.schedule.parts()) {
    if (is_for(*part, own) && part->extents == own.extents) same = part.get();
    if (is_for(*part, own) && !exact_.contains(part.get())) similar = part.get();
  }
  return same != nullptr ? same : similar;
}

std::optional<Part> Scheduling::stored_winner(const Section& section, std::vector<std::string>& notes) {
  const std::optional<formats::Tuned> tuned = tuning_->find(section, program_.target);
  if (!tuned || options_.tuning.again) program_.untuned.push_back(&section);
  if (!tuned) {
    notes.emplace_back("tune: not searched yet; the first call does that");
    return std::nullopt;
  }
  if (!tuned->winner) {
    notes.push_back(text("tune: none of {} candidates beat the automatic schedule's {:.4g} ms",
                         tuned->candidates, 1e3 * tuned->automatic_seconds));
    return std::nullopt;
  }
  try {
    Part part = schedule::bind(*tuned->winner, section, program_.target);
    notes.push_back(
        text("tune: the best of {} candidates took {:.4g} ms, and the automatic schedule {:.4g} ms",
             tuned->candidates, 1e3 * tuned->seconds, 1e3 * tuned->automatic_seconds));
    return part;
  } catch (const ScheduleError& error) {
    notes.push_back(text("tune: the stored schedule is not used: {}", error.what()));
    program_.untuned.push_back(&section);
    return std::nullopt;
  }
}

std::optional<Part> Scheduling::choose(std::size_t kernel, const Section& section,
                                       std::vector<std::string>& notes) {
  const Target& target = program_.target;
  const schedule::Hint* const hint = options_.hint.get();
  std::optional<Part> part;
  if (const Part* manual = manual_for(section)) {
    try {
      part = schedule::bind(*manual, section, target);
    } catch (const ScheduleError& error) {
      throw ScheduleError(text("the schedule for kernel {} is refused: {}", kernel, error.what()));
    }
    notes.emplace_back("manual: the given schedule applies");
    if (hint != nullptr) notes.emplace_back("hint: not applied: the given schedule comes first");
  } else if (hint != nullptr) {
    std::vector<Shape> shapes;
    for (const kernel::ExprId store : section.stores())
      shapes.push_back(program_.partition.body[section[store].buffer()].shape);
    for (const graph::NodeId output : graph_.outputs()) shapes.push_back(graph_[output].shape);
    part = schedule::follow_hint(*hint, section, shapes, target, notes);
  }

  std::optional<runtime::LibraryMatmul>& library = program_.partition.kernels[kernel].library;
  if (part) {
    if (library) notes.emplace_back("the kernel runs in place of the library's matmul");
    library.reset();
  } else if (options_.scheduler == Scheduler::Polyhedral) {
    part = schedule::make_part(section, target);
    part->schedule = schedule::polyhedral_schedule(section, target, notes);
  } else if (tuning_ && library) {
    notes.emplace_back("tune: not searched, since a library runs this kernel");
  } else if (tuning_) {
    part = stored_winner(section, notes);
  }
  return part;
}

}  // namespace frit::driver
