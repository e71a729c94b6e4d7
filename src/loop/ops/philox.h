#pragma once

// Philox4x32-10. Element i of a stream is word i mod 4 of the block whose counter is
// (low half of i div 4, high half of i div 4, stream, 0).

#include <cstdint>

#include "loop/builder.h"

namespace frit::loop {

struct PhiloxStream {
  Val key_low;  ///< uint32, scalar or one for each lane.
  Val key_high;
  std::uint32_t stream = 0;
};

/// The elements at the int64 positions `index`. It computes a block for each lane.
[[nodiscard]] Val philox_at(const PhiloxStream& stream, Val index);

/// `lanes` elements from the scalar position `first` on. It computes each block once.
/// `first` and `lanes` are multiples of 4, and the key is scalar.
[[nodiscard]] Val philox_run(const PhiloxStream& stream, Val first, int lanes);

}  // namespace frit::loop
