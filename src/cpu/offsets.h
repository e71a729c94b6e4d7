#pragma once

// Splits an address into a pointer that is computed outside the loop, an index and a displacement. That
// leaves little for LLVM's loop strength reduction, which takes a quarter of the time of a compile.

#include <cstdint>
#include <utility>
#include <vector>

#include "loop/ir.h"

namespace frit::cpu {

/// `constant` plus a sum of multiples of instructions' values, all wrapping at 64 bits.
struct LinearForm {
  using Term = std::pair<loop::InstId, std::uint64_t>;

  std::vector<Term> terms{};  ///< In rising order of instruction, and never with a factor of 0.
  std::uint64_t constant = 0;
};

/// The linear form of each scalar int64 instruction. A non-linear instruction is a single term: itself.
[[nodiscard]] std::vector<LinearForm> linear_forms(const loop::Function& function);

}  // namespace frit::cpu
