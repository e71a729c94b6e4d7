#include <exception>
#include <new>
#include <string>
#include <string_view>

#include "bindings.h"
#include "frit/error.h"
#include "frit/schedule.h"
#include "low_memory.h"

namespace frit::python {
namespace {

/// Raises the class of that name in `frit._errors`.
void raise_as(const char* name, const std::exception& error) {
  const nb::object module = nb::steal(PyImport_ImportModule("frit._errors"));
  const nb::object type = nb::steal(module ? PyObject_GetAttrString(module.ptr(), name) : nullptr);
  if (!type) return;
  // A message may hold a file's name, which is any bytes.
  const std::string_view what = error.what();
  const nb::object message =
      nb::steal(PyUnicode_DecodeUTF8(what.data(), std::ssize(what), "backslashreplace"));
  if (message) PyErr_SetObject(type.ptr(), message.ptr());
}

/// Raises the Python counterpart of one of frit's exceptions, and rethrows any other.
void translate(const std::exception_ptr& exception, void* /*payload*/) {
  // No C++ exception is at hand when the interpreter unwinds a daemon thread at exit.
  if (!exception) sleep_for_ever();
  try {
    std::rethrow_exception(exception);
  } catch (const ShapeError& error) {
    raise_as("ShapeError", error);
  } catch (const ScheduleError& error) {
    raise_as("ScheduleError", error);
  } catch (const UnsupportedError& error) {
    raise_as("UnsupportedOnDeviceError", error);
  } catch (const LimitError& error) {
    raise_as("LimitError", error);
  } catch (const AxisError& error) {
    raise_as("AxisError", error);
  } catch (const ValueError& error) {
    raise_as("ValueError", error);
  } catch (const TypeError& error) {
    raise_as("TypeError", error);
  } catch (const IndexError& error) {
    raise_as("IndexError", error);
  } catch (const MemoryError& error) {
    raise_as("MemoryError", error);
  } catch (const std::bad_alloc& error) {
    raise_as("MemoryError", error);
  } catch (const DeviceError& error) {
    raise_as("DeviceError", error);
  } catch (const InternalError& error) {
    raise_as("InternalError", error);
  } catch (const Error& error) {
    raise_as("Error", error);
  }
}

/// This module has its own copy of the unwinder, which sets up its tables at its first throw. The system's
/// copy uses those tables when it unwinds an exiting thread through our frames (see gil.h), and aborts if
/// they are empty.
void start_unwinder() {
  try {
    throw Error("");
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

std::string path_of(nb::handle path) {
  const nb::object encode = nb::module_::import_("os").attr("fsencode");
  PyObject* const argument = path.ptr();
  const auto bytes = nb::cast<nb::bytes>(checked(call_python(encode.ptr(), &argument, 1)));
  return {bytes.c_str(), bytes.size()};
}

void raise_current_exception() noexcept {
  try {
    translate(std::current_exception(), nullptr);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    raise_as("InternalError", error);
  }
}

}  // namespace frit::python

NB_MODULE(_core, module) {
  using namespace frit::python;
  // Module-level caches and daemon threads may hold programs at exit, which is no leak worth a message.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = FRIT_VERSION;
  start_unwinder();
  handle_low_memory();
  listen_for_signals();
  import_numpy();
  bind_runtime(module);
  bind_gpu_arrays(module);
  bind_gpu_queues(module);
  bind_dlpack(module);
  bind_lengths(module);
  bind_graph(module);
  bind_layers(module);
  bind_raw_inputs(module);
  bind_gradients(module);
  bind_fuzzing(module);
  bind_schedules(module);
  bind_compiler(module);
  bind_routines(module);
  bind_composite(module);
  bind_mindspore(module);
  bind_files(module);
  bind_dispatcher(module);
  bind_accessors(module);
  bind_replay(module);
  bind_addresses(module);
}
