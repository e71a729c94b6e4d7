// Compiling, explaining and interpreting a graph.

#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <new>
#include <string>
#include <tuple>
#include <utility>

#include "casters.h"
#include "cuda/compile.h"
#include "driver/prepare.h"
#include "frit/program.h"
#include "gpu_queue.h"
#include "graph/body.h"
#include "handler.h"
#include "support/aside.h"

namespace frit::python {
namespace {

CompileOptions on_device(CompileOptions options, const std::string& device) {
  options.device = Device(device);
  return options;
}

CompileOptions with_updates(CompileOptions options,
                            const std::vector<std::tuple<std::size_t, std::size_t, Lengths>>& updates) {
  for (const auto& [result, argument, corner] : updates)
    options.updates.push_back({result, argument, corner});
  return options;
}

/// nanobind's own wrapper takes the GIL at each copy and call, in a way that aborts while Python exits. The
/// last copy of this one belongs to a Python object, and so goes with the GIL held.
decltype(Tuning::progress) reporting_to(nb::callable callable) {
  return
      [shared = std::make_shared<nb::callable>(std::move(callable))](double done, const std::string& status) {
        Aside::call_back([&] {
          const HeldGil gil;
          const nb::float_ share(done);
          const nb::str words(status.data(), status.size());
          const std::array arguments{share.ptr(), words.ptr()};
          static_cast<void>(checked(call_python(shared->ptr(), arguments.data(), arguments.size())));
        });
      };
}

CompileOptions tuned(CompileOptions options, double seconds, nb::handle file, bool again,
                     nb::callable progress) {
  options.scheduler = Scheduler::Tune;
  options.tuning = {seconds, path_of(file), again, reporting_to(std::move(progress))};
  return options;
}

void compile_into(Compiled* place, const Graph& graph, const CompileOptions& options) {
  const GpuQueue queue(options.device);  // In a capture, it keeps new code from being loaded.
  const ReleasedGil unlocked;
  new (place) Compiled(graph, options);
}

Report explain_at(const Graph& graph, const CompileOptions& options, const Shape& lengths) {
  // Where some are missing, the lengths are those that the graph was traced with.
  const std::shared_ptr<length::Symbols>& symbols = graph.body().symbols();
  const bool are_all = !symbols || lengths.size() >= symbols->all().size();
  const driver::Instance instance(graph, options, are_all ? lengths : symbols->all().samples(),
                                  length::Rebinding::Mode::Fix);
  return explain(instance.graph, instance.options);
}

Schedule schedule_of(const Report& report) {
  std::vector<Schedule> schedules;
  schedules.reserve(report.kernels.size());
  for (const KernelReport& kernel : report.kernels) schedules.push_back(kernel.schedule);
  return Schedule::join(schedules);
}

/// One report for programs that run one after another. `notes` come before their own.
Report join_reports(const std::vector<Report>& reports, std::vector<std::string> notes) {
  Report whole{.target = reports.at(0).target, .kernels = {}, .notes = std::move(notes)};
  for (const Report& report : reports) {
    const int first_node = whole.nodes.empty() ? 0 : whole.nodes.back().id + 1;
    for (NodeReport node : report.nodes) {
      node.id += first_node;
      for (int& operand : node.operands) operand += first_node;
      for (int& kernel : node.kernels) kernel += static_cast<int>(whole.kernels.size());
      whole.nodes.push_back(std::move(node));
    }
    whole.kernels.insert(whole.kernels.end(), report.kernels.begin(), report.kernels.end());
    whole.notes.insert(whole.notes.end(), report.notes.begin(), report.notes.end());
    whole.temporary_bytes = std::max(whole.temporary_bytes, report.temporary_bytes);
  }
  return whole;
}

nb::list interpret_arrays(const Graph& graph, const nb::list& arrays) {
  nb::list held;
  Tensors inputs;
  for (const nb::handle array : arrays) {
    if (!PyArray_Check(array.ptr())) throw nb::type_error("an input must be an ndarray");
    const nb::object input = readable(array);
    held.append(input);
    inputs.push_back(view_of(input));
  }
  nb::list results;
  for (const Tensor& output : interpret(graph, inputs)) {
    const nb::object result = new_result(output.dtype(), output.shape());
    std::memcpy(PyArray_DATA(as_array(result)), output.data(), output.size() * size_of(output.dtype()));
    results.append(result);
  }
  return results;
}

void bind_reports(nb::module_& module) {
  nb::class_<KernelReport>(module, "KernelReport")
      .def_ro("ops", &KernelReport::ops)
      .def_ro("stages", &KernelReport::stages)
      .def_ro("schedule", &KernelReport::schedule)
      .def_ro("source", &KernelReport::source)
      .def_ro("library", &KernelReport::library)
      .def_ro("tiles", &KernelReport::tiles)
      .def_ro("cuts", &KernelReport::cuts)
      .def_ro("notes", &KernelReport::notes)
      .def_ro("bytes_read", &KernelReport::bytes_read)
      .def_ro("bytes_written", &KernelReport::bytes_written);
  nb::class_<NodeReport>(module, "NodeReport")
      .def_ro("id", &NodeReport::id)
      .def_ro("op", &NodeReport::op)
      .def_ro("name", &NodeReport::name)
      .def_ro("dtype", &NodeReport::dtype)
      .def_prop_ro("shape", [](const NodeReport& node) { return nb::tuple(nb::cast(node.shape)); })
      .def_ro("operands", &NodeReport::operands)
      .def_ro("kernels", &NodeReport::kernels)
      .def_ro("is_output", &NodeReport::is_output);
  nb::class_<Report>(module, "Report")
      .def_ro("nodes", &Report::nodes)
      .def_ro("notes", &Report::notes)
      .def_prop_ro("schedule", schedule_of)
      .def_ro("target", &Report::target)
      .def_ro("kernels", &Report::kernels)
      .def_ro("temporary_bytes", &Report::temporary_bytes)
      .def("__repr__", [](const Report& report) { return to_string(report); });
  nb::class_<cuda::Inspection>(module, "Inspection")
      .def_ro("ptx", &cuda::Inspection::ptx)
      .def_ro("log", &cuda::Inspection::log)
      .def_prop_ro("cubin", [](const cuda::Inspection& code) {
        return nb::bytes(code.cubin.data(), code.cubin.size());
      });
}

}  // namespace

void bind_compiler(nb::module_& module) {
  bind_reports(module);
  nb::enum_<Fusion>(module, "Fusion")
      .value("none", Fusion::None)
      .value("basic", Fusion::Basic)
      .value("full", Fusion::Full);
  nb::class_<CompileOptions>(module, "CompileOptions")
      .def(nb::init<Fusion, bool>())
      .def("on", on_device)
      .def("with_updates", with_updates)
      .def("bundling_large",
           [](CompileOptions options) {
             options.packs_large = true;
             return options;
           })
      .def("with_tf32",
           [](CompileOptions options, bool is_allowed) {
             options.tf32 = is_allowed;
             return options;
           })
      .def("for_fixed_shapes",
           [](CompileOptions options) {
             options.has_fixed_shapes = true;
             return options;
           })
      .def("among_others",
           [](CompileOptions options) {
             options.schedule_must_fit = false;
             return options;
           })
      .def("polyhedral",
           [](CompileOptions options) {
             options.scheduler = Scheduler::Polyhedral;
             return options;
           })
      .def("with_hint",
           [](CompileOptions options, const Hint& hint) {
             options.hint = hint;
             return options;
           })
      .def("with_schedules",
           [](CompileOptions options, const std::vector<Schedule>& schedules) {
             options.schedule = Schedule::join(schedules);
             return options;
           })
      .def("tuned", tuned)
      .def_ro("fusion", &CompileOptions::fusion)
      .def_ro("tf32", &CompileOptions::tf32);
  nb::class_<Compiled>(module, "Compiled")
      .def("__init__", compile_into)
      .def("scratch_bytes", [](const Compiled& self, const Shape& lengths) {
        const Compiled::Chosen chosen(self, lengths);
        const auto* const work = std::get_if<runtime::CudaWork>(&chosen.executable->work);
        return work != nullptr ? chosen.slots[work->scratch_bytes] : 0;
      });

  nb::class_<driver::Prepared>(module, "Prepared")
      .def_ro("graph", &driver::Prepared::graph)
      .def_ro("arguments", &driver::Prepared::arguments)
      .def_prop_ro("text", [](const driver::Prepared& value) { return to_string(value.graph); })
      .def_prop_ro("bytes", [](const driver::Prepared& value) {
        const graph::Node& result = value.graph.body()[value.graph.body().outputs()[0]];
        return num_elements(result.shape) * size_of(result.dtype);
      });
  nb::class_<driver::Preparation>(module, "Preparation")
      .def_ro("rest", &driver::Preparation::rest)
      .def_ro("values", &driver::Preparation::values);
  module.def("prepare", driver::prepare, WithoutGil());

  module.def("explain", explain_at, nb::arg(), nb::arg(), nb::arg() = Shape(), WithoutGil());
  module.def("join_reports", join_reports);
  module.def("inspect_cuda", cuda::inspect, WithoutGil());
  module.def("interpret", interpret_arrays);
}

}  // namespace frit::python
