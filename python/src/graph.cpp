// Graphs and their ops.

#include <map>
#include <string>
#include <vector>

#include "casters.h"
#include "frit/contraction.h"
#include "frit/ops.h"
#include "gpu_array.h"
#include "graph/arguments.h"
#include "graph/build/build.h"
#include "graph/build/splice.h"
#include "graph/memory_order.h"

namespace frit::python {
namespace {

template <typename Function>
using ByName = std::map<std::string, Function*>;

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define FRIT_NAMED(op) {#op, frit::op}

// `unary` and `binary` list the ops whose builders do more than add one node. Others are in the table of ops.

Value unary(const std::string& name, const Value& x) {
  static const ByName<Value(const Value&)> builders = {
      FRIT_NAMED(abs),   FRIT_NAMED(square),   FRIT_NAMED(reciprocal), FRIT_NAMED(floor),
      FRIT_NAMED(ceil),  FRIT_NAMED(trunc),    FRIT_NAMED(round),      FRIT_NAMED(isnan),
      FRIT_NAMED(isinf), FRIT_NAMED(isfinite), FRIT_NAMED(signbit),    FRIT_NAMED(sigmoid),
      FRIT_NAMED(silu),  FRIT_NAMED(relu)};
  return builders.contains(name) ? builders.at(name)(x) : graph::apply_named(name, {x});
}

Value binary(const std::string& name, const Value& a, const Value& b) {
  static const ByName<Value(const Value&, const Value&)> builders = {
      FRIT_NAMED(add),        FRIT_NAMED(multiply), FRIT_NAMED(pow),          FRIT_NAMED(minimum),
      FRIT_NAMED(maximum),    FRIT_NAMED(equal),    FRIT_NAMED(not_equal),    FRIT_NAMED(less),
      FRIT_NAMED(less_equal), FRIT_NAMED(greater),  FRIT_NAMED(greater_equal)};
  return builders.contains(name) ? builders.at(name)(a, b) : graph::apply_named(name, {a, b});
}

Value reduce(const std::string& name, const Value& x, const ReduceAxes& axes, bool keepdims) {
  static const ByName<Value(const Value&, const ReduceAxes&, bool)> ops = {
      FRIT_NAMED(sum),    FRIT_NAMED(prod), FRIT_NAMED(min), FRIT_NAMED(max),  FRIT_NAMED(argmin),
      FRIT_NAMED(argmax), FRIT_NAMED(any),  FRIT_NAMED(all), FRIT_NAMED(mean), FRIT_NAMED(logsumexp)};
  return ops.at(name)(x, axes, keepdims);
}

#undef FRIT_NAMED

std::vector<Slice> box_of(const Lengths& starts, const Lengths& counts, const Lengths& steps) {
  std::vector<Slice> slices;
  slices.reserve(starts.size());
  for (std::size_t axis = 0; axis < starts.size(); ++axis) {
    slices.push_back({.start = starts[axis], .count = counts.at(axis), .step = steps.at(axis)});
  }
  return slices;
}

Value slice_by(const Value& x, const Lengths& starts, const Lengths& counts, const Lengths& steps) {
  return slice(x, box_of(starts, counts, steps));
}

Value part_of(const Value& x, const Lengths& starts, const Lengths& counts, const Lengths& steps) {
  return graph::part_of(x, box_of(starts, counts, steps));
}

Value with_part(const Value& x, const Lengths& starts, const Lengths& counts, const Lengths& steps,
                const Value& part) {
  return graph::with_part(x, box_of(starts, counts, steps), part);
}

Graph with_inputs_first(const Graph& graph, const std::vector<std::size_t>& positions) {
  Graph copy;
  copy.body() = graph::with_inputs_first(graph.body(), positions);
  return copy;
}

std::vector<Axes> memory_orders(const Graph& graph, const std::vector<Value>& values) {
  const std::vector<Axes> all = graph::choose_memory_orders(graph.body()).orders;
  std::vector<Axes> orders;
  orders.reserve(values.size());
  for (const Value& value : values) orders.push_back(all[value.id()]);
  return orders;
}

Value input_like(Graph& graph, std::string name, nb::handle array) {
  const bool is_ndarray = PyArray_Check(array.ptr());
  if (!is_ndarray && GpuArray::from(array) == nullptr) throw nb::type_error("an input must be an array");
  const Tensor like = tensor_of(is_ndarray ? readable(array) : nb::borrow(array));
  return graph.input(std::move(name), like.dtype(), like.shape(), like.strides());
}

bool is_in_argument(const Value& value) {
  using graph::Op;
  const graph::Node* node = &value.graph().body()[value.id()];
  // The limit keeps the time linear in the number of writes.
  for (int depth = 0; depth < 16; ++depth) {
    if (node->op != Op::Scatter && node->op != Op::Reshape && node->op != Op::Permute) break;
    node = &value.graph().body()[node->operands[0]];
  }
  return node->op == Op::Input || node->op == Op::Scatter;
}

}  // namespace

void bind_graph(nb::module_& module) {
  const nb::object value_type = make_value_type();
  module.attr("Value") = value_type;
  value_type.attr("is_constant") = nb::handle(&PyProperty_Type)(
      nb::cpp_function([](const Value& value) { return graph::constant_value(value).has_value(); }));
  value_type.attr("is_in_argument") = nb::handle(&PyProperty_Type)(nb::cpp_function(is_in_argument));
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def("input", input_like)
      .def("strided_input", &Graph::input)
      .def("output", &Graph::output)
      .def("with_inputs_first", with_inputs_first)
      .def("fixed", graph::fixed)
      .def("memory_orders", memory_orders)
      .def("full", full)
      .def("iota", iota);

  module.def("unary", unary);
  module.def("binary", binary);
  module.def("length_like", length_like);
  module.def("astype", astype);
  module.def("clip", clip);
  module.def("fma", nb::overload_cast<const Value&, const Value&, const Value&>(frit::fma));
  module.def("where", where);

  module.def("broadcast_to", broadcast_to);
  module.def("reshape", reshape);
  module.def("permute_dims", permute_dims);
  module.def("slice", slice_by);
  module.def("part_of", part_of);
  module.def("with_part", with_part);
  module.def("unslice_along", graph::unslice_along);
  module.def("tile", tile);
  module.def("pad", pad);
  module.def("concat", concat);
  module.def("take_along_axis", take_along_axis);
  module.def("one_hot", one_hot);

  nb::enum_<Combine>(module, "Combine")
      .value("replace", Combine::Replace)
      .value("add", Combine::Add)
      .value("multiply", Combine::Multiply)
      .value("minimum", Combine::Minimum)
      .value("maximum", Combine::Maximum)
      .value("bitwise_and", Combine::And)
      .value("bitwise_or", Combine::Or)
      .value("bitwise_xor", Combine::Xor);
  module.def("scan", scan);
  module.def("scatter", scatter);

  module.def("reduce", reduce);
  module.def("var", var);
  module.def("std", stddev);
  module.def("softmax", softmax);
  module.def("log_softmax", log_softmax);
  module.def("layer_norm", layer_norm);
  module.def("rms_norm", rms_norm);
  module.def("gelu", gelu);
  module.def("dropout", dropout);

  module.def("matmul", matmul);
  module.def("tensordot", nb::overload_cast<const Value&, const Value&, std::int64_t, bool>(tensordot));
  module.def("tensordot_along",
             nb::overload_cast<const Value&, const Value&, const Axes&, const Axes&, bool>(tensordot));
  module.def("einsum", [](const std::string& subscripts, const std::vector<Value>& operands) {
    return einsum(subscripts, operands);
  });

  module.def("split", random::split);
  module.def("uniform", random::uniform);
  module.def("normal", random::normal);
  module.def("bernoulli", random::bernoulli);
}

}  // namespace frit::python
