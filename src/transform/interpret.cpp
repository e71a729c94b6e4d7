#include "graph/reference/interpreter.h"
#include "transform/transforms.h"

namespace frit {

Tensors interpret(const Graph& graph, const Tensors& inputs) {
  const Graph primitives = transform::expand(graph);
  return evaluate(primitives.body(), inputs);
}

}  // namespace frit
