#pragma once

// Loads NVIDIA's libraries on first use, and keeps them until the process ends. A failure is not remembered,
// so a later call looks again.

#include <string>

#include "runtime/cuda/api.h"

namespace frit::cuda {

/// Adds a folder to search for NVRTC and cuBLASLt, after the system's own library path.
void add_library_folder(const std::string& folder);

/// Loaded, and not yet initialised. Throws `DeviceError`, saying what is missing or too old.
[[nodiscard]] const api::Driver& driver();

/// The newest one that the driver can serve, if there is a driver. Throws as `driver` does.
[[nodiscard]] const api::Nvrtc& nvrtc();

/// Likewise, but null if there is none.
[[nodiscard]] const api::BlasLt* blas();

}  // namespace frit::cuda
