#pragma once

// The caching allocator behind results and temporaries. Faulting in fresh pages costs more than most kernels,
// so freed blocks are kept, up to a bound, and large ones ask for huge pages.

#include <cstddef>
#include <cstdint>
#include <memory>

namespace frit {

/// Returns a block to the pool.
struct Release {
  std::size_t bytes = 0;
  void operator()(void* data) const noexcept;
};

/// Memory that is freed before the call ends may be a much larger freed block, so that programs which run in
/// turn share one.
enum class Lifetime : std::uint8_t { Any, Call };

using Allocation = std::unique_ptr<void, Release>;

/// Uninitialised memory aligned to 64 bytes; never null. Throws `MemoryError`. Thread-safe and fork-safe.
[[nodiscard]] Allocation allocate(std::size_t bytes, Lifetime lifetime = Lifetime::Any);

[[nodiscard]] std::size_t pooled_bytes();
/// The present bound on `pooled_bytes`. When the pool is full, the blocks that were freed longest ago are
/// released.
[[nodiscard]] std::size_t pool_capacity();
void release_pooled_memory();

}  // namespace frit
