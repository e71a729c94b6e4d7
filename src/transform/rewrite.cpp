#include "transform/rewrite.h"

#include <utility>

#include "support/interrupt.h"

namespace frit::transform {

Graph rewrite(const Graph& source, const Rule& rule) {
  const graph::Body& body = source.body();
  const std::vector<int> uses = count_uses(body);
  std::vector<graph::NodeId> replacement(body.size());
  Graph result;
  for (graph::NodeId id = 0; id < body.size(); ++id) {
    check_interrupt();
    if (body[id].op == graph::Op::Input) {
      const graph::Input& input = body.inputs()[body[id].ints[0]];
      replacement[id] = result.body().add_input(input.name, body[id].dtype, body[id].shape, input.strides);
    } else if (uses[id] > 0) {
      graph::Node node = body[id];
      for (graph::NodeId& operand : node.operands) operand = replacement[operand];
      replacement[id] = rule(result, id, std::move(node));
    }
  }
  for (const graph::NodeId output : body.outputs()) result.body().add_output(replacement[output]);
  for (const auto& [indices, extent] : body.checks()) result.body().add_check({replacement[indices], extent});
  return result;
}

Graph without_dead_nodes(const Graph& source) {
  return rewrite(source, [](const Graph& result, graph::NodeId /*id*/, graph::Node node) {
    return result.body().add(std::move(node));
  });
}

}  // namespace frit::transform
