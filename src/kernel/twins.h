#pragma once

// Sections that differ only in their buffers, as the layers of a network give.

#include <cstdint>
#include <vector>

#include "kernel/section.h"

namespace frit::kernel {

/// In the order of their first accesses.
[[nodiscard]] std::vector<BufferId> buffers_of(const Section& section);

/// Equal for two sections of one graph only if those are equal but for the names of their buffers. It assumes
/// nothing about lengths.
[[nodiscard]] std::vector<std::int64_t> fingerprint(const Section& section);

}  // namespace frit::kernel
