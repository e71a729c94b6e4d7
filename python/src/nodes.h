#pragma once

#include "bindings.h"

namespace frit::python {

/// What `frit fuzz` needs to look inside a graph, and to reach every op.
void bind_nodes(nb::module_& module);

}  // namespace frit::python
