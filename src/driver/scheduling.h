#pragma once

// Gives each section of a program its schedule: the user's, a hinted one, or that of the chosen scheduler.

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "driver/pipeline.h"

namespace frit::driver {

class Scheduling {
 public:
  /// Throws `ScheduleError` if the options have a schedule, and none of it is for this program.
  Scheduling(const graph::Body& graph, const CompileOptions& options, LoweredProgram& program);

  /// Nothing means the automatic schedule. What is returned has been checked. Adds to the kernel's notes.
  [[nodiscard]] std::optional<schedule::Part> choose(std::size_t kernel, const kernel::Section& section,
                                                     std::vector<std::string>& notes);

 private:
  /// A form, which is the id of a kernel with its device, and extents.
  using Fit = std::pair<std::string, std::vector<std::int64_t>>;

  [[nodiscard]] const schedule::Part* manual_for(const kernel::Section& section) const;
  [[nodiscard]] std::optional<schedule::Part> stored_winner(const kernel::Section& section,
                                                            std::vector<std::string>& notes);

  const graph::Body& graph_;
  const CompileOptions& options_;
  LoweredProgram& program_;
  /// The parts of the user's schedule that match some section's extents exactly. They serve no other extents.
  std::map<Fit, const schedule::Part*> exact_;
  /// The other parts, by form.
  std::map<std::string, const schedule::Part*> similar_;
};

}  // namespace frit::driver
