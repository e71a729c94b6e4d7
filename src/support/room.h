#pragma once

// Checks for free memory in advance, for code that would abort if an allocation failed.

#include <cstddef>

namespace frit {

/// Whether the process could allocate so many more bytes now.
[[nodiscard]] bool has_room(std::size_t bytes);

/// Call first on a new thread: waits for memory, then allocates the thread's heap and thread-local data. The
/// C library would do so on first use, perhaps while throwing a `MemoryError`, and aborts if it cannot.
void settle_thread();

}  // namespace frit
