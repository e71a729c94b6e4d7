#pragma once

// Convolution and pooling, with PyTorch's axes and meaning. As in ops.h, a mistake throws.
//
// Data have the axes (batch, channels, spatial...), with 1 to 3 spatial axes, and may leave out the batch.
// Each list below has an entry for every spatial axis, or one entry for all of them.

#include <cstdint>

#include "frit/graph.h"

namespace frit {

struct ConvOptions {
  Shape stride{1};
  Shape padding{0};  ///< Zeros at both ends.
  Shape dilation{1};
  /// The channels are cut into this many groups, and each group of results sees one group of the data.
  std::int64_t groups = 1;
  /// More elements at the far end: zeros of `conv`'s data, or results of `conv_transpose`.
  Shape extra{0};
};

/// The cross-correlation with filters of shape (result channels, channels / groups, taps...). Products of
/// 16-bit floats are summed in float32, and integers wrap.
Value conv(const Value& x, const Value& w, const ConvOptions& options = {});
/// The transpose of `conv`. The filters have the shape (channels, result channels / groups, taps...).
Value conv_transpose(const Value& x, const Value& w, const ConvOptions& options = {});

struct PoolOptions {
  Shape stride{};    ///< Empty means the window.
  Shape padding{0};  ///< At most half of the window.
};

/// The maximum of each window. A `window` with one entry covers all the axes after the first two. The
/// gradient goes to the first maximum, or to the last NaN.
Value max_pool(const Value& x, const Shape& window, const PoolOptions& options = {});
/// The mean of each window of floats, in which padding counts as zeros.
Value avg_pool(const Value& x, const Shape& window, const PoolOptions& options = {});

}  // namespace frit
