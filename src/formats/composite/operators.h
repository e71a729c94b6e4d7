#pragma once

// The meaning of each operator, as frit's ops.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/composite/kernel.h"
#include "frit/ops.h"

namespace frit::formats::composite {

/// Records that a tensor is used as indices below `bound`, so that random arguments can be kept in range.
struct IndexUse {
  Value indices;
  std::int64_t bound;
};

/// What a builder gets: an operator, the values of its operands, and which of its results to build.
struct Call {
  const Operator& op;
  std::vector<Value> x;  ///< The operands.
  std::size_t result;
  /// The result's declared shape, with each run-time extent filled in whose symbol has a value by now.
  Shape shape;
  std::vector<IndexUse>& index_uses;

  [[nodiscard]] DType dtype() const { return op.results[result].dtype; }
  /// These three read an attribute, which is required unless there is a `fallback`. `integers` takes a bare
  /// integer as a list of one.
  [[nodiscard]] Shape integers(std::string_view name, std::optional<Shape> fallback = std::nullopt) const;
  [[nodiscard]] std::int64_t integer(std::string_view name,
                                     std::optional<std::int64_t> fallback = std::nullopt) const;
  [[nodiscard]] std::string string(std::string_view name, const char* fallback = nullptr) const;
  /// Reshapes `value` to the declared shape if the two differ only in axes of extent 1, as (4) and (4, 1) do.
  [[nodiscard]] Value as_declared(const Value& value) const;
};

enum class Kind : std::uint8_t {
  Plain,
  Elementwise,  ///< If one operand is FRACTAL_NZ, the others broadcast against the matrix that it stores.
  Reducing,
  Splitting,  ///< It has several results.
  Storing,    ///< Operand 1 is stored into operand 0, and the last operand is the result.
};

/// The real and imaginary parts of a tensor. A real tensor has only the first.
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
  /// The range of the number of operands, not counting `parameters`.
  std::int64_t fewest;
  std::int64_t most;
  /// The caller casts what it returns to the declared dtype.
  Builder* build;
  /// Used if an operand or the result is complex. Null where that is refused.
  ComplexBuilder* build_complex = nullptr;
  /// The attributes that version 2 passes as constant operands, from position `first_parameter` on. Later
  /// ones may be missing. An empty name is an operand to ignore, since it only repeats the dtype or shape
  /// that the result declares.
  std::vector<std::string_view> parameters{};
  std::int64_t first_parameter = 1;
};

/// Throws for a name that is unknown or not supported.
[[nodiscard]] const Definition& definition_of(std::string_view name);
/// Whether its result exists only to keep a store alive: that of an InplaceAssign with 'fake_output', or of
/// an Assign that declares one element and stores another shape.
[[nodiscard]] bool is_placeholder(const Operator& op);

/// A dtype that holds the values of both. Of a float and an integer dtype, it is the float one.
[[nodiscard]] DType common_dtype(DType a, DType b);

// layouts.cpp
Builder build_reshape, build_broadcast, build_transpose, build_expand_dims, build_tile, build_pad,
    build_unpad;
Builder build_concat, build_split, build_slice, build_strided_slice, build_strided_slice_v2, build_trans_data,
    build_layout_transform;

/// The matrices that a FRACTAL_NZ tensor stores: (..., n, m, 16, 16) becomes (..., 16 m, 16 n), with padding.
[[nodiscard]] Value from_fractal(const Value& x);
[[nodiscard]] Value to_fractal(const Value& x);
/// Lays out `plain` so that it broadcasts against a FRACTAL_NZ tensor as it does against the logical matrix.
[[nodiscard]] Value beside_fractal(const Value& plain, const Shape& fractal);
/// Cuts `axis`, which counts from the end, down to `extent` if it is `extent` padded to a multiple of 16.
[[nodiscard]] Value without_padding(const Value& x, std::int64_t axis, std::int64_t extent);

// indexing.cpp
Builder build_one_hot, build_gather, build_gather_nd, build_segment_sum, build_scatter_add;

// products.cpp
Builder build_matmul, build_convolution, build_pool;

}  // namespace frit::formats::composite
