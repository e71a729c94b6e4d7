// Defines frit/schedule.h. Each edit of a `Schedule` turns names such as "i1" into numbers, and changes a
// copy.

#include "frit/schedule.h"

#include <cstdlib>

#include "driver/cache_root.h"
#include "formats/files.h"
#include "formats/hint_file.h"
#include "formats/schedule_file.h"
#include "schedule/legality/legality.h"
#include "schedule/manual/edit.h"
#include "support/format.h"

namespace frit {
namespace {

using formats::in_quotes;
using formats::kMaxLength;
using formats::number_after;
using kernel::AxisId;
using kernel::ExprId;
using schedule::Part;

AxisId axis_named(const Part& part, std::string_view name) {
  const std::optional<std::int64_t> axis = number_after("i", name);
  const int count = part.section->num_axes();
  if (axis && *axis < count) return static_cast<AxisId>(*axis);
  throw ScheduleError(text("{} is no axis of the kernel, which has {}", in_quotes(name),
                           count == 0 ? "none" : text("i0 to i{}", count - 1)));
}

schedule::LoopName loop_named(const Part& part, std::string_view name) {
  const std::size_t slash = name.find('/');
  if (slash == std::string_view::npos) return {axis_named(part, name)};
  const std::int64_t step = number_after("/", name.substr(slash)).value_or(0);
  if (step == 0)
    throw ScheduleError(text("{} is no loop; the one over i1 that goes by 64 is 'i1/64'", in_quotes(name)));
  return {axis_named(part, name.substr(0, slash)), step};
}

ExprId value_named(const Part& part, std::string_view name) {
  const std::optional<std::int64_t> value = number_after("%", name);
  if (value && *value < part.section->size()) return static_cast<ExprId>(*value);
  throw ScheduleError(
      text("{} is no value of the kernel, which has %0 to %{}", in_quotes(name), part.section->size() - 1));
}

ExprId stage_named(const Part& part, std::string_view name) {
  return name.empty() ? kernel::kNoExpr : value_named(part, name);
}

template <typename Number>
Number within(Number number, std::int64_t most) {
  if (number < 1 || number > most)
    throw ScheduleError(text("expected a number from 1 to {}, not {}", most, number));
  return number;
}

/// A copy of the only part of `schedule`, after `change`.
Schedule edited(const Schedule& schedule, const char* name, const std::function<void(Part&)>& change) {
  try {
    if (schedule.parts().size() != 1)
      throw ScheduleError(
          text("the schedule has {} sections; edit one of its `sections`", schedule.parts().size()));
    Part part = *schedule.parts()[0];
    if (!part.section)
      throw ScheduleError(
          "a schedule from JSON does not know its kernel; pass it to `explain`, and edit the report's");
    change(part);
    schedule::settle(part);
    schedule::check_structure(*part.section, part.schedule, part.target);
    return Schedule(std::move(part));
  } catch (const ScheduleError& error) {
    throw ScheduleError(text("{}: {}", name, error.what()));
  }
}

}  // namespace

Schedule::Schedule(Part part) : parts_{std::make_shared<const Part>(std::move(part))} {}

Schedule Schedule::join(const std::vector<Schedule>& schedules) {
  Schedule all;
  for (const Schedule& one : schedules)
    all.parts_.insert(all.parts_.end(), one.parts_.begin(), one.parts_.end());
  return all;
}

std::vector<Schedule> Schedule::sections() const {
  std::vector<Schedule> each(parts_.size());
  for (std::size_t i = 0; i < parts_.size(); ++i) each[i].parts_ = {parts_[i]};
  return each;
}

Schedule Schedule::from_json(std::string_view json) {
  Schedule all;
  all.parts_ = formats::parse_schedule(json);
  return all;
}

Schedule Schedule::load(const std::string& path) {
  return formats::in_context(path, [&] { return from_json(formats::read_file(path)); });
}

std::string Schedule::to_json() const { return formats::dump_schedule(parts_); }

void Schedule::save(const std::string& path) const {
  formats::in_context(path, [&] { formats::write_file(path, to_json()); });
}

Schedule Schedule::split(std::string_view axis, std::int64_t length, std::string_view stage) const {
  return edited(*this, "split", [&](Part& part) {
    schedule::split(part, axis_named(part, axis), within(length, kMaxLength), stage_named(part, stage));
  });
}

Schedule Schedule::fuse(std::string_view first, std::string_view second) const {
  return edited(*this, "fuse", [&](Part& part) {
    if (first.starts_with('%'))
      return schedule::fuse_passes(part, value_named(part, first), value_named(part, second));
    schedule::fuse_loops(part, loop_named(part, first), loop_named(part, second));
  });
}

Schedule Schedule::reorder(const std::vector<std::string>& loops, std::string_view stage) const {
  return edited(*this, "reorder", [&](Part& part) {
    std::vector<schedule::LoopName> order;
    order.reserve(loops.size());
    for (const std::string& name : loops) order.push_back(loop_named(part, name));
    schedule::reorder(part, order, stage_named(part, stage));
  });
}

Schedule Schedule::parallel(std::string_view axis, std::int64_t length, std::string_view stage) const {
  return edited(*this, "parallel", [&](Part& part) {
    schedule::parallelise(part, axis_named(part, axis), within(length, kMaxLength), stage_named(part, stage));
  });
}

Schedule Schedule::serial(std::string_view axis, std::string_view stage) const {
  return edited(*this, "serial", [&](Part& part) {
    schedule::serialise(part, axis_named(part, axis), stage_named(part, stage));
  });
}

Schedule Schedule::threads(std::string_view axis, int count, std::string_view stage) const {
  return edited(*this, "threads", [&](Part& part) {
    schedule::deal_to_threads(part, axis_named(part, axis), within(count, schedule::kMaxTeamSize),
                              stage_named(part, stage));
  });
}

Schedule Schedule::vectorize(std::string_view axis, int lanes, std::string_view stage) const {
  return edited(*this, "vectorize", [&](Part& part) {
    schedule::vectorise(part, axis_named(part, axis), within(lanes, part.target.max_lanes),
                        stage_named(part, stage));
  });
}

Schedule Schedule::unroll(std::string_view axis, int count, std::string_view stage) const {
  return edited(*this, "unroll", [&](Part& part) {
    schedule::unroll(part, axis_named(part, axis), within(count, schedule::kMaxRegisters),
                     stage_named(part, stage));
  });
}

Schedule Schedule::keep(std::string_view value, bool whole) const {
  return edited(*this, "keep", [&](Part& part) { schedule::keep(part, value_named(part, value), whole); });
}

Schedule Schedule::recompute(std::string_view value) const {
  return edited(*this, "recompute", [&](Part& part) { schedule::recompute(part, value_named(part, value)); });
}

Schedule Schedule::separate(std::string_view stage) const {
  return edited(*this, "separate", [&](Part& part) { schedule::separate(part, value_named(part, stage)); });
}

std::string to_string(const Schedule& schedule) {
  std::string out;
  int number = 0;
  for (const std::shared_ptr<const Part>& part : schedule.parts()) {
    if (!part->section) return schedule.to_json();
    if (schedule.parts().size() > 1) out += text("section {}\n", number++);
    out += to_string(*part->section, part->schedule);
  }
  return out;
}

Hint Hint::from_json(std::string_view json) {
  Hint hint;
  hint.hint_ = std::make_shared<const schedule::Hint>(formats::parse_hint(json));
  return hint;
}

Hint Hint::load(const std::string& path) {
  return formats::in_context(path, [&] { return from_json(formats::read_file(path)); });
}

std::string default_tuning_file() {
  if (const char* const named = std::getenv("FRIT_TUNING_FILE"); named != nullptr && *named != '\0')
    return formats::file_name(named);
  if (const std::string root = cache_root(); !root.empty()) return root + "/tuning.json";
  throw ValueError("frit has no cache folder to keep tuned schedules in; set FRIT_TUNING_FILE");
}

}  // namespace frit
