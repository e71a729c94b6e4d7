#include "driver/scheduling.h"

#include <set>

#include "formats/tuning_file.h"
#include "schedule/hint/hint.h"
#include "schedule/poly/scheduler.h"
#include "support/format.h"

namespace frit::driver {
namespace {

using kernel::Section;
using schedule::Part;

std::string form_of(const Part& part) { return part.kernel + ' ' + part.device; }

}  // namespace

Scheduling::Scheduling(const graph::Body& graph, const CompileOptions& options, LoweredProgram& program)
    : graph_(graph), options_(options), program_(program) {
  if (options.scheduler == Scheduler::Tune) {
    const std::string& file = options.tuning.file;
    program.tuning_file = std::make_shared<formats::TuningFile>(file.empty() ? default_tuning_file() : file);
  }
  if (const schedule::Hint* hint = options.hint.get()) {
    program.notes = hint->notes;
    if (program.partition.kernels.empty())
      program.notes.emplace_back("hint: not applied: there is no kernel");
  }
  const std::vector<std::shared_ptr<const Part>>& parts = options.schedule.parts();
  if (parts.empty()) return;

  std::set<std::string> forms;
  std::set<Fit> fits;
  for (const fusion::Kernel& kernel : program.partition.kernels) {
    for (const Section& section : kernel.sections) {
      const Part own = schedule::make_part(section, program.target);
      forms.insert(form_of(own));
      fits.emplace(form_of(own), own.extents);
    }
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Fit fit{form_of(*parts[i]), parts[i]->extents};
    if (fits.contains(fit)) {
      exact_[fit] = parts[i].get();
    } else if (forms.contains(fit.first)) {
      similar_[fit.first] = parts[i].get();
    } else {
      program.notes.push_back(text("manual: section {} of the schedule is for no kernel here", i));
    }
  }
  if (options.schedule_must_fit && exact_.empty() && similar_.empty()) {
    const bool is_elsewhere = parts[0]->device != program.target.device;
    throw ScheduleError(text("the schedule is for none of the kernels of this call: {}",
                             is_elsewhere
                                 ? text("it is for the device '{}'", parts[0]->device)
                                 : "it fits only the same ops, dtypes, layouts and fusion; take it from "
                                   "`explain` with these arguments"));
  }
}

/// The last of the user's parts with this section's extents, or else the last whose extents no section has.
const Part* Scheduling::manual_for(const Section& section) const {
  if (options_.schedule.parts().empty()) return nullptr;
  const Part own = schedule::make_part(section, program_.target);
  if (const auto same = exact_.find({form_of(own), own.extents}); same != exact_.end()) return same->second;
  const auto similar = similar_.find(form_of(own));
  return similar == similar_.end() ? nullptr : similar->second;
}

std::optional<Part> Scheduling::stored_winner(const Section& section, std::vector<std::string>& notes) {
  const std::optional<formats::Tuned> tuned = program_.tuning_file->find(section, program_.target);
  if (!tuned || tuned->is_untried() || options_.tuning.again) program_.untuned.push_back(&section);
  if (!tuned) {
    notes.emplace_back("tune: not searched yet; the first call does that");
    return std::nullopt;
  }
  if (tuned->is_untried()) {
    notes.push_back(
        text("tune: no candidates were tried in its {:.3g} s of the budget; a larger one searches again",
             tuned->budget));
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

  std::optional<fusion::LibraryMatmul>& library = program_.partition.kernels[kernel].library;
  if (part) {
    if (library) notes.emplace_back("the kernel runs in place of the library's matmul");
    library.reset();
  } else if (options_.scheduler == Scheduler::Polyhedral) {
    part = schedule::make_part(section, target);
    part->schedule = schedule::polyhedral_schedule(section, target, notes);
  } else if (program_.tuning_file && library) {
    notes.emplace_back("tune: not searched, since a library runs this kernel");
  } else if (program_.tuning_file) {
    part = stored_winner(section, notes);
  }
  return part;
}

}  // namespace frit::driver
