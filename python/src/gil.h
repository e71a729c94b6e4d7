#pragma once

// Once the interpreter is exiting, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding
// its stack. In C++ that aborts the process, or drops references without the GIL. So such a thread sleeps
// until the process ends, as it does in later versions.

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace frit::python {

[[noreturn]] inline void sleep_for_ever() {
  for (;;) pause();
}

/// Wraps a call that takes the GIL or runs Python code. The call is unwound, so it must own no Python object.
template <typename Call>
auto sleeping_at_exit(Call call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    sleep_for_ever();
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

/// The state of the thread that holds the GIL, or from Python 3.12 on, of this thread if it does.
[[nodiscard]] inline PyThreadState* running_thread() {
#if PY_VERSION_HEX >= 0x030D0000
  return PyThreadState_GetUnchecked();
#else
  return _PyThreadState_UncheckedGet();
#endif
}

/// Holds the GIL for a scope, on one of Python's own threads. Unlike `nb::gil_scoped_acquire`, it is safe
/// while the interpreter exits.
class HeldGil {
 public:
  HeldGil() {
    PyThreadState* const own = PyGILState_GetThisThreadState();
    if (own == nullptr) sleep_for_ever();
    was_held_ = own == running_thread();
    if (!was_held_) sleeping_at_exit([own] { PyEval_RestoreThread(own); });
  }
  ~HeldGil() {
    if (!was_held_) PyEval_SaveThread();
  }
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;

 private:
  bool was_held_ = false;
};

/// `PyObject_Vectorcall`, for Python code that may run long.
[[nodiscard]] inline PyObject* call_python(PyObject* callable, PyObject* const* arguments, std::size_t count,
                                           PyObject* keywords = nullptr) {
  return sleeping_at_exit([&] { return PyObject_Vectorcall(callable, arguments, count, keywords); });
}

}  // namespace frit::python
