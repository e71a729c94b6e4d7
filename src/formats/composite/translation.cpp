#include "formats/composite/translation.h"

#include <algorithm>
#include <utility>

#include "formats/files.h"
#include "graph/build/build.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "support/format.h"

namespace frit {
namespace formats::composite {
namespace {

template <typename Function>
Parts map_parts(const Parts& parts, Function function) {
  return {function(parts.real), parts.imaginary ? std::optional(function(*parts.imaginary)) : std::nullopt};
}

Value imaginary_of(const Parts& parts) {
  return parts.imaginary ? *parts.imaginary : full_like(parts.real, 0);
}

/// One array, with a last axis for the parts if there are two.
Value interleaved(const Parts& parts, Shape shape) {
  if (!parts.imaginary) return reshape(parts.real, shape);
  shape.push_back(1);
  return concat({reshape(parts.real, shape), reshape(*parts.imaginary, shape)}, -1);
}

Parts converted(const Parts& parts, const Declared& to) {
  if (parts.imaginary && !to.is_complex)
    throw ValueError(
        text("{} is declared as {}, but gets complex values", in_quotes(to.name), name_of(to.dtype)));
  const Value real = astype(parts.real, to.dtype);
  return to.is_complex ? Parts{real, astype(imaginary_of(parts), to.dtype)} : Parts{real};
}

/// Whatever an op refuses is a wrong value in the file.
template <typename Work>
void blaming(const std::string& context, Work work) {
  try {
    work();
  } catch (const ShapeError& error) {
    throw ShapeError(context + ": " + error.what());
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    throw ValueError(context + ": " + error.what());
  }
}

}  // namespace

Translation::Translation(const Kernel& kernel, Graph graph) : kernel_(kernel), graph_(std::move(graph)) {}

Shape Translation::expected(const Declared& tensor) const {
  Shape shape = tensor.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (const auto known = symbols_.find(tensor.symbols[axis]); known != symbols_.end())
      shape[axis] = known->second;
  }
  return shape;
}

bool Translation::admit(const Declared& tensor, const Shape& shape) {
  if (!agree(tensor.shape, shape)) return false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string& symbol = tensor.symbols[axis];
    if (!symbol.empty() && symbols_.emplace(symbol, shape[axis]).first->second != shape[axis]) return false;
  }
  largest_ = std::max(largest_, num_elements(shape));
  return true;
}

void Translation::bind(const Declared& input, const Value& argument) {
  const std::string subject =
      text("{}: argument {} ({})", kernel_.label, tensors_.size(), in_quotes(input.name));
  graph::check_same_graph(subject, graph_, argument);
  Shape shape = argument.shape();
  const bool has_pairs = !shape.empty() && shape.back() == 2;
  if (argument.dtype() != input.dtype || (input.is_complex && !has_pairs)) {
    throw TypeError(
        text("{} must be {}, not {} of shape {}", subject,
             input.is_complex ? "complex64, or float32 with a last axis of 2" : name_of(input.dtype),
             name_of(argument.dtype()), to_string(shape)));
  }
  if (input.is_complex) shape.pop_back();
  if (shape.empty()) shape = {1};
  if (!admit(input, shape))
    throw ShapeError(
        text("{} must have the shape {}, not {}", subject, to_string(expected(input)), to_string(shape)));
  const auto part = [&](std::int64_t i) {
    return reshape(graph::slice_along(argument, argument.rank() - 1, {i, 1}), shape);
  };
  tensors_.emplace(input.name,
                   Entry{input.is_complex ? Parts{part(0), part(1)} : Parts{reshape(argument, shape)}, true});
}

Parts Translation::read(const Declared& tensor) const {
  if (!tensor.values) {
    const Entry& entry = tensors_.at(tensor.name);
    if (!entry.is_placeholder && !agree(tensor.shape, entry.parts.real.shape())) {
      throw ShapeError(text("{} is declared with the shape {}, but has {}", in_quotes(tensor.name),
                            to_string(tensor.shape), to_string(entry.parts.real.shape())));
    }
    return entry.parts;
  }
  const std::vector<Scalar>& values = *tensor.values;
  if (values.size() <= 1)
    return converted({full(graph_, tensor.shape, values.empty() ? 0 : values[0], tensor.dtype)}, tensor);
  std::vector<Value> elements;
  elements.reserve(values.size());
  for (const Scalar& value : values) elements.push_back(full(graph_, {1}, value, tensor.dtype));
  return converted({reshape(concat(elements), tensor.shape)}, tensor);
}

void Translation::store(const Operator& op) {
  const Declared& target = op.operands[0];
  if (target.values || !tensors_.at(target.name).is_input)
    throw ValueError(text("it stores to {}, which is no input of the kernel", in_quotes(target.name)));
  const Shape shape = read(target).real.shape();
  Entry& entry = tensors_.at(target.name);
  entry.parts = map_parts(converted(read(op.operands[1]), target), [&](const Value& x) {
    return graph::without_ones(x.shape()) == graph::without_ones(shape) ? reshape(x, shape)
                                                                        : broadcast_to(x, shape);
  });
  entry.is_stored = true;
}

Parts Translation::build(const Operator& op, std::size_t result, const std::vector<Parts>& operands) {
  Call real{op, {}, result, expected(op.results[result]), index_uses_};
  bool is_complex = op.results[result].is_complex;
  for (const Parts& operand : operands) {
    real.x.push_back(operand.real);
    is_complex = is_complex || operand.imaginary.has_value();
  }
  if (!is_complex) return {op.definition->build(real)};
  if (op.definition->build_complex == nullptr) throw ValueError("it is not supported on complex64");
  Call imaginary = real;
  std::ranges::transform(operands, imaginary.x.begin(), imaginary_of);
  return op.definition->build_complex(real, imaginary);
}

void Translation::add(const Operator& op) {
  const Kind kind = op.definition->kind;
  if (kind == Kind::Storing) store(op);
  std::vector<Parts> operands;
  operands.reserve(op.operands.size());
  for (const Declared& operand : op.operands) operands.push_back(read(operand));
  if (kind == Kind::Storing) operands.erase(operands.begin(), operands.end() - 1);

  const auto fractal = std::ranges::find_if(op.operands, &Declared::is_fractal);
  for (std::size_t i = 0; kind == Kind::Elementwise && fractal != op.operands.end() && i < operands.size();
       ++i) {
    if (op.operands[i].is_fractal) continue;
    // The result's extents hold where a FRACTAL_NZ operand is itself stretched.
    const Shape& declared = op.results[0].shape;
    const bool is_known = op.results[0].is_fractal && std::ranges::count(declared, kRunTime) == 0;
    const Shape blocks = is_known ? declared : read(*fractal).real.shape();
    operands[i] = map_parts(operands[i], [&](const Value& x) { return beside_fractal(x, blocks); });
  }

  for (std::size_t i = 0; i < op.results.size(); ++i) {
    const Declared& result = op.results[i];
    if (is_placeholder(op)) {
      tensors_.emplace(result.name, Entry{.parts = operands[0], .is_placeholder = true});
      continue;
    }
    const Parts parts = map_parts(converted(build(op, i, operands), result),
                                  [](const Value& x) { return x.rank() == 0 ? reshape(x, {1}) : x; });
    if (!admit(result, parts.real.shape())) {
      throw ShapeError(text("its result {} is declared with the shape {}, but its operands give {}",
                            in_quotes(result.name), to_string(expected(result)),
                            to_string(parts.real.shape())));
    }
    tensors_.emplace(result.name, Entry{parts});
  }
}

Composite::Results Translation::run(const std::vector<Value>& arguments) {
  if (arguments.size() != kernel_.inputs.size())
    throw TypeError(text("{}: the kernel takes {} argument(s), not {}", kernel_.label, kernel_.inputs.size(),
                         arguments.size()));
  for (std::size_t i = 0; i < arguments.size(); ++i) bind(kernel_.inputs[i], arguments[i]);
  for (const Operator& op : kernel_.operators) {
    blaming(kernel_.label + ": " + op.label, [&] { add(op); });
    ++progress_;
  }

  Composite::Results results;
  blaming(kernel_.label + ": output_desc", [&] {
    for (const Declared& output : kernel_.outputs) {
      std::optional<Value>& value = results.outputs.emplace_back();
      if (!output.values && tensors_.at(output.name).is_placeholder) continue;
      const Parts parts = read(output);
      value = interleaved(parts, output.has_no_axes ? Shape() : parts.real.shape());
    }
  });
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Entry& entry = tensors_.at(kernel_.inputs[i].name);
    std::optional<Value>& value = results.stores.emplace_back();
    if (entry.is_stored)
      value = reshape(interleaved(entry.parts, entry.parts.real.shape()), arguments[i].shape());
  }
  return results;
}

Composite::Results Translation::run_on_shapes(const std::vector<Shape>& shapes) {
  std::vector<Value> arguments;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    Shape shape = shapes[i];
    if (kernel_.inputs[i].is_complex) shape.push_back(2);
    arguments.push_back(graph_.input(kernel_.inputs[i].name, kernel_.inputs[i].dtype, shape));
  }
  return run(arguments);
}

}  // namespace formats::composite

namespace {

using formats::composite::Declared;
using formats::composite::Kernel;
using formats::composite::Translation;

std::vector<Composite::Port> ports(const std::vector<Declared>& tensors) {
  std::vector<Composite::Port> result;
  result.reserve(tensors.size());
  for (const Declared& each : tensors)
    result.push_back({each.name, each.dtype, each.has_no_axes ? Shape() : each.shape, each.is_complex});
  return result;
}

}  // namespace

Composite::Composite(std::shared_ptr<const Kernel> kernel) : kernel_(std::move(kernel)) {}

Composite Composite::load(const std::string& path) {
  return parse(formats::in_context(path, [&] { return formats::read_file(path); }), path);
}

Composite Composite::parse(std::string_view json, const std::string& label) {
  Composite composite(std::make_shared<const Kernel>(formats::composite::parse_kernel(json, label)));
  std::vector<Shape> shapes;
  for (const Declared& input : composite.kernel().inputs) {
    if (std::ranges::count(input.shape, formats::composite::kRunTime) > 0) return composite;
    shapes.push_back(input.shape);
  }
  Translation(composite.kernel(), Graph()).run_on_shapes(shapes);
  return composite;
}

const std::string& Composite::name() const { return kernel_->name; }
std::vector<Composite::Port> Composite::inputs() const { return ports(kernel_->inputs); }
std::vector<Composite::Port> Composite::outputs() const { return ports(kernel_->outputs); }
bool Composite::is_parallel() const { return kernel_->is_parallel; }

Composite::Results Composite::apply(const Graph& graph, const std::vector<Value>& arguments) const {
  return Translation(*kernel_, graph).run(arguments);
}

}  // namespace frit
