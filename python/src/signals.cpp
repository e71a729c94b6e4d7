// Runs Python's signal handlers during long compiles and runs. One that raises stops the work.

#include <unistd.h>

#include "bindings.h"
#include "support/interrupt.h"

namespace frit::python {
namespace {

/// Python handles signals on the process's first thread only.
bool takes_signals() { return gettid() == getpid() && Py_IsInitialized() != 0; }

void run_signal_handlers() {
  const HeldGil gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

constexpr InterruptHook kSignalHook{takes_signals, run_signal_handlers};

}  // namespace

void listen_for_signals() { set_interrupt_hook(&kSignalHook); }

}  // namespace frit::python
