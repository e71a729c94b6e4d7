#include "graph/arguments.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <set>

#include "frit/error.h"
#include "length/rebinding.h"
#include "support/format.h"

namespace frit::graph {
namespace {

/// Whether each axis steps over all that the faster ones reach.
bool has_distinct_elements(const Lengths& shape, const Lengths& strides) {
  std::vector<std::pair<Length, Length>> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.emplace_back(abs(strides[axis]), shape[axis]);
  }
  std::sort(axes.begin(), axes.end());
  Length reach = 0;
  for (const auto& [stride, extent] : axes) {
    if (stride <= reach) return num_elements(shape) == 0;
    reach += stride * (extent - 1);
  }
  return true;
}

void check_update(const Body& body, const Update& update) {
  if (update.result >= body.outputs().size() || update.argument >= body.inputs().size()) {
    throw ValueError(
        text("compile: cannot update input {} with result {}, since the graph has {} inputs and {} results",
             update.argument, update.result, body.inputs().size(), body.outputs().size()));
  }
  const Input& input = body.inputs()[update.argument];
  const Node& target = body[input.node];
  const Node& value = body[body.outputs()[update.result]];
  const std::string what = text("compile: cannot update input {} ('{}') with result {}", update.argument,
                                input.name, update.result);
  if (value.dtype != target.dtype)
    throw TypeError(text("{}: they are {} and {}", what, name_of(target.dtype), name_of(value.dtype)));
  const Lengths corner = update.corner.empty() ? Lengths(target.shape.size()) : update.corner;
  bool fits = value.shape.size() == target.shape.size() && corner.size() == target.shape.size();
  for (std::size_t axis = 0; fits && axis < corner.size(); ++axis)
    fits = corner[axis] >= 0 && corner[axis] <= target.shape[axis] - value.shape[axis];
  if (!fits) {
    throw ShapeError(text("{}: the shape {} at {} does not lie inside {}", what, to_string(value.shape),
                          to_string(corner), to_string(target.shape)));
  }
  if (!has_distinct_elements(value.shape, input.strides))
    throw ValueError(
        text("{}: with the strides {} its elements may coincide", what, to_string(input.strides)));
}

}  // namespace

std::vector<runtime::Parameter> parameters(const Body& body) {
  std::vector<runtime::Parameter> result;
  for (const Input& input : body.inputs()) {
    result.push_back(
        {input.name, body[input.node].dtype, body[input.node].shape.samples(), input.strides.samples()});
  }
  return result;
}

Length offset_of(const Update& update, const Lengths& strides) {
  return std::inner_product(update.corner.begin(), update.corner.end(), strides.begin(), Length(0));
}

std::pair<Length, Length> reach_of(const Body& body, NodeId id) {
  const Lengths strides = body.strides(id);
  Length lowest = 0;
  Length highest = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (body[id].shape[axis] > 1)
      (strides[axis] < 0 ? lowest : highest) += strides[axis] * (body[id].shape[axis] - 1);
  }
  return {lowest, highest};
}

Graph fixed(const Graph& graph) {
  const std::shared_ptr<length::Symbols>& symbols = graph.body().symbols();
  if (!symbols) return graph;
  length::Rebinding rebinding(*symbols, Shape(symbols->all()), length::Rebinding::Mode::Fix);
  return Graph(std::make_shared<Body>(rebound(graph.body(), rebinding)));
}

void check_updates(const Body& body, const std::vector<Update>& updates) {
  std::set<std::size_t> results;
  std::set<std::size_t> arguments;
  for (const Update& update : updates) {
    check_update(body, update);
    if (!results.insert(update.result).second || !arguments.insert(update.argument).second) {
      throw ValueError(
          text("compile: input {} or result {} takes part in two updates", update.argument, update.result));
    }
  }
}

}  // namespace frit::graph
