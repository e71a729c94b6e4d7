// What `frit fuzz` needs to look inside a graph, and to reach every op.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "casters.h"
#include "cpu/target.h"
#include "driver/history.h"
#include "frit/ops.h"
#include "graph/body.h"
#include "transform/transforms.h"

namespace frit::python {
namespace {

using graph::Node;
using graph::NodeId;

std::vector<Node> nodes_of(const Graph& graph) {
  std::vector<Node> nodes;
  nodes.reserve(graph.body().size());
  for (NodeId id = 0; id < graph.body().size(); ++id) nodes.push_back(graph.body()[id]);
  return nodes;
}

Graph isolate(const Graph& graph, NodeId id) {
  const graph::Body& body = graph.body();
  if (id < 0 || id >= body.size() || body[id].op == graph::Op::Input)
    throw nb::index_error("the graph computes no such node");
  Graph alone;
  Node node = body[id];
  for (NodeId& operand : node.operands)
    operand = alone.input("", body[operand].dtype, body[operand].shape).id();
  alone.output({alone, alone.body().add(std::move(node))});
  return alone;
}

std::vector<std::string> op_names() {
  std::vector<std::string> names;
  for (const graph::OpInfo& row : graph::op_table()) names.emplace_back(row.name);
  return names;
}

std::vector<std::string> cpu_targets() {
  std::vector<std::string> names;
  for (const Target& target : cpu::runnable_targets()) names.push_back(target.name);
  return names;
}

}  // namespace

void bind_fuzzing(nb::module_& module) {
  nb::class_<Node>(module, "Node")
      .def_prop_ro("op", [](const Node& node) { return std::string(info(node.op).name); })
      .def_prop_ro("dtype", [](const Node& node) { return node.dtype; })
      .def_ro("operands", &Node::operands)
      .def_ro("ints", &Node::ints)
      .def_prop_ro("scalar_bits",
                   [](const Node& node) { return static_cast<std::int64_t>(node.scalar.bits()); })
      .def_prop_ro("size", [](const Node& node) { return num_elements(node.shape).sample(); })
      .def_prop_ro("scalar_dtype", [](const Node& node) {
        return node.scalar == Scalar() ? std::nullopt : std::optional(node.scalar.dtype());
      });

  module.def("nodes_of", nodes_of);
  module.def("outputs_of", [](const Graph& graph) { return graph.body().outputs(); });
  module.def("expand", transform::expand);
  module.def("split_multiply_adds", transform::split_multiply_adds);
  module.def("isolate", isolate);
  module.def("bitcast", bitcast);
  module.def("op_names", op_names);
  module.def("cpu_targets", cpu_targets);
  module.def("assume_changes", driver::assume_changes, nb::arg().none());
}

}  // namespace frit::python
