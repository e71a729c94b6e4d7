#pragma once

// For code that cannot survive a failed allocation, and so must look first.

#include <cstddef>

namespace frit {

/// Whether the process could allocate so many more bytes now.
[[nodiscard]] bool has_room(std::size_t bytes);

/// Waits until a new thread has a heap and its thread-local data. The C library allocates those on first use,
/// which may be the throw of a `MemoryError`, and aborts if it cannot.
void settle_thread();

}  // namespace frit
