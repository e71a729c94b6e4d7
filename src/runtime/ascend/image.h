#pragma once

// What the vendor's compiler makes of one kernel: its machine code, and what a launch must know about it.

#include <cstdint>
#include <string>
#include <string_view>

namespace frit::ascend {

struct Image {
  std::string elf;
  bool is_vector_only = true;
  std::int64_t workspace_bytes = 0;  ///< For each block.

  /// As the code cache keeps it.
  [[nodiscard]] std::string to_bytes() const;
  [[nodiscard]] static Image from_bytes(std::string_view bytes);
};

}  // namespace frit::ascend
