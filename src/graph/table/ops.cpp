#include "graph/op.h"

#include <array>
#include <cmath>

#include "graph/reference/eval.h"
#include "graph/vjp/vjp.h"
#include "support/check.h"

namespace frit::graph {
namespace {

/// The dtypes from `first` to `last` in the order of `DType`.
constexpr DTypeSet range(DType first, DType last) { return 2 * set_of(last) - set_of(first); }

constexpr DTypeSet kAll = range(DType::Bool, DType::F64);
constexpr DTypeSet kNumbers = range(DType::I8, DType::F64);
constexpr DTypeSet kBits = range(DType::Bool, DType::U64);
constexpr DTypeSet kIntegers = range(DType::I8, DType::U64);
constexpr DTypeSet kFloats = range(DType::F16, DType::F64);
constexpr DTypeSet kWideFloats = range(DType::F32, DType::F64);
constexpr bool kInexact = false;

constexpr OpInfo exact(Op op, std::string_view name, int arity, DTypeSet accepts, int cost,
                       eval::Function* eval, vjp::Rule* vjp = nullptr) {
  return {op, name, OpKind::Elementwise, arity, accepts, cost, true, eval, vjp};
}

constexpr OpInfo maths(Op op, std::string_view name, int arity, DTypeSet accepts, int cost,
                       eval::Function* eval, vjp::Rule* vjp = nullptr) {
  return {op, name, OpKind::Elementwise, arity, accepts, cost, kInexact, eval, vjp};
}

/// What it expands into is in transform/expand.cpp.
constexpr OpInfo composed(Op op, std::string_view name, int arity, DTypeSet accepts,
                          vjp::Rule* vjp = nullptr) {
  return {op, name, OpKind::Composed, arity, accepts, 0, kInexact, nullptr, vjp};
}

constexpr OpInfo view(Op op, std::string_view name, int arity, vjp::Rule* vjp) {
  return {op, name, OpKind::View, arity, kAll, 0, true, nullptr, vjp};
}

constexpr OpInfo accumulation(Op op, std::string_view name, vjp::Rule* vjp) {
  return {op, name, OpKind::Reduction, 1, kIntegers | kWideFloats, 1, kInexact, nullptr, vjp};
}

constexpr OpInfo selection(Op op, std::string_view name, int cost, vjp::Rule* vjp = nullptr) {
  return {op, name, OpKind::Reduction, 1, kAll, cost, true, nullptr, vjp};
}

constexpr std::array kTable{
    OpInfo{Op::Input, "input", OpKind::Source, 0, kAll},
    OpInfo{Op::Constant, "constant", OpKind::Source, 0, kAll},
    OpInfo{Op::Iota, "iota", OpKind::Source, 0, kAll, 1},
    OpInfo{Op::Length, "length", OpKind::Source, 0, kAll},
    OpInfo{Op::Causal, "causal_mask", OpKind::Source, 0, set_of(DType::Bool), 2},

    exact(Op::Copy, "copy", 1, kAll, 0, eval::copy, vjp::identity),
    exact(Op::Cast, "astype", 1, kAll, 1, eval::cast, vjp::identity),
    exact(Op::Bitcast, "bitcast", 1, kNumbers, 0, eval::bitcast),
    exact(Op::Neg, "negative", 1, kNumbers, 1, eval::negative, vjp::negative),
    exact(Op::Abs, "abs", 1, kNumbers, 1, eval::abs, vjp::abs),
    exact(Op::Sign, "sign", 1, kNumbers, 4, eval::sign),
    exact(Op::Sqrt, "sqrt", 1, kFloats, 6, eval::rounded<::sqrt>, vjp::sqrt),
    exact(Op::Floor, "floor", 1, kFloats, 1, eval::rounded<::floor>),
    exact(Op::Ceil, "ceil", 1, kFloats, 1, eval::rounded<::ceil>),
    exact(Op::Trunc, "trunc", 1, kFloats, 1, eval::rounded<::trunc>),
    exact(Op::Round, "round", 1, kFloats, 1, eval::rounded<::nearbyint>),
    exact(Op::Add, "add", 2, kNumbers, 1, eval::add, vjp::identity),
    exact(Op::Sub, "subtract", 2, kNumbers, 1, eval::subtract, vjp::subtract),
    exact(Op::Mul, "multiply", 2, kNumbers, 1, eval::multiply, vjp::multiply),
    exact(Op::Div, "divide", 2, kFloats, 5, eval::divide, vjp::divide),
    exact(Op::FloorDiv, "floor_divide", 2, kNumbers, 60, eval::floor_divide),
    exact(Op::Remainder, "remainder", 2, kNumbers, 50, eval::remainder, vjp::remainder),
    exact(Op::Fmod, "fmod", 2, kNumbers, 45, eval::fmod, vjp::fmod),
    exact(Op::Minimum, "minimum", 2, kAll, 2, eval::minimum, vjp::minimum),
    exact(Op::Maximum, "maximum", 2, kAll, 2, eval::maximum, vjp::maximum),
    exact(Op::CopySign, "copysign", 2, kFloats, 2, eval::copysign, vjp::copysign),
    exact(Op::NextAfter, "nextafter", 2, kFloats, 10, eval::nextafter, vjp::nextafter),
    exact(Op::Fma, "fma", 3, kWideFloats, 1, eval::fma, vjp::fma),
    exact(Op::And, "bitwise_and", 2, kBits, 1, eval::bitwise_and),
    exact(Op::Or, "bitwise_or", 2, kBits, 1, eval::bitwise_or),
    exact(Op::Xor, "bitwise_xor", 2, kBits, 1, eval::bitwise_xor),
    exact(Op::Not, "bitwise_invert", 1, kBits, 1, eval::bitwise_invert),
    exact(Op::Shl, "bitwise_left_shift", 2, kIntegers, 2, eval::left_shift),
    exact(Op::Shr, "bitwise_right_shift", 2, kIntegers, 2, eval::right_shift),
    exact(Op::SignBit, "signbit", 1, kFloats, 1, eval::signbit),
    exact(Op::Eq, "equal", 2, kAll, 1, eval::equal),
    exact(Op::Ne, "not_equal", 2, kAll, 1, eval::not_equal),
    exact(Op::Lt, "less", 2, kNumbers, 1, eval::less),
    exact(Op::Le, "less_equal", 2, kNumbers, 1, eval::less_equal),
    exact(Op::Select, "where", 3, kAll, 1, eval::select, vjp::select),

    maths(Op::Rsqrt, "rsqrt", 1, kFloats, 10, eval::rsqrt, vjp::rsqrt),
    maths(Op::Exp, "exp", 1, kFloats, 12, eval::libm<::exp, ::expl>, vjp::exp),
    maths(Op::Exp2, "exp2", 1, kFloats, 11, eval::libm<::exp2, ::exp2l>, vjp::exp2),
    maths(Op::Expm1, "expm1", 1, kFloats, 18, eval::libm<::expm1, ::expm1l>, vjp::expm1),
    maths(Op::Log, "log", 1, kFloats, 18, eval::libm<::log, ::logl>, vjp::log),
    maths(Op::Log1p, "log1p", 1, kFloats, 24, eval::libm<::log1p, ::log1pl>, vjp::log1p),
    maths(Op::Log2, "log2", 1, kFloats, 19, eval::libm<::log2, ::log2l>, vjp::log2),
    maths(Op::Log10, "log10", 1, kFloats, 20, eval::libm<::log10, ::log10l>, vjp::log10),
    maths(Op::LogAddExp, "logaddexp", 2, kFloats, 42, eval::logaddexp, vjp::logaddexp),
    maths(Op::Pow, "pow", 2, kNumbers, 50, eval::pow, vjp::pow),
    maths(Op::Sin, "sin", 1, kFloats, 25, eval::libm<::sin, ::sinl>, vjp::sin),
    maths(Op::Cos, "cos", 1, kFloats, 25, eval::libm<::cos, ::cosl>, vjp::cos),
    maths(Op::Tan, "tan", 1, kFloats, 32, eval::libm<::tan, ::tanl>, vjp::tan),
    maths(Op::Asin, "asin", 1, kFloats, 24, eval::libm<::asin, ::asinl>, vjp::asin),
    maths(Op::Acos, "acos", 1, kFloats, 24, eval::libm<::acos, ::acosl>, vjp::acos),
    maths(Op::Atan, "atan", 1, kFloats, 22, eval::libm<::atan, ::atanl>, vjp::atan),
    maths(Op::Atan2, "atan2", 2, kFloats, 32, eval::atan2, vjp::atan2),
    maths(Op::Sinh, "sinh", 1, kFloats, 26, eval::libm<::sinh, ::sinhl>, vjp::sinh),
    maths(Op::Cosh, "cosh", 1, kFloats, 20, eval::libm<::cosh, ::coshl>, vjp::cosh),
    maths(Op::Tanh, "tanh", 1, kFloats, 22, eval::libm<::tanh, ::tanhl>, vjp::tanh),
    maths(Op::Asinh, "asinh", 1, kFloats, 40, eval::libm<::asinh, ::asinhl>, vjp::asinh),
    maths(Op::Acosh, "acosh", 1, kFloats, 40, eval::libm<::acosh, ::acoshl>, vjp::acosh),
    maths(Op::Atanh, "atanh", 1, kFloats, 32, eval::libm<::atanh, ::atanhl>, vjp::atanh),
    maths(Op::Hypot, "hypot", 2, kFloats, 16, eval::hypot, vjp::hypot),
    maths(Op::Erf, "erf", 1, kFloats, 24, eval::libm<::erf, ::erfl>, vjp::erf),
    maths(Op::Erfc, "erfc", 1, kFloats, 34, eval::libm<::erfc, ::erfcl>, vjp::erfc),

    view(Op::Broadcast, "broadcast_to", 1, vjp::broadcast),
    view(Op::Reshape, "reshape", 1, vjp::reshape),
    view(Op::Permute, "permute_dims", 1, vjp::permute),
    view(Op::Slice, "slice", 1, vjp::slice),
    view(Op::Window, "windows", 1, vjp::window),
    view(Op::Innermost, "innermost", 1, vjp::identity),
    view(Op::Pad, "pad", 1, vjp::pad),
    view(Op::Concat, "concat", -1, vjp::concat),
    view(Op::Gather, "take_along_axis", 2, vjp::gather),

    OpInfo{Op::RandomBits, "random_bits", OpKind::Random, 1, set_of(DType::U32), 40},  // Ten rounds of four.

    accumulation(Op::Sum, "sum", vjp::sum),
    accumulation(Op::Prod, "prod", vjp::prod),
    selection(Op::Min, "min", 2, vjp::extreme),
    selection(Op::Max, "max", 2, vjp::extreme),
    selection(Op::ArgMin, "argmin", 5),
    selection(Op::ArgMax, "argmax", 5),

    OpInfo{Op::MatMul, "matmul", OpKind::Contraction, 2, kNumbers, 1, kInexact, nullptr, vjp::matmul},

    OpInfo{Op::Scan, "scan", OpKind::Sequential, 1, kBits | kWideFloats, 2, kInexact, nullptr, vjp::scan},
    OpInfo{Op::Scatter, "scatter", OpKind::Sequential, 3, kAll, 12, true, nullptr, vjp::scatter},

    composed(Op::Mean, "mean", 1, kFloats, vjp::mean),
    composed(Op::Var, "var", 1, kFloats, vjp::var),
    composed(Op::Std, "std", 1, kFloats, vjp::stddev),
    composed(Op::LogSumExp, "logsumexp", 1, kFloats, vjp::logsumexp),
    composed(Op::Softmax, "softmax", 1, kFloats, vjp::softmax),
    composed(Op::LogSoftmax, "log_softmax", 1, kFloats, vjp::log_softmax),
    composed(Op::LayerNorm, "layer_norm", 3, kFloats, vjp::layer_norm),
    composed(Op::RmsNorm, "rms_norm", 2, kFloats, vjp::rms_norm),
    composed(Op::Sigmoid, "sigmoid", 1, kFloats, vjp::sigmoid),
    composed(Op::Silu, "silu", 1, kFloats, vjp::silu),
    composed(Op::Gelu, "gelu", 1, kFloats, vjp::gelu),
    composed(Op::Relu, "relu", 1, kNumbers, vjp::relu),
    composed(Op::Conv, "conv", 2, kNumbers, vjp::convolution),
    composed(Op::ConvData, "conv_transpose", 2, kNumbers, vjp::convolution),
    composed(Op::ConvFilters, "conv_filters", 2, kNumbers, vjp::convolution),
    composed(Op::MaxPool, "max_pool", 1, kAll, vjp::pool),
    composed(Op::SumPool, "sum_pool", 1, kFloats, vjp::pool),
    composed(Op::StopGradient, "stop_gradient", 1, kAll),
    composed(Op::Dropout, "dropout", 2, kFloats, vjp::dropout),
    composed(Op::StandIn, "stand_in", 2, kFloats, vjp::stand_in),
    composed(Op::Cotangent, "cotangent", 1, kFloats),
    composed(Op::Rule, "rule", -1, kFloats),
    composed(Op::Ruled, "ruled", 2, kFloats),
};

constexpr bool lists_every_op_in_order() {
  for (std::size_t i = 0; i < kTable.size(); ++i) {
    if (kTable[i].op != static_cast<Op>(i)) return false;
  }
  return kTable.back().op == Op::Ruled;
}
static_assert(lists_every_op_in_order());

}  // namespace

const OpInfo& info(Op op) { return kTable[static_cast<std::size_t>(op)]; }

std::span<const OpInfo> op_table() { return kTable; }

Scalar reduction_identity(Op op, DType dtype) {
  // Casts from floats saturate, so the infinities give each integer dtype's extremes.
  switch (op) {
    case Op::Sum:
    case Op::MatMul: return Scalar(0).cast(dtype);
    case Op::Prod: return Scalar(1).cast(dtype);
    case Op::Min:
    case Op::ArgMin: return Scalar(INFINITY).cast(dtype);
    case Op::Max:
    case Op::ArgMax: return dtype == DType::Bool ? Scalar(false) : Scalar(-INFINITY).cast(dtype);
    default: internal_error("not a reduction");
  }
}

Scalar combining_identity(Op op, DType dtype) {
  switch (op) {
    case Op::Mul: return reduction_identity(Op::Prod, dtype);
    case Op::Minimum: return reduction_identity(Op::Min, dtype);
    case Op::Maximum: return reduction_identity(Op::Max, dtype);
    case Op::And: return Scalar(-1).cast(dtype);
    default: return Scalar(-0.0).cast(dtype);
  }
}

}  // namespace frit::graph
