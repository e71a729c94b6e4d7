#pragma once

// Copies between strided views. `copy_to`, which makes a dense copy, is public.

#include "frit/tensor.h"

namespace frit::driver {

/// Queues a copy between two views on one accelerator. They have the same dtype and shape and do not overlap,
/// and no two indices of `to` name the same element.
void assign(const Tensor& to, const Tensor& from, Stream stream);

}  // namespace frit::driver
