#pragma once

// Compiles and loads CUDA kernels, through the code cache.

#include <memory>
#include <vector>

#include "cuda/source.h"
#include "frit/tensor.h"
#include "runtime/cuda/module.h"

namespace frit::driver {

/// Each source, loaded on the GPU, from the cache if it is there.
[[nodiscard]] std::vector<std::shared_ptr<const cuda::Module>> cuda_code(
    const std::vector<const cuda::Source*>& sources, const cuda::Gpu& gpu);

/// Queues a copy between two strided views on one GPU; a program's results can only be dense. The views have
/// the same dtype and shape and do not overlap, and no two indices of `to` name the same element.
void assign_on_gpu(const Tensor& to, const Tensor& from, Stream stream);

}  // namespace frit::driver
