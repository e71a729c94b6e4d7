#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "formats/composite/operators.h"
#include "support/format.h"

namespace frit::formats::composite {
namespace {

void check_count(std::size_t count, std::int64_t limit, std::string_view what) {
  if (static_cast<std::int64_t>(count) > limit)
    throw ValueError(text("{} {} are more than the limit of {}", count, what, limit));
}

DType read_dtype(const std::string& name) {
  for (int i = 0; i < kNumDTypes; ++i) {
    if (name_of(static_cast<DType>(i)) == name) return static_cast<DType>(i);
  }
  throw ValueError(text("the data_type {} is not supported", in_quotes(name)));
}

Shape read_shape(const Field& list) {
  const std::vector<Field> items = list.items();
  check_count(items.size(), kMaxAxes, "axes");
  Shape shape;
  double size = 1;
  for (const Field& item : items) {
    shape.push_back(item.integer());
    if (shape.back() < kRunTime)
      throw ValueError(text("the extent {} is negative; only -1 stands for a run-time extent", shape.back()));
    size *= static_cast<double>(std::max<std::int64_t>(shape.back(), 1));
  }
  if (size > kMaxElements)
    throw ValueError(
        text("the shape {} has more than the limit of {} elements", to_string(shape), kMaxElements));
  return shape;
}

Scalar read_number(const Field& value) {
  if (value.json().is_boolean()) return value.boolean();
  if (value.json().is_number_unsigned()) return value.json().get<std::uint64_t>();
  if (value.json().is_number_integer()) return value.integer();
  if (value.json().is_string()) {  // JSON has no numbers for "inf", "-Infinity" or "nan".
    const std::string_view word = value.string();
    double number = 0;
    if (std::from_chars(word.begin(), word.end(), number).ptr == word.end() && !std::isfinite(number))
      return number;
  }
  return value.number();
}

/// Whether an integer dtype holds the number, but for its fraction.
bool has_room(DType dtype, const Scalar& number) {
  const int bits = 8 * static_cast<int>(size_of(dtype)) - (is_signed_int(dtype) ? 1 : 0);
  const double whole = std::trunc(number.to_double());
  if (is_float(number.dtype()))
    return whole >= (is_signed_int(dtype) ? -std::ldexp(1, bits) : 0) && whole < std::ldexp(1, bits);
  const Scalar held = number.cast(dtype);
  return held.cast(number.dtype()) == number && (held.to_double() < 0) == (whole < 0);
}

std::vector<Scalar> read_values(const Field& value, const Declared& tensor) {
  if (std::ranges::count(tensor.shape, kRunTime) > 0) throw ValueError("a constant has a run-time extent");
  const std::int64_t size = num_elements(tensor.shape);
  if (size == 0) return {};  // The newest files write garbage for an empty list.
  if (!value.json().is_array()) return {read_element(value, tensor.dtype)};
  const std::vector<Field> items = value.items();
  check_count(items.size(), kMaxListLength, "values");
  if (std::ssize(items) != size)
    throw ValueError(text("{} values do not fill the shape {}", items.size(), to_string(tensor.shape)));
  std::vector<Scalar> values;
  values.reserve(items.size());
  for (const Field& item : items) values.push_back(read_element(item, tensor.dtype));
  return values;
}

Declared read_tensor(const Field& json) {
  Declared tensor;
  tensor.name = json["tensor_name"].string();
  in_context("the tensor " + in_quotes(tensor.name), [&] {
    const std::string type = json["data_type"].string();
    tensor.is_complex = type == "complex64";
    tensor.dtype = tensor.is_complex ? DType::F32 : read_dtype(type);
    tensor.shape = read_shape(json["shape"]);
    tensor.has_no_axes = tensor.shape.empty();
    if (tensor.has_no_axes) tensor.shape = {1};
    tensor.symbols.resize(tensor.shape.size());
    const std::optional<Field> symbols = json.find("symbolic_shape");
    for (std::size_t axis = 0; symbols && axis < tensor.shape.size(); ++axis) {
      if (tensor.shape[axis] != kRunTime) continue;
      const std::vector<Field> names = symbols->items();
      if (names.size() != tensor.shape.size()) throw ValueError("symbolic_shape has another rank");
      const std::string& symbol = names[axis].string();
      if (symbol != "-1") tensor.symbols[axis] = symbol;
    }
    const std::optional<Field> format = json.find("format");
    tensor.is_fractal = format && format->string() == "FRACTAL_NZ" && tensor.shape.size() >= 4;
    if (const std::optional<Field> value = json.find("value")) tensor.values = read_values(*value, tensor);
  });
  return tensor;
}

/// Flattens the lists of ports.
std::vector<Declared> read_tensors(const std::optional<Field>& list) {
  std::vector<Declared> tensors;
  if (!list) return tensors;
  for (const Field& port : list->items()) {
    if (!port.json().is_array()) {
      tensors.push_back(read_tensor(port));
      continue;
    }
    for (const Field& tensor : port.items()) tensors.push_back(read_tensor(tensor));
  }
  return tensors;
}

/// Version 2 passes as constant operands what earlier versions give as attributes. This moves them from
/// `op.operands` to `op.parameters`.
void lift_parameters(Operator& op) {
  const Definition& definition = *op.definition;
  const std::vector<std::string_view>& names = definition.parameters;
  const std::int64_t count = std::ssize(op.operands) - definition.most;
  if (count < 1 || count > std::ssize(names)) return;
  const auto first = op.operands.begin() + definition.first_parameter;
  for (std::int64_t i = 0; i < count; ++i) {
    const Declared& operand = first[i];
    if (names[i].empty()) continue;
    if (is_float(operand.dtype) || (!operand.values && definition.kind != Kind::Reducing))
      throw ValueError(text("its {}, {}, must be a constant of integers", names[i], in_quotes(operand.name)));
    if (!operand.values) {
      op.has_run_time_parameters = true;
      continue;
    }
    const std::int64_t size = num_elements(operand.shape);
    check_count(size, kMaxListLength, "values");
    Shape& list = op.parameters[names[i]];
    for (std::int64_t k = 0; k < size; ++k)
      list.push_back((*operand.values)[k % operand.values->size()].to_int());
  }
  op.operands.erase(first, first + count);
}

void read_operator(const Field& json, Operator& op) {
  const Definition& definition = *op.definition;
  op.operands = read_tensors(json.find("input_desc"));
  op.results = read_tensors(json["output_desc"]);
  check_count(op.operands.size(), kMaxListLength, "operands");
  check_count(op.results.size(), kMaxListLength, "results");
  lift_parameters(op);
  if (std::ssize(op.operands) < definition.fewest || std::ssize(op.operands) > definition.most) {
    throw ValueError(text("it takes {}{} operand(s), not {}", definition.fewest,
                          definition.most > definition.fewest ? text(" to {}", definition.most) : "",
                          op.operands.size()));
  }
  if (op.results.empty() || (op.results.size() > 1 && definition.kind != Kind::Splitting))
    throw ValueError(text("it cannot have {} results", op.results.size()));
  // Some real files write {} for no attributes.
  const std::optional<Field> attributes = json.find("attr");
  if (attributes && attributes->json() != Json::object()) {
    for (const Field& attribute : attributes->items()) {
      const std::optional<Field> value = attribute.find("value");
      if (!value) continue;
      const std::string_view name = attribute["name"].string();
      op.attributes.try_emplace(name, value->json(), name);
    }
  }
}

std::string describe(const Declared& tensor) {
  return text("{} {}", tensor.is_complex ? "complex64" : name_of(tensor.dtype), to_string(tensor.shape));
}

/// The tensors that have been defined so far.
class Scope {
 public:
  void define(const Declared& tensor, bool is_placeholder = false) {
    if (!entries_.emplace(tensor.name, Entry{&tensor, is_placeholder}).second)
      throw ValueError(text("the tensor {} is defined twice", in_quotes(tensor.name)));
  }

  void use(const Declared& tensor) const {
    if (tensor.values) return;
    const auto found = entries_.find(tensor.name);
    if (found == entries_.end()) {
      throw ValueError(text(
          "the tensor {} is dangling: it is no input or result of an earlier operator, and has no 'value'",
          in_quotes(tensor.name)));
    }
    const Declared& defined = *found->second.tensor;
    if (found->second.is_placeholder) return;
    if (defined.dtype != tensor.dtype || defined.is_complex != tensor.is_complex ||
        !agree(defined.shape, tensor.shape)) {
      throw ShapeError(text("the tensor {} is declared as {} here, but its type and shape were {}",
                            in_quotes(tensor.name), describe(tensor), describe(defined)));
    }
  }

 private:
  struct Entry {
    const Declared* tensor;
    bool is_placeholder;
  };
  std::unordered_map<std::string_view, Entry> entries_;
};

void read_kernel(const Field& root, Kernel& kernel) {
  if (!root.json().is_object() || !root.find("op_desc"))
    throw ValueError("it is no composite kernel, which is a JSON object with a list 'op_desc'");
  if (const std::optional<Field> version = root.find("version"); version && version->integer(0) > 2)
    throw ValueError(text("version {} of the format is unknown; frit reads 0, 1 and 2", version->integer()));
  if (const std::optional<Field> name = root.find("op")) kernel.name = name->string();
  kernel.is_parallel = root.find("parallel_fusion").has_value();

  Scope scope;
  in_context("input_desc", [&] {
    kernel.inputs = read_tensors(root.find("input_desc"));
    for (const Declared& input : kernel.inputs) scope.define(input);
  });
  const std::vector<Field> operators = root["op_desc"].items();
  check_count(operators.size(), kMaxOperators, "operators");
  kernel.operators.reserve(operators.size());
  for (const Field& json : operators) {
    const std::string place = text("operator {}", kernel.operators.size());
    Operator& op = kernel.operators.emplace_back();
    const std::string name = in_context(place, [&] { return json["name"].string(); });
    op.label = text("{} ({})", place, in_quotes(name));
    in_context(op.label, [&] {
      op.definition = &definition_of(name);
      read_operator(json, op);
      for (const Declared& operand : op.operands) scope.use(operand);
      for (const Declared& result : op.results) scope.define(result, is_placeholder(op));
    });
  }
  const Field outputs = root["output_desc"];
  in_context("output_desc", [&] {
    kernel.outputs = read_tensors(outputs);
    for (const Declared& output : kernel.outputs) scope.use(output);
  });
}

}  // namespace

Scalar read_element(const Field& value, DType dtype) {
  const Scalar number = read_number(value);
  if (is_integer(dtype) && !has_room(dtype, number))
    throw ValueError(text("the value {} does not fit {}", to_string(number), name_of(dtype)));
  return number.cast(dtype);
}

const Field* Operator::attribute(std::string_view name) const {
  const auto found = attributes.find(name);
  return found == attributes.end() ? nullptr : &found->second;
}

bool Operator::flag(std::string_view name) const {
  if (const auto lifted = parameters.find(name); lifted != parameters.end())
    return !lifted->second.empty() && lifted->second[0] != 0;
  const Field* value = attribute(name);
  if (value == nullptr) return false;
  return value->json().is_number_integer() ? value->integer(0, 1) == 1 : value->boolean();
}

bool agree(const Shape& a, const Shape& b) {
  return std::ranges::equal(
      a, b, [](std::int64_t x, std::int64_t y) { return x == y || x == kRunTime || y == kRunTime; });
}

Kernel parse_kernel(std::string_view json, const std::string& label) {
  Kernel kernel;
  kernel.label = label;
  in_context(label, [&] {
    kernel.tree = parse_json(json, NonFinite::AsStrings);
    read_kernel(Field(*kernel.tree), kernel);
  });
  return kernel;
}

}  // namespace frit::formats::composite
