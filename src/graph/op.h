#pragma once

// The graph's ops, and the op table, which has a row of facts for each.

#include <cstdint>
#include <span>
#include <string_view>

#include "frit/scalar.h"

namespace frit {
class Value;
}  // namespace frit

namespace frit::graph {

struct Backward;

/// Every kind of node. The comments give the operands and the meaning of `Node::ints` and `Node::scalar`.
enum class Op : std::uint8_t {
  // Sources.
  Input,     ///< ints: {position in Body::inputs()}.
  Constant,  ///< `scalar`, in the node's dtype, at every element.
  Iota,      ///< ints: {axis}. int64.
  Length,    ///< ints: {a length that varies}, at every element. int64.
  /// A matrix of bools, true on and below the diagonal. Where it is false, what follows from it
  /// may be computed as if every other operand were finite, which lets a sum skip those places.
  Causal,

  // Elementwise and exactly rounded. All operands have the node's shape.
  Copy,
  Cast,
  Bitcast,
  Neg,
  Abs,
  Sign,
  Sqrt,
  Floor,
  Ceil,
  Trunc,
  Round,
  Add,
  Sub,
  Mul,
  Div,
  FloorDiv,
  Remainder,
  Fmod,
  Minimum,
  Maximum,
  CopySign,
  NextAfter,
  Fma,  ///< If `scalar` is true, it may also round its product.
  And,
  Or,
  Xor,
  Not,
  Shl,
  Shr,
  SignBit,
  Eq,
  Ne,
  Lt,
  Le,
  Select,  ///< (condition, a, b).

  // Elementwise maths functions, correct to a few ulp. Pow takes integers too, and is exact for them.
  Rsqrt,
  /// `scalar` is true for a composed op's exp(x - shift), where the shift follows from the maximum of x: a
  /// sum
  /// of those may be rescaled as that maximum grows. If `scalar` is a 16-bit float it says the same, and that
  /// all results that follow are rounded to that.
  Exp,
  Exp2,
  Expm1,
  Log,
  Log1p,
  Log2,
  Log10,
  LogAddExp,
  Pow,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atan2,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Hypot,
  Erf,
  Erfc,

  // Views.
  Broadcast,  ///< The operand has the node's rank; its extents of 1 stretch.
  Reshape,
  Permute,  ///< ints: for each axis of the result, the operand's axis.
  Slice,    ///< ints: start and step of axis 0, then of axis 1, and so on.
  /// ints: {axis, stride, dilation}. The axis becomes (tap, window), which reads `tap * dilation + window *
  /// stride`.
  Window,
  /// The operand, with one of the axes `ints` as the fastest in memory. If none is so already, it is copied
  /// and
  /// the first one is.
  Innermost,
  Pad,     ///< ints: for each axis, how many copies of `scalar` come first.
  Concat,  ///< ints: {axis}.
  Gather,  ///< (x, indices); ints: {axis}. Indices are int64, of the node's shape; x differs only on `axis`.
           ///< If `scalar` is true, here or in a Scatter, another node has checked the indices.

  // (key): uint32 of shape (batch..., 2). ints: {stream}, the third word of the Philox counter. The result
  // starts with the batch axes, and each key's part of it is what that key gives alone.
  RandomBits,

  // Reductions. ints: the reduced axes in rising order, which the result drops. Sum and Prod never see 16-bit
  // floats or bools: builders widen those first.
  Sum,
  Prod,
  Min,
  Max,
  ArgMin,
  ArgMax,

  // (batch..., M, K) and (batch..., K, N), with one dtype and one batch shape, give (batch..., M, N). The
  // result is float32 for 16-bit floats, and otherwise has the operands' dtype. If `scalar` is a 16-bit
  // float,
  // the operands may be rounded to its dtype first, here and in the gradient's matmuls.
  MatMul,

  // ints: {axis, the elementwise op that combines two elements}.
  Scan,     ///< Never sees 16-bit floats.
  Scatter,  ///< (x, indices, updates), the last two shaped as a Gather's result. With Copy, the update wins.

  // Composed ops, which `expand` rewrites into the primitives above. Down to RmsNorm, ints are the axes to
  // work along in rising order, and the first four drop them as reductions do.
  Mean,
  Var,  ///< scalar: the correction.
  Std,  ///< Likewise.
  LogSumExp,
  Softmax,
  LogSoftmax,
  LayerNorm,  ///< (x, weight, bias), all of the node's shape and each of any float dtype; scalar: eps.
  RmsNorm,    ///< (x, weight), likewise.
  Sigmoid,
  Silu,
  Gelu,  ///< ints: {1 for the tanh form, else 0}.
  Relu,
  // These three take and give what graph/build/convolution.h says. ints: the groups, then the slidings.
  Conv,         ///< (data, filters).
  ConvData,     ///< (results, filters).
  ConvFilters,  ///< (data, results).
  MaxPool,      ///< ints: the slidings.
  SumPool,      ///< Likewise.
  StopGradient,
  Dropout,  ///< (x, key); scalar: the rate.
  StandIn,  ///< (x, twin): x, differentiated as if it were its twin, which is equal but for rounding.
  // These three give results a gradient rule of their own. See graph/vjp/custom.h.
  Cotangent,  ///< (result): stands for the result's cotangent in the nodes of a rule.
  Rule,       ///< (arguments..., gradients..., cotangents..., captured...); ints: {arguments, cotangents}.
  Ruled,      ///< (result, rule); ints: {which of the rule's cotangents is its own}. It equals the result.
};

enum class OpKind : std::uint8_t {
  Source,
  Elementwise,
  View,
  Random,
  Reduction,
  Contraction,
  Sequential,
  Composed
};

/// A set of dtypes: bit i stands for `DType(i)`.
using DTypeSet = std::uint16_t;

[[nodiscard]] constexpr DTypeSet set_of(DType dtype) { return 1U << static_cast<unsigned>(dtype); }

/// One row of the op table.
struct OpInfo {
  Op op;
  std::string_view name;  ///< The array API's name where it has one.
  OpKind kind;
  int arity;          ///< -1 for any number of operands.
  DTypeSet accepts;   ///< Dtypes of the data operands.
  int cost = 0;       ///< Roughly the vector instructions that a float32 evaluation takes. 0 for views.
  bool exact = true;  ///< Every correct implementation gives the same bits.
  /// The meaning of an elementwise op on one element.
  Scalar (*eval)(std::span<const Scalar> operands, DType result) = nullptr;
  /// The gradient rule: the node's contribution to one operand's cotangent. Null if no gradient passes.
  Value (*vjp)(const Backward& step) = nullptr;
};

[[nodiscard]] const OpInfo& info(Op op);
[[nodiscard]] std::span<const OpInfo> op_table();
[[nodiscard]] inline bool accepts(Op op, DType dtype) { return (info(op).accepts & set_of(dtype)) != 0; }
/// Whether the op is a view that only changes the index at which its one operand is read.
[[nodiscard]] constexpr bool is_pure_view(Op op) {
  return op == Op::Broadcast || op == Op::Reshape || op == Op::Permute || op == Op::Slice ||
         op == Op::Window || op == Op::Innermost;
}

/// A reduction's identity element. ArgMin, ArgMax and MatMul have those of Min, Max and Sum.
[[nodiscard]] Scalar reduction_identity(Op op, DType dtype);
/// The same for a Scan's combining op. That of Add is -0, unlike a Sum's, so that a scan preserves -0.
[[nodiscard]] Scalar combining_identity(Op op, DType dtype);

}  // namespace frit::graph
