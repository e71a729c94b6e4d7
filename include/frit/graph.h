#pragma once

// The graph, which is the compiler's input, and the values in it.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "frit/dtype.h"
#include "frit/length.h"
#include "frit/shape.h"
#include "frit/tensor.h"

namespace frit {

namespace graph {
class Body;
}  // namespace graph

class Value;

/// A pure program over arrays. The functions of ops.h add to it. Copies share the program.
class Graph {
 public:
  Graph();
  explicit Graph(std::shared_ptr<graph::Body> body);

  /// Adds the next argument. Empty `strides` mean row-major.
  Value input(std::string name, DType dtype, Lengths shape, Lengths strides = {});

  /// Adds the next result. Every result gets dense row-major memory of its own.
  void output(const Value& value);

  /// The nodes, for the compiler.
  [[nodiscard]] graph::Body& body() const { return *body_; }

 private:
  std::shared_ptr<graph::Body> body_;
};

/// An array that a graph computes. It keeps its graph alive.
class Value {
 public:
  Value(Graph graph, std::int32_t id);

  [[nodiscard]] DType dtype() const;
  /// Inside a `Function`, this pins the extents that vary, and `lengths` does not.
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] const Lengths& lengths() const;
  [[nodiscard]] std::int64_t rank() const;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] std::int32_t id() const { return id_; }

 private:
  Graph graph_;
  std::int32_t id_;
};

using Values = std::vector<Value>;

/// The graph as text, a node a line.
[[nodiscard]] std::string to_string(const Graph& graph);

/// Evaluates the graph op by op in scalar code: slow, and the reference for what each op means.
[[nodiscard]] Tensors interpret(const Graph& graph, const Tensors& inputs);

}  // namespace frit
