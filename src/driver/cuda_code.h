#pragma once

#include <memory>
#include <vector>

#include "runtime/cuda/module.h"

namespace frit::runtime {

/// Each source, loaded on the GPU, from the cache if it is there.
[[nodiscard]] std::vector<std::shared_ptr<const cuda::Module>> cuda_code(
    const std::vector<const cuda::Source*>& sources, const cuda::Gpu& gpu);

}  // namespace frit::runtime
