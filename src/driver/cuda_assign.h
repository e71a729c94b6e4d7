#pragma once

#include "frit/tensor.h"

namespace frit::runtime {

/// Queues a copy between two views on one GPU, which a program cannot do, since its results are dense. They
/// have the same dtype and shape and do not overlap, and no two indices of `to` name the same element.
void assign_on_gpu(const Tensor& to, const Tensor& from, Stream stream);

}  // namespace frit::runtime
