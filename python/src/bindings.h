#pragma once

// The parts of the module `frit._core`, whose interface is documented in frit/_core.pyi.

#include <nanobind/nanobind.h>

#include <string>

#include "gil.h"

namespace frit::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<ReleasedGil>;

/// Loads NumPy's C API, which everything in arrays.h needs.
void import_numpy();

/// Lets Python's signal handlers run during long compiles and runs.
void listen_for_signals();

void bind_accessors(nb::module_& module);
void bind_addresses(nb::module_& module);
void bind_compiler(nb::module_& module);
void bind_composite(nb::module_& module);
void bind_dispatcher(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_files(nb::module_& module);
void bind_fuzzing(nb::module_& module);
void bind_gpu_arrays(nb::module_& module);
void bind_gpu_queues(nb::module_& module);
void bind_gradients(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_lengths(nb::module_& module);
void bind_mindspore(nb::module_& module);
void bind_raw_inputs(nb::module_& module);
void bind_replay(nb::module_& module);
void bind_routines(nb::module_& module);
void bind_runtime(nb::module_& module);
void bind_schedules(nb::module_& module);

/// The bytes of anything that `os.fsencode` takes.
[[nodiscard]] std::string path_of(nb::handle path);

/// Turns the C++ exception being handled into the pending Python exception.
void raise_current_exception() noexcept;

/// Owns the result of a C API call, or throws the pending Python exception if there is none.
[[nodiscard]] inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace frit::python
