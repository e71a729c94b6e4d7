#include "frit/graph.h"

#include <utility>

#include "frit/error.h"
#include "graph/body.h"
#include "graph/validate.h"
#include "support/format.h"
#include "support/reach.h"

namespace frit {

Graph::Graph() : body_(std::make_shared<graph::Body>()) {}

Graph::Graph(std::shared_ptr<graph::Body> body) : body_(std::move(body)) {}

Value Graph::input(std::string name, DType dtype, Lengths shape, Lengths strides) {
  graph::check_shape("input", shape, dtype);
  if (!strides.empty() && strides.size() != shape.size()) {
    throw ShapeError(text("input: the strides {} do not fit the shape {}; give one for each axis, or none",
                          to_string(strides), to_string(shape)));
  }
  if (!reach_of(shape.samples(), strides.samples(), size_of(dtype))) {
    throw ShapeError(text("input: the strides {} with the shape {} reach offsets that overflow int64",
                          to_string(strides), to_string(shape)));
  }
  return {*this, body_->add_input(std::move(name), dtype, std::move(shape), std::move(strides))};
}

void Graph::output(const Value& value) {
  graph::check_same_graph("output", *this, value);
  body_->add_output(value.id());
}

Value::Value(Graph graph, std::int32_t id) : graph_(std::move(graph)), id_(id) {}

DType Value::dtype() const { return graph_.body()[id_].dtype; }

const Shape& Value::shape() const { return graph_.body().pinned_shape(id_); }

const Lengths& Value::lengths() const { return graph_.body()[id_].shape; }

std::int64_t Value::rank() const { return std::ssize(lengths()); }

}  // namespace frit
