#include "graph/reference/interpreter.h"
#include "transform/transforms.h"

namespace frit {

Tensors interpret(const Graph& graph, const Tensors& inputs) {
  const Graph primitives = transform::expand(graph);
  Tensors results = evaluate(transform::place_checks(primitives).body(), inputs);
  results.erase(results.begin() + std::ssize(graph.body().outputs()), results.end());
  return results;
}

}  // namespace frit
