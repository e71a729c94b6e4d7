// Matrix products, and the operators that work on sliding windows.

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/composite/operators.h"
#include "frit/contraction.h"
#include "graph/build/convolution.h"
#include "graph/build/pooling.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "support/format.h"

namespace frit::formats::composite {
namespace {

/// For sizes, strides, dilations and paddings. No product of one with an extent overflows.
constexpr std::int64_t kMaxWindow = std::int64_t{1} << 20;

/// The last `kCount` entries of an attribute. A single one stands for all.
template <std::size_t kCount>
std::array<std::int64_t, kCount> window_attribute(const Call& call, std::string_view name,
                                                  std::int64_t least) {
  Shape list = call.integers(name, Shape{least});
  if (list.size() <= 1) list.assign(kCount, list.empty() ? least : list[0]);
  if (list.size() < kCount || std::ranges::min(list) < least || std::ranges::max(list) > kMaxWindow) {
    throw ValueError(text("the attribute '{}' is {}; it takes {} integers from {} to {}", name,
                          to_string(list), kCount, least, kMaxWindow));
  }
  std::array<std::int64_t, kCount> result{};
  std::copy(list.end() - kCount, list.end(), result.begin());
  return result;
}

/// Floats stay unrounded until the result is cast.
Value product(const Call& call, const Value& a, const Value& b) {
  const DType factors = common_dtype(a.dtype(), b.dtype());
  const DType sums = graph::working_dtype(common_dtype(factors, call.dtype()));
  return matmul(astype(a, factors), astype(b, factors), sums);
}

bool is_fractal(const Call& call, std::size_t operand, std::string_view attribute) {
  return call.op.operands[operand].is_fractal ||
         (call.string(attribute, "") == "FRACTAL_NZ" && call.x[operand].rank() >= 4);
}

/// Of NHWC `images` with (out, height, width, in) `filters`.
Value convolve(const Call& call, const Value& images, const Value& filters, std::int64_t groups,
               std::string_view padding) {
  const Shape& data = images.shape();
  const Shape& filter = filters.shape();
  if (data.size() != 4 || filter.size() != 4 || groups < 1 || filter[0] % groups != 0 ||
      data[3] % groups != 0 || data[3] / groups != filter[3]) {
    throw ShapeError(text(
        "NHWC data of shape {} and (out, height, width, in) weights of shape {} do not fit, in {} group(s)",
        to_string(data), to_string(filter), groups));
  }
  const auto stride = window_attribute<2>(call, "stride", 1);
  const auto dilation = window_attribute<2>(call, "dilation", 1);
  const auto [top, bottom, left, right] = window_attribute<4>(call, padding, 0);
  const graph::Convolution conv{
      groups,
      {graph::slide("the filter", data[1], filter[1], stride[0], dilation[0], top, bottom),
       graph::slide("the filter", data[2], filter[2], stride[1], dilation[1], left, right)}};
  // Floats stay unrounded until the result is cast.
  const DType common = common_dtype(images.dtype(), filters.dtype());
  const DType sums = graph::working_dtype(common_dtype(common, call.dtype()));
  const DType factors = is_narrow_float(common) && sums == DType::F32 ? common : sums;
  const auto operand = [&](const Value& x) {
    graph::check_dtype("a convolution", factors, info(graph::Op::Conv).accepts);
    return permute_dims(astype(x, factors), {0, 3, 1, 2});
  };
  return permute_dims(conv.results(operand(images), operand(filters)), {0, 2, 3, 1});
}

/// AKG's form for a CPU, in which channels are cut into blocks. The data are (image, block, row, column,
/// channel), and the weights (out block, in block, row, column, in channel, out channel).
Value convolve_blocks(const Call& call, std::int64_t groups) {
  const Shape& data = call.x[0].shape();
  const Shape& filter = call.x[1].shape();
  const std::int64_t channels = data[1] * data[4];
  Value weights = call.x[1];
  if (call.op.flag("is_depth_wise")) {
    // The two axes of inputs only say how many results each channel has.
    if (channels == 0 || filter[0] * filter[5] / channels != filter[1] * filter[4])
      throw ShapeError(
          text("depthwise weights of shape {} do not fit {} channels", to_string(filter), channels));
    weights = graph::slice_along(graph::slice_along(weights, 1, {0, 1}), 4, {0, 1});
    groups = channels;
  }
  const Value images =
      reshape(permute_dims(call.x[0], {0, 2, 3, 1, 4}), {data[0], data[2], data[3], channels});
  const Value filters =
      reshape(permute_dims(weights, {0, 5, 2, 3, 1, 4}),
              {filter[0] * filter[5], filter[2], filter[3], weights.shape()[1] * weights.shape()[4]});
  // AKG's kernel reads 'pad', which may also be one number beside a 'pad_list'.
  const bool has_pad = call.integers("pad", Shape()).size() == 4 || call.op.attribute("pad_list") == nullptr;
  const Value y = convolve(call, images, filters, groups, has_pad ? "pad" : "pad_list");
  return permute_dims(reshape(y, {data[0], y.shape()[1], y.shape()[2], filter[0], filter[5]}),
                      {0, 3, 1, 2, 4});
}

}  // namespace

Value build_matmul(const Call& call) {
  const bool is_left_fractal = is_fractal(call, 0, "left_format");
  const bool is_right_fractal = is_fractal(call, 1, "right_format");
  Value a = is_left_fractal ? from_fractal(call.x[0]) : call.x[0];
  Value b = is_right_fractal ? from_fractal(call.x[1]) : call.x[1];
  if (call.op.flag("transpose_a")) a = matrix_transpose(a);
  if (call.op.flag("transpose_b")) b = matrix_transpose(b);
  if (is_left_fractal && b.rank() > 1) a = without_padding(a, -1, b.shape()[b.rank() - 2]);
  if (is_right_fractal) b = without_padding(b, -2, a.shape().back());

  Value result = product(call, a, b);
  const bool is_padded = (is_left_fractal || is_right_fractal) && result.rank() > 1;
  if (call.x.size() > 2) {
    if (is_padded)
      result = without_padding(result, -1, call.x[2].shape().back() > 1 ? call.x[2].shape().back() : 0);
    result = result + astype(call.x[2], result.dtype());
  }
  result = astype(result, call.dtype());
  if (call.op.results[0].is_fractal && result.rank() > 1) return to_fractal(result);
  if (!is_padded || call.shape.size() < 2) return result;
  return without_padding(without_padding(result, -1, call.shape.back()), -2, call.shape.end()[-2]);
}

Value build_convolution(const Call& call) {
  const std::int64_t groups = call.integer("groups", call.integer("group", 1));
  if (call.x[0].rank() == 5 && call.x[1].rank() == 6) return convolve_blocks(call, groups);
  return convolve(call, call.x[0], call.x[1], groups, "pad_list");
}

Value build_pool(const Call& call) {
  const std::string type = call.string("pool_type");
  const std::string layout = call.string("data_layout");
  if (type != "max" && type != "avg")
    throw ValueError(text("pool_type is {}, not 'max' or 'avg'", in_quotes(type)));
  if ((layout != "NHWC" && !layout.starts_with("NCHW")) || call.x[0].rank() < 4)
    throw ShapeError(
        text("cannot pool the shape {} in the layout {}", to_string(call.x[0].shape()), in_quotes(layout)));
  const std::int64_t rows = layout == "NHWC" ? 1 : 2;
  const bool is_max = type == "max";
  const Value x = is_max || is_float(call.x[0].dtype()) ? call.x[0] : astype(call.x[0], DType::F64);
  if (call.op.flag("global")) return (is_max ? max : mean)(x, Axes{rows, rows + 1}, true);

  const auto size = window_attribute<2>(call, "kernel_size", 1);
  const auto stride = window_attribute<2>(call, "strides", 1);
  const auto padding = window_attribute<4>(call, "pad", 0);  // Top, left, bottom, right.
  graph::Slidings slidings;
  for (const std::int64_t i : {0, 1}) {
    const std::int64_t after = padding[2 + i] + (call.op.flag("round_mode") ? stride[i] - 1 : 0);
    slidings.push_back(
        graph::slide("the pool", x.shape()[rows + i], size[i], stride[i], 1, padding[i], after));
  }
  const Axes order = graph::concatenated(graph::other_axes({rows, rows + 1}, x.rank()), {rows, rows + 1});
  const Value maps = permute_dims(x, order);
  const Value pooled =
      is_max ? graph::pool(graph::Op::MaxPool, maps, slidings)
             : astype(graph::pool(graph::Op::SumPool, graph::widen(maps), slidings) / (size[0] * size[1]),
                      x.dtype());
  return permute_dims(pooled, graph::inverse_permutation(order));
}

}  // namespace frit::formats::composite
