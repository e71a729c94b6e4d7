#include "parsers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cctype>
#include <functional>

#include "driver/pipeline.h"
#include "formats/tuning_file.h"
#include "frit/frit.h"
#include "graph/build/einsum.h"
#include "support/check.h"
#include "support/format.h"
#include "support/private_folder.h"
#include "tensors.h"

namespace frit {
namespace {

using Values = std::vector<Value>;

bool is_utf8(std::string_view bytes) {
  int pending = 0;
  for (const char byte : bytes) {
    const int ones = std::countl_one(static_cast<std::uint8_t>(byte));
    if ((ones == 1) != (pending > 0) || ones > 4) return false;
    pending = ones == 1 ? pending - 1 : std::max(ones - 1, 0);
  }
  return pending == 0;
}

bool is_accepted(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    check(is_utf8(error.what()), "a message is not UTF-8");
    return false;
  }
}

void check_same(const Tensor& actual, const Tensor& expected) {
  const testing::AssertionResult same = test::same(actual, expected);
  check(same, same.message());
}

/// Small integers, so that sums are exact in any order.
Value add_input(Graph& graph, Tensors& inputs, const Shape& shape, DType dtype) {
  test::Dice dice(inputs.size());
  inputs.push_back(test::random_tensor(dice, dtype, shape, dense_strides(shape), test::Contents::Whole));
  return graph.input("x", dtype, shape);
}

Device device_for(bool is_gpu) { return is_gpu ? Device::cuda() : Device(); }

/// A program of one kernel, for hints and schedules to steer.
struct Sample {
  std::string_view name;
  Graph graph;
  Tensors inputs;
  Tensor expected;

  Sample(std::string_view label, Value (*body)(const Value&, const Value&))
      : name(label), expected(build(body)) {}

  /// Code for a GPU is only generated.
  void check_with(const CompileOptions& options) const {
    if (options.device.is_cuda()) {
      (void)explain(graph, options);
    } else {
      check_same(compile(graph, options).run(inputs)[0], expected);
    }
  }

 private:
  Tensor build(Value (*body)(const Value&, const Value&)) {
    const Value x = add_input(graph, inputs, {12, 40}, DType::F32);
    graph.output(body(x, add_input(graph, inputs, {40, 12}, DType::F32)));
    return interpret(graph, inputs)[0];
  }
};

const std::vector<Sample>& samples() {
  static const std::vector<Sample> all{
      {"transpose", [](const Value& x, const Value& y) { return x + matrix_transpose(y); }},
      {"rows", [](const Value& x, const Value& /*y*/) { return x - max(x, Axes{1}, true); }},
      {"columns", [](const Value& x, const Value& /*y*/) { return sum(abs(x), Axes{0}); }},
      {"scan", [](const Value& x, const Value& /*y*/) { return scan(x, 1); }},
      {"matmul", [](const Value& x, const Value& y) { return abs(matmul(x, y)); }},
  };
  return all;
}

void apply_schedule(schedule::Part part) {
  const auto sample = std::ranges::find(samples(), part.kernel, &Sample::name);
  if (sample == samples().end()) throw ValueError("it is for no sample");
  CompileOptions options{.device = device_for(part.device == "cuda")};
  part.kernel =
      schedule::kernel_id(driver::lower_program(sample->graph, options).partition.kernels[0].sections[0]);
  options.schedule = Schedule(std::move(part));
  sample->check_with(options);
}

void read_tuning_file(std::string_view source) {
  const Descriptor file(memfd_create("tuning", 0));
  check(write(file.get(), source.data(), source.size()) == std::ssize(source), "cannot write the file");
  const formats::TuningFile read(text("/proc/self/fd/{}", file.get()));
}

/// Subscripts stand in for shapes that are not given: a letter has an extent of its own, and "..." is one
/// axis.
std::vector<Shape> shapes_in(std::string_view source) {
  const std::size_t bar = source.find('|');
  std::vector<Shape> shapes(1);
  int dots = 0;
  for (const char c :
       bar == std::string_view::npos ? source.substr(0, source.find('-')) : source.substr(bar)) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == ',') shapes.emplace_back();
    if (std::isdigit(byte) != 0) shapes.back().push_back(c - '0');
    if (std::isalpha(byte) != 0 || (c == '.' && ++dots % 3 == 0)) shapes.back().push_back(1 + byte % 3);
  }
  return shapes;
}

bool is_small(const Shape& shape) {
  constexpr double kMaxPoints = 2048;
  const auto times = [](double points, std::int64_t extent) {
    return points * static_cast<double>(std::max<std::int64_t>(extent, 1));
  };
  return std::accumulate(shape.begin(), shape.end(), 1.0, times) <= kMaxPoints;
}

/// By the definition: one product for each value of the labels. It wraps, as frit does.
Tensor naive_einsum(const graph::Equation& equation, const Shape& domain, const Tensors& operands) {
  Shape shape;
  for (const graph::Label label : equation.result) shape.push_back(domain[label]);
  Tensor result(DType::U32, shape);
  std::fill_n(result.data<std::uint32_t>(), result.size(), 0);
  const Strides steps = dense_strides(domain);
  for (std::int64_t point = 0, end = num_elements(domain); point < end; ++point) {
    const auto element = [&](const Tensor& x, const graph::Labels& labels) -> std::uint32_t& {
      std::int64_t offset = 0;
      for (std::size_t axis = 0; axis < labels.size(); ++axis) {
        if (x.shape()[axis] > 1) offset += point / steps[labels[axis]] % x.shape()[axis] * x.strides()[axis];
      }
      return x.data<std::uint32_t>()[offset];
    };
    std::uint32_t product = 1;
    for (std::size_t i = 0; i < operands.size(); ++i) product *= element(operands[i], equation.operands[i]);
    element(result, equation.result) += product;
  }
  return result;
}

}  // namespace

bool fuzzers::composite(std::string_view source) {
  return is_accepted([&] {
    const Composite kernel = Composite::parse(source, "file");
    Graph graph;
    Values arguments;
    for (Composite::Port port : kernel.inputs()) {
      std::ranges::replace(port.shape, -1, 3);
      if (port.is_complex) port.shape.push_back(2);
      arguments.push_back(graph.input("x", port.dtype, port.shape));
    }
    const Composite::Results results = kernel.apply(graph, arguments);
    for (const auto* values : {&results.outputs, &results.stores}) {
      for (const std::optional<Value>& value : *values) {
        if (value) graph.output(*value);
      }
    }
    (void)driver::lower_program(graph, {.device = device_for(source.size() % 2 == 1)});
  });
}

bool fuzzers::hint(std::string_view source) {
  CompileOptions options{.device = device_for(source.size() % 2 == 1)};
  if (!is_accepted([&] { options.hint = Hint::from_json(source); })) return false;
  // A hint that was read may be declined, but is never an error.
  samples()[source.size() / 2 % samples().size()].check_with(options);
  return true;
}

bool fuzzers::schedule(std::string_view source) {
  if (source.find("frit-tuning") != std::string_view::npos)
    return is_accepted([&] { read_tuning_file(source); });
  Schedule read;
  if (!is_accepted([&] { read = Schedule::from_json(source); })) return false;
  const std::string written = read.to_json();
  check(Schedule::from_json(written).to_json() == written, "a schedule changes when it is saved and loaded");
  return is_accepted([&] {
    for (const auto& part : read.parts()) apply_schedule(*part);
  });
}

bool fuzzers::einsum(std::string_view source) {
  const std::string_view subscripts = source.substr(0, source.find('|'));
  const std::vector<Shape> shapes = shapes_in(source);
  const bool has_data = std::ranges::all_of(shapes, is_small);
  Graph graph;
  Tensors inputs;
  const bool accepted = is_accepted([&] {
    Values operands;
    for (const Shape& shape : shapes) {
      operands.push_back(has_data ? add_input(graph, inputs, shape, DType::U32)
                                  : graph.input("x", DType::U32, shape));
    }
    graph.output(frit::einsum(subscripts, operands));
  });
  if (!accepted) return false;

  const graph::Equation equation = graph::parse_equation(subscripts, {shapes.begin(), shapes.end()});
  Shape domain(graph::kNumLabels, 1);
  for (const graph::Labels& labels : equation.operands) {
    for (const graph::Label label : labels) domain[label] = equation.extents[label];
  }
  if (has_data && is_small(domain))
    check_same(interpret(graph, inputs)[0], naive_einsum(equation, domain, inputs));
  return true;
}

}  // namespace frit
