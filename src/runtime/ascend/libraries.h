#pragma once

// Loads CANN's libraries on first use, and never unloads them. After a failure, a later call looks again.

#include <string_view>

#include "runtime/ascend/api.h"

namespace frit::ascend {

/// Loaded but not initialised. Throws `DeviceError`, saying what to install.
[[nodiscard]] const api::Cann& cann();

/// Throws `MemoryError` or `DeviceError`, with CANN's own message, unless its function `name` succeeded.
void check_call(api::Status status, std::string_view name);

/// Calls a function of CANN and checks its result.
#define FRIT_CANN_CALL(name, ...) ::frit::ascend::check_call(::frit::ascend::cann().name(__VA_ARGS__), #name)

}  // namespace frit::ascend
