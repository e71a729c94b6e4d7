#pragma once

// The Ascend processors that frit writes code for: the 910B and 910_93 families, which differ only in their
// numbers of cores.

#include <cstdint>
#include <string_view>

#include "target/target.h"

namespace frit::ascend {

/// A vector core's working memory, the unified buffer (UB).
inline constexpr std::int64_t kUnifiedBytes = std::int64_t{192} << 10;
/// A cube core's memories: L1 stages the operands of a matmul, and L0C holds its accumulators.
inline constexpr std::int64_t kStagingBytes = std::int64_t{512} << 10;
inline constexpr std::int64_t kAccumulatorBytes = std::int64_t{128} << 10;
/// Each row of a tile starts on a block of this size.
inline constexpr std::int64_t kBlockBytes = 32;
/// The cube multiplies squares of this side, and a vector core transposes them.
inline constexpr std::int64_t kSquareSide = 16;
inline constexpr int kVectorCoresPerCube = 2;

inline constexpr std::string_view kDefaultChip = "Ascend910B1";

/// `Target::threads` counts the chip's vector cores. Throws `ValueError` for a chip of another family.
[[nodiscard]] Target target(std::string_view chip);

}  // namespace frit::ascend
