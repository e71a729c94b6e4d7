#pragma once

// The meaning of each operator, as frit's ops.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/composite/kernel.h"
#include "frit/ops.h"

namespace frit::formats::composite {

/// A tensor whose elements pick among `bound` places.
struct IndexUse {
  Value indices;
  std::int64_t bound;
};

/// What one result of an operator is built from.
struct Call {
  const Operator& op;
  std::vector<Value> x;
  std::size_t result;
  /// The result's declared shape, with the run-time extents that are known by name.
  Shape shape;
  std::vector<IndexUse>& index_uses;

  [[nodiscard]] DType dtype() const { return op.results[result].dtype; }
  /// A bare integer is a list of one. Without a `fallback`, the attribute is required.
  [[nodiscard]] Shape integers(std::string_view name, std::optional<Shape> fallback = std::nullopt) const;
  [[nodiscard]] std::int64_t integer(std::string_view name,
                                     std::optional<std::int64_t> fallback = std::nullopt) const;
  [[nodiscard]] std::string string(std::string_view name, const char* fallback = nullptr) const;
  /// `value` in the declared shape if only extents of 1 tell the two apart, and otherwise as it is.
  [[nodiscard]] Value as_declared(const Value& value) const;
};

enum class Kind : std::uint8_t {
  Plain,
  Elementwise,  ///< Its plain operands broadcast against the logical matrix of a FRACTAL_NZ one.
  Splitting,    ///< It has several results.
  Storing,      ///< Operand 1 goes into operand 0, and the last operand is the result.
};

/// A complex tensor, or a real one.
struct Parts {
  Value real;
  std::optional<Value> imaginary{};
};

using Builder = Value(const Call& call);
/// Gets the call for the real parts, and that for the imaginary ones.
using ComplexBuilder = Parts(const Call& real, const Call& imaginary);

/// One row of the table of operators.
struct Definition {
  std::string_view name;
  Kind kind;
  std::int64_t fewest;  ///< Operands, not counting the parameters.
  std::int64_t most;
  /// The result is then cast to its declared dtype.
  Builder* build;
  /// Used if an operand or the result is complex. Null where that is refused.
  ComplexBuilder* build_complex = nullptr;
  /// Attributes that may come as operands instead. One without a name repeats what the result declares.
  std::vector<std::string_view> parameters{};
  std::int64_t first_parameter = 1;
};

/// Throws for a name that is unknown or not supported.
[[nodiscard]] const Definition& definition_of(std::string_view name);
[[nodiscard]] bool is_placeholder(const Operator& op);

/// A dtype that holds the values of both, or the float one.
[[nodiscard]] DType common_dtype(DType a, DType b);
[[nodiscard]] Shape without_ones(Shape shape);

// layouts.cpp
Builder build_reshape, build_broadcast, build_transpose, build_expand_dims, build_tile, build_pad,
    build_unpad;
Builder build_concat, build_split, build_strided_slice, build_trans_data, build_layout_transform;

/// The logical matrices of a FRACTAL_NZ tensor, padding included.
[[nodiscard]] Value from_fractal(const Value& x);
[[nodiscard]] Value to_fractal(const Value& x);
/// Lays out `plain` so that it broadcasts against a FRACTAL_NZ tensor as it does against the logical matrix.
[[nodiscard]] Value beside_fractal(const Value& plain, const Shape& fractal);
/// Drops from an axis of a logical matrix the padding that a true extent of `extent` implies.
[[nodiscard]] Value without_padding(const Value& x, std::int64_t axis, std::int64_t extent);

// indexing.cpp
Builder build_one_hot, build_gather, build_gather_nd, build_segment_sum, build_scatter_add;

// products.cpp
Builder build_matmul, build_convolution, build_pool;

}  // namespace frit::formats::composite
