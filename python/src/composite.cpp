// Composite kernels.

#include "frit/composite.h"

#include <string>
#include <string_view>

#include "casters.h"
#include "formats/composite/sampling.h"

namespace frit::python {
namespace {

using formats::composite::SampledInput;
using formats::composite::Sampling;

Composite parse(const nb::bytes& json, const std::string& label) {
  return Composite::parse({json.c_str(), json.size()}, label);
}

nb::tuple apply_to(const Composite& composite, const Graph& graph, const std::vector<Value>& arguments) {
  const Composite::Results results = composite.apply(graph, arguments);
  return nb::make_tuple(nb::cast(results.outputs, nb::rv_policy::copy),
                        nb::cast(results.stores, nb::rv_policy::copy));
}

}  // namespace

void bind_composite(nb::module_& module) {
  nb::class_<Composite::Port>(module, "Port")
      .def_ro("name", &Composite::Port::name)
      .def_ro("dtype", &Composite::Port::dtype)
      .def_ro("shape", &Composite::Port::shape)
      .def_ro("is_complex", &Composite::Port::is_complex);
  nb::class_<SampledInput>(module, "SampledInput")
      .def_ro("shape", &SampledInput::shape)
      .def_ro("index_bound", &SampledInput::index_bound)
      .def_ro("is_zeroed", &SampledInput::is_zeroed);
  nb::class_<Sampling>(module, "Sampling")
      .def_ro("inputs", &Sampling::inputs)
      .def_ro("mean", &Sampling::mean)
      .def_ro("largest", &Sampling::largest);
  nb::class_<Composite>(module, "Composite")
      .def_static("parse", parse)
      .def_prop_ro("name", &Composite::name)
      .def_prop_ro("inputs", &Composite::inputs)
      .def_prop_ro("outputs", &Composite::outputs)
      .def_prop_ro("is_parallel", &Composite::is_parallel)
      .def("apply", apply_to)
      .def("choose_sampling", formats::composite::choose_sampling);
}

}  // namespace frit::python
