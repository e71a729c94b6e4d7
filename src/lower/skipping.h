#pragma once

// Skips what a causal mask empties. A tile of queries stops at its last query's key, and a tile of keys
// starts at its first key's query.

#include <functional>

#include "kernel/causal.h"
#include "lower/grid.h"

namespace frit::loop {

/// Where in one nest that happens, if anywhere.
class Skipping {
 public:
  Skipping(const Context& context, Steps steps);

  /// Runs `contents`, which generates the children of `block`, on the part of the axes that they need.
  void narrow(const schedule::Block& block, Cursor& cursor, const std::function<void()>& contents) const;

 private:
  const schedule::Block* block_ = nullptr;
  kernel::Triangle triangle_{};
  AxisId narrowed_ = kernel::kNoAxis;
  std::int64_t unit_ = 1;  ///< What is skipped starts or ends at a multiple of this.
};

}  // namespace frit::loop
