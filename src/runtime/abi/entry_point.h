#pragma once

// How the runtime calls the code that is generated for a CPU.

#include <cstdint>

namespace frit::runtime {

/// Runs tasks `begin` to `end`. `scratch` is aligned to 64 bytes and belongs to the calling thread.
using EntryPoint = void (*)(void* const* buffers, void* scratch, std::int64_t begin, std::int64_t end);

}  // namespace frit::runtime
