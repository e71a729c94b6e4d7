#pragma once

// Stand-ins for the routines of the vendor's device library, which do all the work on whole tiles.
//
// Each follows the library that the compiler of ascendnpu-ir 1.2.0 links, `meta_op.aiv.bc` and
// `meta_op.aic.bc`. A routine there uses the vector unit where its rows start on blocks of 32 bytes, and a
// scalar loop for most other layouts. A stand-in refuses the layouts for which the routine would give another
// result than its name says, and overwrites the scratch and padding that the routine may overwrite.

#include <memory>
#include <string_view>

#include "view.h"

namespace frit::sim::npu::final_ir {

/// A scalar, or else a memref.
struct Value {
  Type type;
  Bits bits = 0;
  std::shared_ptr<const View> view = nullptr;
};

struct Call {
  std::string_view name;  ///< Such as "vcast_float_to_half_2d_with_mode".
  std::vector<Value> arguments;

  [[nodiscard]] bool mentions(std::string_view part) const { return name.find(part) != name.npos; }
  [[nodiscard]] bool is_view(std::size_t i) const { return i < arguments.size() && arguments[i].view; }
  [[nodiscard]] const View& view(std::size_t i) const;
  [[nodiscard]] Bits scalar(std::size_t i) const;
};

/// Serves the routines whose names start with `prefix`.
struct StandIn {
  std::string_view prefix;
  void (*run)(const Call&);
  int scratch = -1;  ///< Which argument, if the call has it, is the routine's to overwrite.

  void operator()(const Call& call) const;
};

/// Fails if there is none.
[[nodiscard]] const StandIn& stand_in_for(std::string_view routine);

/// In each list the first match counts.
[[nodiscard]] std::span<const StandIn> arithmetic_routines();
[[nodiscard]] std::span<const StandIn> movement_routines();
[[nodiscard]] std::span<const StandIn> cube_routines();

}  // namespace frit::sim::npu::final_ir
