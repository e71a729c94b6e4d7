#pragma once

// What each op of the final IR does to the core that runs it.

#include <array>
#include <functional>
#include <map>

#include "listing.h"
#include "routines.h"

namespace frit::sim::npu::final_ir {

/// The flags through which the cube core of a block and its two vector cores wait for each other. Each counts
/// the times that it was set and not yet waited for, once for each vector core.
struct Flags {
  std::map<Bits, std::array<int, 2>> to_cube, to_vector;
};

struct Core {
  bool is_cube = false;
  int block = 0;
  int sub_block = 0;  ///< Which of a block's two vector cores this is.
  Flags* flags = nullptr;

  std::vector<Value> values = {};
  std::map<std::string_view, std::vector<Bits>> memories = {};  ///< By name, each made when first used.
  std::size_t next = 0;                                         ///< The op to run, or `kReturned`.
};

inline constexpr std::size_t kReturned = -1;

/// Runs one op, when `Core::next` is already past it. False if the op must wait for another core.
using Step = std::function<bool(Core&)>;

/// Fails if the op has no stand-in. The step refers to `op` and `function`.
[[nodiscard]] Step step_for(const Op& op, const Function& function);

}  // namespace frit::sim::npu::final_ir
