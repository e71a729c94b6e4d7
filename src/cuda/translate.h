#pragma once

// Translates one function of the loop IR into CUDA C++.

#include <cstdint>
#include <string>
#include <vector>

#include "loop/ir.h"

namespace frit::cuda {

/// The constant tables of one source, which its functions share.
class Tables {
 public:
  /// The name of the table that a Lookup reads.
  [[nodiscard]] std::string name(const loop::Inst& lookup);
  [[nodiscard]] std::string definitions() const;

 private:
  struct Table {
    DType dtype;
    std::vector<std::int64_t> entries;

    bool operator==(const Table&) const = default;
  };

  std::vector<Table> tables_;
};

/// The statements of a device function that runs `task`, which is below `tasks`, on `buffers`. A buffer
/// starts at a multiple of 16 bytes if it `is_aligned`, and otherwise of its element's size.
///
/// Each lane of a vector becomes a scalar variable. So shuffles and splats cost nothing, lanes that are equal
/// are computed once, and NVRTC has no array that it might leave in local memory.
[[nodiscard]] std::string translate(const loop::Function& function, std::int64_t tasks,
                                    const std::vector<bool>& is_aligned, Tables& tables);

}  // namespace frit::cuda
