#pragma once

// Reads a module in MLIR's generic form, where every op is one line of one shape:
//
//   %7:2 = "dialect.op"(%3, %5#1)[^bb2] <{name = value}> : (operand types) -> result types

#include <string>
#include <string_view>
#include <vector>

#include "view.h"

namespace frit::sim::npu::final_ir {

/// The name of the op that stands for the head of a basic block. Its results are the block's arguments.
inline constexpr std::string_view kLabel = "^";

/// Values are numbered from 0 in each function.
struct Op {
  std::string name;
  std::vector<int> results, operands;
  std::vector<int> successors;  ///< Where their labels are among the function's ops.
  std::string line;

  /// The text of an attribute's value up to the first space, or nothing if the op lacks it.
  [[nodiscard]] std::string_view attribute(std::string_view key) const;
  /// The numbers of an attribute such as `array<i64: 8, 1>`.
  [[nodiscard]] Extents array(std::string_view key) const;

  /// The type of the only result, or of its elements.
  [[nodiscard]] Type type() const;
  /// For a memref result: its sizes, with `kDynamic` for each that an operand gives, and its memory, such as
  /// "ub".
  [[nodiscard]] Extents shape() const;
  [[nodiscard]] std::string_view space() const;
};

inline constexpr std::int64_t kDynamic = INT64_MIN;

struct Function {
  std::vector<Op> ops;            ///< The first is a label, whose results are the parameters.
  std::vector<Type> array_types;  ///< Of the parameters that are memrefs.
  int values = 0;
  bool on_cube = false;
};

/// The functions that a launch starts: one, or the two halves of a kernel that uses both kinds of core.
[[nodiscard]] std::vector<Function> read_entry_functions(std::string_view module);

}  // namespace frit::sim::npu::final_ir
