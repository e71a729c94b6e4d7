#pragma once

// A `Part` is one section's share of a `frit::Schedule`: its loops, and enough to recognise the section in
// another program. Users hold parts, and files store them.

#include <memory>
#include <string>
#include <vector>

#include "schedule/schedule.h"
#include "target/target.h"

namespace frit::schedule {

/// Merges two of a section's axes, or splits one, before loops are chosen. Expressions keep their numbers.
struct Regrouping {
  AxisId axis;
  /// To merge: the axis that becomes the faster part of `axis`. Later axes are renumbered down by one.
  AxisId inner = kNoAxis;
  /// To split: the length of the faster part of `axis`, which becomes a new last axis.
  std::int64_t length = 0;
};

struct Part {
  /// It applies to sections with this `kernel_id` and device, and by preference with these extents.
  std::string kernel;
  std::string device{};
  std::vector<std::int64_t> extents{};

  std::vector<Regrouping> regroupings{};
  Schedule schedule{};

  /// The section after the regroupings. Null in a part that was read from a file.
  std::shared_ptr<const Section> section{};
  Target target{};
  /// If `section` is null, the text of it that the file holds.
  std::vector<std::string> stages{};
};

/// A digest of the section's expressions, without its extents, strides and constants. Files hold it.
[[nodiscard]] std::string kernel_id(const Section& section);
/// A digest of what `kernel_id` leaves out.
[[nodiscard]] std::string numbers_id(const Section& section);

/// A part for the section, as yet without loops.
[[nodiscard]] Part make_part(const Section& section, const Target& target);
[[nodiscard]] Part automatic_part(const Section& section, const Target& target);
/// Attaches `stored` to this section. Throws `ScheduleError` unless it is legal there.
[[nodiscard]] Part bind(const Part& stored, const Section& section, const Target& target);
/// Throws `ScheduleError` if the axes cannot be changed so.
void regroup(Part& part, const Regrouping& change);

}  // namespace frit::schedule
