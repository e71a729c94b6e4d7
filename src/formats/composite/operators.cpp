// The table of operators, and those that are arithmetic or reductions.

#include "formats/composite/operators.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "graph/build/build.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "support/format.h"

namespace frit::formats::composite {
namespace {

using Unary = Value(const Value&);
using Binary = Value(const Value&, const Value&);
using Reduction = Value(const Value&, const ReduceAxes&, bool);

/// What an operator converts its operands to.
enum class Domain : std::uint8_t { Numbers, Floats, Bools };

std::vector<Value> converted(std::span<const Value> values, Domain domain) {
  DType dtype = values[0].dtype();
  for (const Value& value : values) dtype = common_dtype(dtype, value.dtype());
  if (domain == Domain::Numbers && dtype == DType::Bool) dtype = DType::I32;
  if (domain == Domain::Floats && !is_float(dtype)) dtype = DType::F64;
  if (domain == Domain::Bools) dtype = DType::Bool;
  std::vector<Value> result;
  for (const Value& value : values) result.push_back(astype(value, dtype));
  return result;
}

template <Unary* kOp, Domain kDomain = Domain::Floats>
Value unary(const Call& call) {
  return kOp(converted(call.x, kDomain)[0]);
}

/// With more than two operands it rounds after each, as AKG does.
template <Binary* kOp, Domain kDomain = Domain::Numbers>
Value binary(const Call& call) {
  const std::vector<Value> x = converted(call.x, kDomain);
  Value result = x[0];
  for (std::size_t i = 1; i < x.size(); ++i) result = kOp(result, x[i]);
  return result;
}

/// Integers that give an integer are divided exactly, and rounded towards zero.
Value quotient(const Call& call, const std::vector<Value>& operands) {
  const bool is_whole =
      is_integer(call.dtype()) && !is_float(operands[0].dtype()) && !is_float(operands[1].dtype());
  const std::vector<Value> x = converted(operands, is_whole ? Domain::Numbers : Domain::Floats);
  return is_whole ? floor_divide(x[0] - fmod(x[0], x[1]), x[1]) : x[0] / x[1];
}

Value division(const Call& call) { return quotient(call, call.x); }
Value inverse(const Call& call) { return quotient(call, {full_like(call.x[0], 1), call.x[0]}); }

/// AKG's kernels round a tie away from zero. They lack the later form with 'decimals', which MindSpore
/// defines with ties to even.
Value rounded(const Call& call) {
  constexpr std::int64_t kMaxDecimals = 22;
  const std::int64_t decimals = call.integer("decimals", 0);
  const std::int64_t least = is_float(call.x[0].dtype()) ? -kMaxDecimals : 0;
  if (decimals < least || decimals > kMaxDecimals)
    throw ValueError(text("decimals is {}, not from {} to {}", decimals, least, kMaxDecimals));
  if (!is_float(call.x[0].dtype())) return call.x[0];
  const Value x = graph::widen(call.x[0]);
  if (!call.op.parameters.contains("decimals") && call.op.attribute("decimals") == nullptr) {
    const Value whole = trunc(x);
    return where(greater_equal(abs(x - whole), full_like(x, 0.5)), whole + sign(x), whole);
  }
  const double scale = std::pow(10.0, std::abs(decimals));
  const Value result = decimals < 0 ? round(x / scale) * scale : round(x * scale) / scale;
  return where(isfinite(result), result, x);
}

Value fast_gelu(const Value& x) {
  constexpr double kSlope = 1.702;
  const Value wide = graph::widen(x);
  return wide * sigmoid(wide * kSlope);
}

/// The amounts are AKG's.
Value add_min_value(const Call& call) {
  const Value& x = call.x[0];
  if (x.dtype() == DType::F16) return x + 0x1p-24;
  return x.dtype() == DType::F32 ? x + 0x1p-126 : x;
}

Value first(const Call& call) { return call.x[0]; }
Value last(const Call& call) { return call.x.back(); }
Value zeros(const Call& call) { return full_like(call.x[0], 0); }

Value choose(const Value& condition, const Call& call) {
  const std::vector<Value> choices = converted(std::span(call.x).last(2), Domain::Numbers);
  return where(astype(condition, DType::Bool), choices[0], choices[1]);
}

Value select(const Call& call) { return choose(call.x[0], call); }

template <Binary* kCompare>
Value select_by(const Call& call) {
  const std::vector<Value> compared = converted(std::span(call.x).first(2), Domain::Numbers);
  return choose(kCompare(compared[0], compared[1]), call);
}

/// The axes whose removal gives the declared shape, if only one choice does.
Axes implied_axes(const Shape& from, const Shape& to) {
  const auto dropped = [](const Shape& extents, const Shape& kept, bool is_reversed) {
    Axes axes;
    auto next = kept.begin();
    for (std::int64_t i = 0; i < std::ssize(extents); ++i) {
      const std::int64_t axis = is_reversed ? std::ssize(extents) - 1 - i : i;
      if (next != kept.end() && *next == extents[axis]) {
        ++next;
      } else if (extents[axis] != 1) {
        axes.insert(is_reversed ? axes.begin() : axes.end(), axis);
      }
    }
    return axes;
  };
  Axes axes;
  if (from.size() == to.size()) {
    for (std::int64_t axis = 0; axis < std::ssize(from); ++axis) {
      if (to[axis] == 1) axes.push_back(axis);
    }
    return axes;
  }
  const Shape kept = graph::without_ones(to);
  axes = dropped(from, kept, false);
  if (axes != dropped(from, {kept.rbegin(), kept.rend()}, true) || std::ranges::count(to, kRunTime) > 0) {
    throw ValueError(text("its axis must be a constant, since the shapes {} and {} do not decide it",
                          to_string(from), to_string(to)));
  }
  return axes;
}

template <Reduction* kOp>
Value reduction(const Call& call) {
  const bool widens = is_float(call.dtype()) || !is_float(call.x[0].dtype());
  const Value x = widens ? astype(call.x[0], common_dtype(call.x[0].dtype(), call.dtype())) : call.x[0];
  const bool is_given = !call.op.has_run_time_parameters || !call.integers("axis", Axes{}).empty();
  const Axes axes = is_given ? call.integers("axis", Axes{}) : implied_axes(x.shape(), call.shape);
  if (axes.empty() && !is_given) return call.as_declared(kOp(expand_dims(x, 0), Axes{0}, false));
  if (axes.empty() && call.op.flag("skip_mode")) return call.x[0];
  return call.as_declared(kOp(x, axes.empty() ? ReduceAxes() : axes, call.op.flag("keep_dims")));
}

/// AKG's kernel asks whether an element is above zero.
Value any_positive(const Value& x, const ReduceAxes& axes, bool keepdims) {
  return any(x.dtype() == DType::Bool ? x : greater(x, full_like(x, 0)), axes, keepdims);
}

template <Combine kCombine>
Value cumulative(const Call& call) {
  Value x = call.x[0];
  const std::int64_t axis = graph::resolve_axis("axis", call.integer("axis", 0), x.rank());
  const std::int64_t extent = x.shape()[axis];
  if (extent == 0) return x;
  const Slice order = call.op.flag("reverse") ? Slice{extent - 1, extent, -1} : Slice{0, extent, 1};
  x = graph::slice_along(x, axis, order);
  if (call.op.flag("exclusive")) {
    x = graph::slice_along(x, axis, {.count = extent - 1});
    x = graph::pad_along(x, axis, 1, 0, kCombine == Combine::Add ? 0 : 1);
  }
  return graph::slice_along(scan(x, axis, kCombine), axis, order);
}

// Complex numbers.

Parts each_part(const Call& real, const Call& imaginary) {
  Builder* const build = real.op.definition->build;
  return {build(real), build(imaginary)};
}

Parts complex_cast(const Call& real, const Call& imaginary) {
  if (real.dtype() == DType::Bool)
    return {bitwise_or(astype(real.x[0], DType::Bool), astype(imaginary.x[0], DType::Bool))};
  return real.op.results[0].is_complex ? each_part(real, imaginary) : Parts{real.x[0]};
}

Parts complex_of(const Call& real, const Call& /*imaginary*/) {
  const std::vector<Value> parts = graph::broadcast_together("Complex", real.x);
  return {parts[0], parts[1]};
}

Parts real_part(const Call& real, const Call& /*imaginary*/) { return {real.x[0]}; }
Parts imaginary_part(const Call& /*real*/, const Call& imaginary) { return {imaginary.x[0]}; }
Parts magnitude(const Call& real, const Call& imaginary) { return {hypot(real.x[0], imaginary.x[0])}; }

Parts complex_product(const Call& real, const Call& imaginary) {
  const std::vector<Value> re = converted(real.x, Domain::Floats);
  const std::vector<Value> im = converted(imaginary.x, Domain::Floats);
  return {re[0] * re[1] - im[0] * im[1], re[0] * im[1] + im[0] * re[1]};
}

/// In float64, where the square of a float32 neither overflows nor vanishes.
Parts complex_quotient(const Call& real, const Call& imaginary) {
  const auto wide = [](const Value& x) { return astype(x, DType::F64); };
  const Value a = wide(real.x[0]);
  const Value b = wide(imaginary.x[0]);
  const Value c = wide(real.x[1]);
  const Value d = wide(imaginary.x[1]);
  const Value norm = c * c + d * d;
  return {(a * c + b * d) / norm, (b * c - a * d) / norm};
}

Value not_complex(const Call& /*call*/) { throw ValueError("its result must be complex64"); }

const std::vector<Definition>& table() {
  using enum Kind;
  using enum Domain;
  static const std::vector<std::string_view> of_reductions = {"axis", "keep_dims", "skip_mode"};
  static const std::vector<Definition> rows = {
      {"Add", Elementwise, 2, 2, binary<add>, each_part},
      {"TensorAdd", Elementwise, 2, 2, binary<add>, each_part},
      {"AddN", Elementwise, 1, kMaxListLength, binary<add>, each_part},
      {"Sub", Elementwise, 2, 2, binary<subtract>, each_part},
      {"Mul", Elementwise, 2, 2, binary<multiply>, complex_product},
      {"RealDiv", Elementwise, 2, 2, division, complex_quotient},
      {"Div", Elementwise, 2, 2, division, complex_quotient},
      {"FloorDiv", Elementwise, 2, 2, binary<floor_divide>},
      {"Mod", Elementwise, 2, 2, binary<fmod>},
      {"FloorMod", Elementwise, 2, 2, binary<remainder>},
      {"Maximum", Elementwise, 2, 2, binary<maximum>},
      {"Minimum", Elementwise, 2, 2, binary<minimum>},
      {"Pow", Elementwise, 2, 2, binary<pow>},
      {"Atan2", Elementwise, 2, 2, binary<atan2, Floats>},

      {"Neg", Elementwise, 1, 1, unary<negative, Numbers>, each_part},
      {"Abs", Elementwise, 1, 1, unary<abs, Numbers>, magnitude},
      {"Sign", Elementwise, 1, 1, unary<sign, Numbers>},
      {"Floor", Elementwise, 1, 1, unary<floor, Numbers>},
      {"Round", Elementwise, 1, 1, rounded, nullptr, {"decimals"}},
      {"Reciprocal", Elementwise, 1, 1, inverse},
      {"Sqrt", Elementwise, 1, 1, unary<sqrt>},
      {"Rsqrt", Elementwise, 1, 1, unary<rsqrt>},
      {"Exp", Elementwise, 1, 1, unary<exp>},
      {"Expm1", Elementwise, 1, 1, unary<expm1>},
      {"Log", Elementwise, 1, 1, unary<log>},
      {"Sin", Elementwise, 1, 1, unary<sin>},
      {"Cos", Elementwise, 1, 1, unary<cos>},
      {"Tanh", Elementwise, 1, 1, unary<tanh>},
      {"Asin", Elementwise, 1, 1, unary<asin>},
      {"ACos", Elementwise, 1, 1, unary<acos>},
      {"Atan", Elementwise, 1, 1, unary<atan>},
      {"Asinh", Elementwise, 1, 1, unary<asinh>},
      {"Acosh", Elementwise, 1, 1, unary<acosh>},
      {"Erf", Elementwise, 1, 1, unary<erf>},
      {"FastGeLU", Elementwise, 1, 1, unary<fast_gelu>},
      {"AddMinValue", Elementwise, 1, 1, add_min_value},

      {"Equal", Elementwise, 2, 2, binary<equal>},
      {"NotEqual", Elementwise, 2, 2, binary<not_equal>},
      {"Less", Elementwise, 2, 2, binary<less>},
      {"LessEqual", Elementwise, 2, 2, binary<less_equal>},
      {"Greater", Elementwise, 2, 2, binary<greater>},
      {"GreaterEqual", Elementwise, 2, 2, binary<greater_equal>},
      {"IsNan", Elementwise, 1, 1, unary<isnan>},
      {"IsInf", Elementwise, 1, 1, unary<isinf>},
      {"IsFinite", Elementwise, 1, 1, unary<isfinite>},
      {"LogicalAnd", Elementwise, 2, 2, binary<bitwise_and, Bools>},
      {"LogicalOr", Elementwise, 2, 2, binary<bitwise_or, Bools>},
      {"LogicalNot", Elementwise, 1, 1, unary<bitwise_invert, Bools>},
      {"Select", Elementwise, 3, 3, select},
      {"SelectGT", Elementwise, 4, 4, select_by<greater>},
      {"SelectGE", Elementwise, 4, 4, select_by<greater_equal>},
      {"SelectLT", Elementwise, 4, 4, select_by<less>},
      {"SelectLE", Elementwise, 4, 4, select_by<less_equal>},

      {"Cast", Plain, 1, 1, first, complex_cast, {""}},
      {"EquivFormat", Plain, 1, 1, first, each_part},
      {"ZerosLike", Plain, 1, 1, zeros, each_part},
      {"Complex", Elementwise, 2, 2, not_complex, complex_of},
      {"CReal", Plain, 1, 1, first, real_part},
      {"CImag", Plain, 1, 1, zeros, imaginary_part},
      {"Assign", Storing, 2, 2, last, each_part},
      {"InplaceAssign", Storing, 3, 3, last, each_part},

      {"ReduceSum", Reducing, 1, 1, reduction<sum>, each_part, of_reductions},
      {"ReduceProd", Reducing, 1, 1, reduction<prod>, nullptr, of_reductions},
      {"ReduceMax", Reducing, 1, 1, reduction<max>, nullptr, of_reductions},
      {"ReduceMin", Reducing, 1, 1, reduction<min>, nullptr, of_reductions},
      {"ReduceAll", Reducing, 1, 1, reduction<all>, nullptr, of_reductions},
      {"ReduceAny", Reducing, 1, 1, reduction<any>, nullptr, of_reductions},
      {"ElemAll", Plain, 1, 1, reduction<all>},
      {"ElemAny", Plain, 1, 1, reduction<any_positive>},
      {"Argmax", Reducing, 1, 1, reduction<argmax>, nullptr, {"axis"}},
      {"Argmin", Reducing, 1, 1, reduction<argmin>, nullptr, {"axis"}},
      {"CumSum", Plain, 1, 1, cumulative<Combine::Add>, each_part, {"axis", "exclusive", "reverse"}},
      {"CumProd", Plain, 1, 1, cumulative<Combine::Multiply>, nullptr, {"axis", "exclusive", "reverse"}},

      {"Reshape", Plain, 1, 1, build_reshape, each_part, {""}},
      {"BroadcastTo", Plain, 1, 1, build_broadcast, each_part, {""}},
      {"Transpose", Plain, 1, 1, build_transpose, each_part, {"perm"}},
      {"ExpandDims", Plain, 1, 1, build_expand_dims, each_part, {"axis"}},
      {"Tile", Plain, 1, 1, build_tile, each_part, {"multiples"}},
      {"PadAkg", Plain, 1, 1, build_pad},
      {"UnPadAkg", Plain, 1, 1, build_unpad, each_part},
      {"Concat", Plain, 1, kMaxListLength, build_concat, each_part},
      {"Split", Splitting, 1, 1, build_split, each_part},
      {"StridedSlice", Plain, 1, 1, build_strided_slice, each_part, {"begin", "end", "strides"}},
      {"StridedSliceV2", Plain, 1, 1, build_strided_slice_v2, each_part, {"begin", "end", "axes", "strides"}},
      {"Slice", Plain, 1, 1, build_slice, each_part, {"begin", "size"}},
      {"TransData", Plain, 1, 1, build_trans_data},
      {"LayoutTransform", Plain, 1, 1, build_layout_transform},

      {"OneHot", Plain, 3, 3, build_one_hot, nullptr, {"depth"}},
      {"Gather", Plain, 2, 2, build_gather, nullptr, {"axis", "batch_dims"}, 2},
      {"GatherNd", Plain, 2, 2, build_gather_nd},
      {"UnsortedSegmentSum", Plain, 2, 2, build_segment_sum, nullptr, {"num_segments"}, 2},
      {"TensorScatterAdd", Plain, 3, 3, build_scatter_add},

      {"MatMul", Plain, 2, 3, build_matmul},
      {"BatchMatMul", Plain, 2, 3, build_matmul},
      {"Conv2D", Plain, 2, 2, build_convolution},
      {"Pool2D", Plain, 1, 1, build_pool},
  };
  return rows;
}

Field required_attribute(const Operator& op, std::string_view name) {
  if (const Field* value = op.attribute(name)) return *value;
  throw ValueError(text("the attribute '{}' is missing", name));
}

}  // namespace

const Definition& definition_of(std::string_view name) {
  const auto found = std::ranges::find(table(), name, &Definition::name);
  if (found != table().end()) return *found;
  if (name == "Custom")
    throw ValueError("Custom is not supported: frit does not run source code from a file");
  if (name == "StandardNormal") {
    throw ValueError(
        "StandardNormal is not supported: frit's random numbers need a key; make the draw an input");
  }
  if (name.starts_with("CSR"))
    throw ValueError("the CSR operators are not supported: frit has no sparse arrays");
  throw ValueError("unknown operator");
}

bool is_placeholder(const Operator& op) {
  if (op.definition->name == "Assign")
    return op.results[0].shape == Shape{1} && !agree(op.operands[1].shape, {1});
  return op.definition->name == "InplaceAssign" && op.flag("fake_output");
}

DType common_dtype(DType a, DType b) {
  if (a == b || b == DType::Bool) return a;
  if (a == DType::Bool) return b;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (is_unsigned_int(a) && is_unsigned_int(b)) return std::max(a, b);
  return is_float(a) ? std::max({a, b, DType::F32}) : DType::I64;
}

Shape Call::integers(std::string_view name, std::optional<Shape> fallback) const {
  Shape list;
  if (const auto lifted = op.parameters.find(name); lifted != op.parameters.end()) {
    list = lifted->second;
  } else if (fallback && op.attribute(name) == nullptr) {
    return *fallback;
  } else {
    const Field value = required_attribute(op, name);
    if (!value.json().is_array()) return {value.integer()};
    for (const Field& item : value.items()) list.push_back(item.integer());
  }
  if (std::ssize(list) > kMaxAxes)
    throw ValueError(text("the attribute '{}' is longer than the limit of {}", name, kMaxAxes));
  return list;
}

std::int64_t Call::integer(std::string_view name, std::optional<std::int64_t> fallback) const {
  const Shape list = integers(name, fallback ? std::optional(Shape{*fallback}) : std::nullopt);
  if (list.size() != 1)
    throw ValueError(text("the attribute '{}' must be one integer, not {}", name, to_string(list)));
  return list[0];
}

std::string Call::string(std::string_view name, const char* fallback) const {
  return fallback != nullptr && op.attribute(name) == nullptr ? fallback
                                                              : required_attribute(op, name).string();
}

Value Call::as_declared(const Value& value) const {
  if (agree(value.shape(), shape)) return value;
  const Shape extents = graph::without_ones(value.shape());
  if (!agree(extents, graph::without_ones(shape))) return value;
  Shape fitted = shape;
  auto next = extents.begin();
  for (std::int64_t& extent : fitted) extent = extent == 1 ? 1 : *next++;
  return reshape(value, fitted);
}

}  // namespace frit::formats::composite
