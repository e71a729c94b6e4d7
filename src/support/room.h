#pragma once

// Checks for free memory in advance, for code that would abort if an allocation failed.

#include <cstddef>

namespace frit {

/// What glibc maps to make a thread's heap.
inline constexpr std::size_t kThreadHeapBytes = std::size_t{128} << 20U;

/// Whether the process could allocate so many more bytes now. Frees the pooled memory if that is in the way.
[[nodiscard]] bool has_room(std::size_t bytes);

/// Call first on a new thread: waits for memory, then allocates the thread's heap and thread-local data. The
/// C library would do so on first use, perhaps while throwing a `MemoryError`, and aborts if it cannot.
void settle_thread();

}  // namespace frit
