#pragma once

// How far the compiler goes in merging ops into kernels.

#include <cstdint>

namespace frit {

enum class Fusion : std::uint8_t {
  None,   ///< A kernel for each op.
  Basic,  ///< Elementwise chains, into and out of reductions.
  Full,   ///< Also reductions with their users, as in softmax; and small independent kernels share a launch.
};

}  // namespace frit
