#pragma once

#include <cstdint>

namespace frit {

enum class Fusion : std::uint8_t {
  None,   ///< A kernel for each op.
  Basic,  ///< Elementwise chains, into and out of reductions.
  Full,   ///< Also stitched across reductions, with independent small kernels bundled into one launch.
};

}  // namespace frit
