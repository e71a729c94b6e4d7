// Differentiation: within a graph under `jit`, and as separate forward and backward programs in eager mode.
// Batching is here too, since it shares the questions about what depends on what.

#include <algorithm>

#include "casters.h"
#include "frit/gradient.h"
#include "graph/dependence.h"
#include "graph/vjp/custom.h"
#include "graph/vjp/vjp.h"
#include "transform/batch.h"
#include "transform/differentiate.h"

namespace frit::python {
namespace {

using transform::Cotangent;
using transform::Halves;

bool depends_on(const Values& values, const Values& origins) {
  if (origins.empty()) return false;
  const std::vector<bool> reached = downstream(origins[0].graph().body(), graph::ids_of(origins));
  return std::ranges::any_of(values, [&](const Value& value) {
    return &value.graph().body() == &origins[0].graph().body() && reached[value.id()];
  });
}

Values checked_indices(const Graph& graph) {
  Values indices;
  for (const graph::IndexCheck& check : graph.body().checks()) indices.emplace_back(graph, check.indices);
  return indices;
}

Halves split_vjp(const Graph& graph, const std::vector<bool>& wanted, bool saves_inputs) {
  return transform::split_vjp(graph, wanted,
                              saves_inputs ? transform::Saving::Inputs : transform::Saving::FewestBytes);
}

transform::Cotangents pull_back(const std::vector<Value>& outputs, const std::vector<Cotangent>& cotangents,
                                const std::vector<Value>& inputs, bool with_masks) {
  transform::Cotangents gradients = transform::pull_back(outputs, cotangents, inputs, with_masks);
  if (!with_masks || inputs.empty()) return gradients;
  return transform::with_small_masks(inputs[0].graph(), std::move(gradients));
}

}  // namespace

void bind_gradients(nb::module_& module) {
  nb::class_<Cotangent>(module, "Cotangent")
      .def(nb::init<Value, std::optional<Value>>(), nb::arg(), nb::arg().none())
      .def_ro("value", &Cotangent::value, nb::rv_policy::copy)
      .def_ro("mask", &Cotangent::mask, nb::rv_policy::copy);
  nb::class_<Halves>(module, "Halves")
      .def_ro("forward", &Halves::forward)
      .def_ro("backward", &Halves::backward)
      .def_ro("saved", &Halves::saved)
      .def_ro("active", &Halves::active)
      .def_ro("is_linear", &Halves::is_linear);

  module.def("alias", graph::alias);
  module.def("stop_gradient", stop_gradient);
  module.def("vjp", vjp);
  module.def("pull_back", pull_back);
  module.def("softmax_gradient", graph::softmax_gradient);
  module.def("log_softmax_gradient", graph::log_softmax_gradient);
  module.def("norm_gradient", graph::norm_gradient);
  module.def("split_vjp", split_vjp);
  module.def("call", transform::call);
  module.def("call_backward", transform::call_backward);

  module.def("cotangent_of", graph::cotangent_of);
  module.def("with_rule", graph::with_rule);
  module.def("has_rule", [](const Graph& graph) { return graph::has_rule(graph.body()); });
  module.def("example_of", transform::example_of);
  module.def("batched", transform::batched);
  module.def("depends_on", depends_on);
  module.def("checked_indices", checked_indices);
}

}  // namespace frit::python
