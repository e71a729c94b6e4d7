#pragma once

// What a composite file says, with its three versions brought to one form.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json.h"
#include "frit/scalar.h"
#include "frit/shape.h"

namespace frit::formats::composite {

// Real files stay far below these, with up to 197 operators, 206 operands and 2^28 elements.
inline constexpr std::int64_t kMaxOperators = 100'000;
inline constexpr std::int64_t kMaxListLength = 4096;  ///< Of operands, results, and a constant's values.
inline constexpr std::int64_t kMaxAxes = 32;
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 36;

inline constexpr std::int64_t kRunTime = -1;

/// One mention of a tensor.
struct Declared {
  std::string name;
  DType dtype = DType::F32;  ///< Of each part, if it is complex.
  bool is_complex = false;
  Shape shape;                       ///< A scalar has the shape (1), whichever way the file writes it.
  bool has_no_axes = false;          ///< Whether that way was `[]`.
  std::vector<std::string> symbols;  ///< One for each axis. Empty but for a run-time extent with a name.
  bool is_fractal = false;
  /// A constant's elements, or one that fills it.
  std::optional<std::vector<Scalar>> values;
};

struct Definition;

struct Operator {
  const Definition* definition = nullptr;
  std::string label;  ///< For messages.
  std::vector<Declared> operands;
  std::vector<Declared> results;
  /// An object. It also holds what version 2 passes as constant operands.
  Json attributes = Json::object();

  /// False if it is missing.
  [[nodiscard]] bool flag(std::string_view name) const;
};

struct Kernel {
  std::string label;
  std::string name;
  std::vector<Declared> inputs;
  std::vector<Declared> outputs;
  std::vector<Operator> operators;
  bool is_parallel = false;
};

/// Checks all that needs no operator's meaning: each tensor is defined once, before its uses, and those agree
/// with its definition.
[[nodiscard]] Kernel parse_kernel(std::string_view json, const std::string& label);

/// Whether the shapes are equal, but for run-time extents.
[[nodiscard]] bool agree(const Shape& a, const Shape& b);

}  // namespace frit::formats::composite
