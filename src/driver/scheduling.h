#pragma once

// Gives each section of a program its schedule: the user's, a hinted one, or that of the chosen scheduler.

#include <optional>
#include <set>

#include "driver/pipeline.h"
#include "formats/tuning_file.h"

namespace frit::driver {

/// The file that `tuning` names, or else the default one.
[[nodiscard]] formats::TuningFile open_tuning_file(const Tuning& tuning);

class Scheduling {
 public:
  /// Throws `ScheduleError` if the options have a schedule, and none of it is for this program.
  Scheduling(const graph::Body& graph, const CompileOptions& options, LoweredProgram& program);

  /// Nothing means the automatic schedule. What is returned has been checked. Adds to the kernel's notes.
  [[nodiscard]] std::optional<schedule::Part> choose(std::size_t kernel, const kernel::Section& section,
                                                     std::vector<std::string>& notes);

 private:
  [[nodiscard]] const schedule::Part* manual_for(const kernel::Section& section) const;
  [[nodiscard]] std::optional<schedule::Part> stored_winner(const kernel::Section& section,
                                                            std::vector<std::string>& notes);

  const graph::Body& graph_;
  const CompileOptions& options_;
  LoweredProgram& program_;
  /// The parts of the user's schedule that match some section's extents exactly. They serve no other extents.
  std::set<const schedule::Part*> exact_;
  std::optional<formats::TuningFile> tuning_;
};

}  // namespace frit::driver
