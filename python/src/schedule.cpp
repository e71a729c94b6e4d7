// Schedules and their edits, and hints.

#include <nanobind/stl/string_view.h>

#include "casters.h"
#include "frit/schedule.h"
#include "schedule/legality/legality.h"
#include "schedule/manual/part.h"

namespace frit::python {
namespace {

using nb::literals::operator""_a;
using Stage = std::optional<std::string>;

/// An edit of an axis by a number, whose `stage` may be None.
template <typename Number>
auto on_stage(Schedule (Schedule::*edit)(std::string_view, Number, std::string_view) const) {
  return [edit](const Schedule& schedule, std::string_view axis, Number number, const Stage& stage) {
    return (schedule.*edit)(axis, number, stage.value_or(""));
  };
}

Schedule reorder(const Schedule& schedule, const nb::args& loops, const Stage& stage) {
  std::vector<std::string> names;
  if (!nb::try_cast(loops, names))
    throw TypeError("reorder: loops are named by strings, such as 'i1' or 'i1/64'");
  return schedule.reorder(names, stage.value_or(""));
}

void save(const Schedule& schedule, nb::handle path) {
  const std::string name = path_of(path);
  const ReleasedGil released;
  schedule.save(name);
}

void check_legal(const Schedule& edited) {
  for (const auto& part : edited.parts()) {
    if (!part->section) throw ScheduleError("a schedule from JSON does not know its kernel");
    schedule::check_legal(*part->section, part->schedule, part->target);
  }
}

}  // namespace

void bind_schedules(nb::module_& module) {
  const auto stage = "stage"_a = nb::none();
  nb::class_<Schedule>(module, "Schedule", "The loops of a kernel. Each edit returns a new schedule.")
      .def_static("from_json", &Schedule::from_json, "text"_a)
      .def_static(
          "load", [](nb::handle path) { return Schedule::load(path_of(path)); }, "path"_a)
      .def("to_json", &Schedule::to_json)
      .def("save", save, "path"_a)
      .def_prop_ro("sections", &Schedule::sections)
      .def("split", on_stage(&Schedule::split), "axis"_a, "length"_a, nb::kw_only(), stage)
      .def("fuse", &Schedule::fuse, "first"_a, "second"_a)
      .def("reorder", reorder, "loops"_a, stage)
      .def("parallel", on_stage(&Schedule::parallel), "axis"_a, "length"_a, nb::kw_only(), stage)
      .def(
          "serial",
          [](const Schedule& schedule, std::string_view axis, const Stage& only) {
            return schedule.serial(axis, only.value_or(""));
          },
          "axis"_a, nb::kw_only(), stage)
      .def("threads", on_stage(&Schedule::threads), "axis"_a, "count"_a, nb::kw_only(), stage)
      .def("vectorize", on_stage(&Schedule::vectorize), "axis"_a, "lanes"_a, nb::kw_only(), stage)
      .def("unroll", on_stage(&Schedule::unroll), "axis"_a, "count"_a, nb::kw_only(), stage)
      .def("keep", &Schedule::keep, "value"_a, nb::kw_only(), "whole"_a = false)
      .def("recompute", &Schedule::recompute, "value"_a)
      .def("separate", &Schedule::separate, "stage"_a)
      .def("__repr__", [](const Schedule& schedule) { return to_string(schedule); })
      .def("__contains__",
           [](const Schedule& schedule, std::string_view words) {
             return to_string(schedule).find(words) != std::string::npos;
           })
      .def(
          "__eq__", [](const Schedule& a, const Schedule& b) { return a.to_json() == b.to_json(); },
          nb::is_operator())
      .def("__hash__", [](const Schedule& schedule) { return std::hash<std::string>()(schedule.to_json()); })
      .def("__deepcopy__", [](const Schedule& schedule, nb::handle /*memo*/) { return schedule; })
      .def("__getstate__", &Schedule::to_json)
      .def("__setstate__", [](Schedule& schedule, std::string_view json) {
        new (&schedule) Schedule(Schedule::from_json(json));
      });
  nb::class_<Hint>(module, "Hint")
      .def_static("from_json", &Hint::from_json, WithoutGil())
      .def_static("load", [](nb::handle path) { return Hint::load(path_of(path)); });
  module.def("check_legal", check_legal, WithoutGil());
  module.def("default_tuning_file", [] { return nb::bytes(default_tuning_file().c_str()); });
}

}  // namespace frit::python
