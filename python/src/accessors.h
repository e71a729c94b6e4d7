#pragma once

#include "bindings.h"

namespace frit::python {

/// `_core.get_item`; see frit/_core.pyi. Gives a new reference, or null with an exception pending.
[[nodiscard]] PyObject* get_item(PyObject* holder, PyObject* key);
[[nodiscard]] bool is_get_item(PyObject* function);

}  // namespace frit::python
