#pragma once

// Compiles and loads Ascend kernels, through the code cache.

#include <memory>
#include <string>
#include <vector>

#include "ascend/source.h"
#include "runtime/ascend/binary.h"

namespace frit::driver {

/// Each source, compiled for `chip` and loaded on the device, from the cache if it is there. Throws
/// `DeviceError` if the device, CANN or the compiler is missing.
[[nodiscard]] std::vector<std::shared_ptr<const ascend::Binary>> ascend_code(
    const std::vector<const ascend::Source*>& sources, Device device, const std::string& chip);

}  // namespace frit::driver
