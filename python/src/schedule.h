#pragma once

#include <string>

#include "bindings.h"

namespace frit::python {

void bind_schedules(nb::module_& module);

/// The bytes of anything that `os.fsencode` takes.
[[nodiscard]] std::string path_of(nb::handle path);

}  // namespace frit::python
