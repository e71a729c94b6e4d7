#pragma once

// A schedule apart from the program that it was made for, as users hold it and files store it.

#include <memory>
#include <string>
#include <vector>

#include "schedule/schedule.h"
#include "target/target.h"

namespace frit::schedule {

/// A change of a section's axes that comes before its loops. Expressions keep their numbers.
struct Regrouping {
  AxisId axis;
  /// `axis` absorbs this one, as its faster part, and later axes move down by one...
  AxisId inner = kNoAxis;
  /// ...or else its faster part, of this length, becomes a new last axis.
  std::int64_t length = 0;
};

/// Throws `ScheduleError` if the axes cannot be changed so.
[[nodiscard]] Section regroup(const Section& section, const Regrouping& change);

struct Part {
  /// These three say which sections it is for.
  std::string kernel;
  std::string device{};
  std::vector<std::int64_t> extents{};

  std::vector<Regrouping> regroupings{};
  Schedule schedule{};

  /// After the regroupings. Null in one that was read from a file.
  std::shared_ptr<const Section> section{};
  Target target{};
  /// In its place, the lines in which the file shows it.
  std::vector<std::string> stages{};
};

/// A digest of the section's expressions, without its extents, strides and constants. Files hold it.
[[nodiscard]] std::string kernel_id(const Section& section);
/// A digest of what `kernel_id` leaves out.
[[nodiscard]] std::string numbers_id(const Section& section);

/// A part for the section, as yet without loops.
[[nodiscard]] Part make_part(const Section& section, const Target& target);
[[nodiscard]] Part automatic_part(const Section& section, const Target& target);
/// `stored` as a part for this section. Throws `ScheduleError` unless it is legal there.
[[nodiscard]] Part bind(const Part& stored, const Section& section, const Target& target);
void regroup(Part& part, const Regrouping& change);

}  // namespace frit::schedule
