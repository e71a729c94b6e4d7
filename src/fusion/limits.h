#pragma once

// The constants of fusion's cost model. Costs are in the units of `kernel::cost`: about one vector
// instruction.

#include <cstdint>

namespace frit::fusion {

/// Memory traffic that takes as long as one unit of cost on one element. A core streams about 8 bytes a
/// cycle, and in a cycle does two instructions on 8 elements.
inline constexpr double kBytesPerCost = 0.5;

/// Code size of one seed and of one section. Compile time grows faster than linearly beyond these.
inline constexpr int kMaxSeedCost = 400;
inline constexpr int kMaxSectionCost = 800;

/// Stores and reductions in one section. Each holds a pointer or accumulators through a whole pass.
inline constexpr int kMaxStages = 24;

/// Large arrays that one section reads or writes. Hardware prefetchers follow about this many at once.
inline constexpr int kMaxStreams = 16;
inline constexpr std::int64_t kStreamBytes = std::int64_t{1} << 16;

/// A value is recomputed at no more places than this, and only if its code is small. Together they keep the
/// growth of inlining linear.
inline constexpr int kMaxCopies = 8;
inline constexpr int kMaxRecomputedCost = 64;

/// Each true reshape in a chain of views can nest the index's divisions one level deeper.
inline constexpr int kMaxNestedReshapes = 4;
inline constexpr int kMaxNestedViews = 64;

/// An inlined concat evaluates every part at every element, so a longer one is written part by part.
inline constexpr int kMaxInlinedParts = 4;

/// A section over no more points than this runs from the caches, and a launch is a fair share of its time.
inline constexpr std::int64_t kSmallVolume = std::int64_t{1} << 18;

/// A matrix this narrow stays in a cache while the rows of another go past it, so its product can be
/// stitched.
inline constexpr std::int64_t kThinMatrix = 256;
/// Elements of one row that stitched contractions keep on chip, some tens of rows at a time.
inline constexpr std::int64_t kMaxStitchedRow = std::int64_t{1} << 16;

/// The same where scratch memory is bounded: two sets of 16 rows have to fit in it.
inline constexpr std::int64_t kMaxBoundedRow = 512;

/// A scan or scatter along the fastest axis runs in scalar code, so it takes on only this much other work.
inline constexpr int kMaxScalarCost = 20;

/// Threads that a scatter should have where they come in teams. Each looks at every index, and takes the
/// updates of its own places.
inline constexpr std::int64_t kScatterThreads = std::int64_t{1} << 15;

/// Sections in one bundle.
inline constexpr int kMaxBundled = 256;

}  // namespace frit::fusion
