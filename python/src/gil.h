#pragma once

// Once the interpreter is exiting, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding
// its stack. In C++ that aborts the process, or drops references without the GIL. So such a thread sleeps
// until the process ends, as it does in later versions.

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace frit::python {

/// Wraps a call that takes the GIL or runs Python code. The call is unwound, so it must own no Python object.
template <typename Call>
auto sleeping_at_exit(Call call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

/// Releases the GIL for a scope. Unlike `nb::gil_scoped_release`, it is safe while the interpreter exits.
class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ~ReleasedGil() {
    sleeping_at_exit([this] { PyEval_RestoreThread(state_); });
  }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  PyThreadState* state_;
};

/// `PyObject_Vectorcall`, for Python code that may run long.
[[nodiscard]] inline PyObject* call_python(PyObject* callable, PyObject* const* arguments, std::size_t count,
                                           PyObject* keywords = nullptr) {
  return sleeping_at_exit([&] { return PyObject_Vectorcall(callable, arguments, count, keywords); });
}

}  // namespace frit::python
