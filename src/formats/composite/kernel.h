#pragma once

// A composite file, which is MindSpore's JSON description of one fused kernel, as plain structs. They are the
// same for versions 0, 1 and 2 of the format.

#include <cstdint>
#include <map>
#include <memory>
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

/// In a shape, an extent that the arguments decide.
inline constexpr std::int64_t kRunTime = -1;

/// A tensor as the file declares it. The file repeats the declaration wherever the tensor is used.
struct Declared {
  std::string name;
  DType dtype = DType::F32;  ///< For a complex tensor, that of the real and imaginary parts.
  bool is_complex = false;
  Shape shape;               ///< A scalar has the shape (1), whether the file writes `[]` or `[1]`.
  bool has_no_axes = false;  ///< Whether the file writes `[]`.
  /// For each axis, the name of its run-time extent, or "". Axes with the same name have the same extent.
  std::vector<std::string> symbols;
  /// Whether it is in Ascend's FRACTAL_NZ layout, which stores a matrix as 16x16 blocks, padded with zeros.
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
  /// By name. They point into `Kernel::tree`.
  std::map<std::string_view, Field> attributes;
  /// The attributes that came as constant operands, as they do in version 2. They take precedence.
  std::map<std::string_view, Shape> parameters;
  /// Whether a reduction's parameters came as operands that are no constants. Its shapes then say what they
  /// are.
  bool has_run_time_parameters = false;

  /// Null if it is missing.
  [[nodiscard]] const Field* attribute(std::string_view name) const;
  /// A boolean attribute, which is false if it is missing.
  [[nodiscard]] bool flag(std::string_view name) const;
};

struct Kernel {
  std::shared_ptr<const Json> tree;
  std::string label;  ///< Stands for the file in messages.
  std::string name;
  std::vector<Declared> inputs;
  std::vector<Declared> outputs;
  std::vector<Operator> operators;
  bool is_parallel = false;  ///< Whether the file has the key 'parallel_fusion'.
};

/// Checks that each tensor is defined once, before its uses, and that every use declares the same dtype and
/// shape. Whether an operator's operands give its declared result is left to `Translation`.
[[nodiscard]] Kernel parse_kernel(std::string_view json, const std::string& label);

/// A number, a boolean or a word such as "-inf", rounded to `dtype`. An integer dtype must have room for it.
[[nodiscard]] Scalar read_element(const Field& value, DType dtype);

/// Whether the shapes are equal, but for run-time extents.
[[nodiscard]] bool agree(const Shape& a, const Shape& b);

}  // namespace frit::formats::composite
