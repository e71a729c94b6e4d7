// Convolution, pooling and attention: the public builders, and the parts that PyTorch's ops are made of.

#include <nanobind/stl/array.h>

#include <optional>

#include "casters.h"
#include "frit/convolution.h"
#include "graph/build/attention.h"
#include "graph/build/convolution.h"
#include "graph/build/pooling.h"

namespace frit::python {

void bind_layers(nb::module_& module) {
  using graph::Convolution;
  using graph::Slidings;
  using Mask = const std::optional<Value>&;
  using Scale = std::optional<double>;

  nb::class_<ConvOptions>(module, "ConvOptions").def(nb::init<Shape, Shape, Shape, std::int64_t, Shape>());
  module.def("conv", conv);
  module.def("conv_transpose", conv_transpose);
  nb::class_<PoolOptions>(module, "PoolOptions").def(nb::init<Shape, Shape>());
  module.def("max_pool", max_pool);
  module.def("avg_pool", avg_pool);

  nb::class_<graph::Sliding>(module, "Sliding")
      .def(nb::init<std::int64_t, std::int64_t, std::int64_t, std::int64_t, Length>());
  nb::class_<Convolution>(module, "Convolution")
      .def(nb::init<std::int64_t, Slidings>())
      .def("results", &Convolution::results)
      .def("data", &Convolution::data)
      .def("filters", &Convolution::filters);
  module.def("windows_along", graph::windows_along);
  module.def("pool_maxima",
             [](const Value& x, const Slidings& all) { return pool(graph::Op::MaxPool, x, all); });
  module.def("pool_sums",
             [](const Value& x, const Slidings& all) { return pool(graph::Op::SumPool, x, all); });
  module.def("pool_winners", graph::pool_winners);
  module.def("unpool", graph::unpool);

  nb::class_<AttentionOptions>(module, "AttentionOptions").def(nb::init<Mask, bool, Scale>());
  module.def("attention", attention);
  module.def("attend", graph::attend);
  module.def("attention_gradients", graph::attention_gradients);
}

}  // namespace frit::python
