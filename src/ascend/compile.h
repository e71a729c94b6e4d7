#pragma once

// MLIR to machine code, through Huawei's `bishengir-compile`, which in turn runs CANN's `hivmc`. These need
// no device, and any number of threads may call them at once.

#include <string>

#include "ascend/source.h"
#include "runtime/ascend/image.h"

namespace frit::ascend {

/// Adds a folder that may hold the compiler, such as that of its Python package.
void add_compiler_folder(const std::string& folder);

/// The compiler's path: FRIT_ASCEND_COMPILER, or else the first that is in an added folder, in CANN or on the
/// PATH. Throws `DeviceError`, saying what to install.
[[nodiscard]] std::string find_compiler();

/// What an image depends on, besides its source and frit's build. `chip` is such as "Ascend910B1".
[[nodiscard]] std::string compiler_for(const std::string& chip);

/// Throws `DeviceError` if a program is missing or does not know the chip, and `InternalError`, with the
/// compiler's words, if it refuses the kernel.
[[nodiscard]] Image compile_image(const Source& source, const std::string& chip);

}  // namespace frit::ascend
