// Programs that read byte-swapped and misaligned arrays where they lie, and so convert only what they use.

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "bindings.h"
#include "casters.h"
#include "graph/build/build.h"
#include "graph/validate.h"
#include "loop/bits.h"
#include "transform/differentiate.h"

namespace frit::python {
namespace {

/// The strides of an array in bytes, and whether its bytes are swapped.
using RawLayout = std::pair<Strides, bool>;

/// For each node, about how many of its elements the graph's results and checks depend on.
Lengths count_needed(const graph::Body& body) {
  Lengths needed(body.size());
  const auto all = [&](graph::NodeId id) { return num_elements(body[id].shape); };
  const auto need = [&](graph::NodeId id, Length count) {
    needed[id] += smaller(count, all(id) - needed[id]);
  };
  for (const graph::NodeId output : body.outputs()) need(output, all(output));
  for (const graph::IndexCheck& check : body.checks()) need(check.indices, all(check.indices));
  for (graph::NodeId id = body.size(); id-- > 0;) {
    if (needed[id] == 0) continue;
    const graph::OpKind kind = info(body[id].op).kind;
    const bool is_one_for_one = kind == graph::OpKind::View || kind == graph::OpKind::Elementwise;
    for (const graph::NodeId operand : body[id].operands)
      need(operand, is_one_for_one ? needed[id] : all(operand));
  }
  return needed;
}

/// Exchanges the halves of each unsigned integer, then the halves of each half, and so on down to bytes.
Value with_bytes_swapped(Value bits) {
  for (int half = 4 * size_of(bits.dtype()); half >= 8; half /= 2) {
    const std::uint64_t low_halves = UINT64_MAX / ((std::uint64_t{1} << half) + 1);
    const Value mask = full_like(bits, Scalar(low_halves).cast(bits.dtype()));
    const Value by = full_like(bits, half);
    bits = bitwise_or(bitwise_left_shift(bitwise_and(bits, mask), by),
                      bitwise_and(bitwise_right_shift(bits, by), mask));
  }
  return bits;
}

/// Adds an input of `word`s, one or more for each element of `like`, and returns the elements.
Value read_words(Graph& graph, const std::string& name, const graph::Node& like, const RawLayout& layout,
                 DType word) {
  const int count = size_of(like.dtype) / size_of(word);
  Lengths shape = like.shape;
  Strides strides = layout.first;
  for (std::int64_t& stride : strides) stride /= size_of(word);
  if (count > 1) {
    shape.push_back(count);
    strides.push_back(1);
  }
  const Value words = graph.input(name, word, shape, strides);
  const auto part = [&](int at) {
    const Value one = count > 1 ? graph::slice_along(words, words.rank() - 1, {at, 1}) : words;
    return astype(reshape(one, like.shape), loop::unsigned_dtype(like.dtype));
  };
  Value bits = part(0);
  for (int at = 1; at < count; ++at)
    bits = bitwise_or(bits, bitwise_left_shift(part(at), full_like(bits, at * loop::width_of(word))));
  return bitcast(layout.second ? with_bytes_swapped(bits) : bits, like.dtype);
}

/// The widest unsigned dtype whose size divides that of an element, and every stride.
DType word_of(DType dtype, const Strides& strides) {
  std::int64_t bytes = size_of(dtype);
  for (const std::int64_t stride : strides) bytes = std::gcd(bytes, stride);
  return bytes == 1 ? DType::U8 : bytes == 2 ? DType::U16 : bytes == 4 ? DType::U32 : DType::U64;
}

std::pair<Graph, std::vector<bool>> with_raw_inputs(const Graph& source,
                                                    const std::map<std::size_t, RawLayout>& layouts) {
  const graph::Body& body = source.body();
  const Lengths needed = count_needed(body);
  Graph result;
  std::vector<Value> arguments;
  std::vector<bool> is_raw(body.inputs().size());
  for (const graph::Input& input : body.inputs()) {
    const graph::Node& node = body[input.node];
    if (const auto found = layouts.find(arguments.size()); found != layouts.end()) {
      const DType word = word_of(node.dtype, found->second.first);
      const int words = size_of(node.dtype) / size_of(word);
      // Reading a word apart from its neighbours takes about as long as copying an element.
      if (words == 1 ||
          (needed[input.node] <= num_elements(node.shape) / words && node.shape.size() < graph::kMaxRank)) {
        is_raw[arguments.size()] = true;
        arguments.push_back(read_words(result, input.name, node, found->second, word));
        continue;
      }
    }
    arguments.push_back(result.input(input.name, node.dtype, node.shape, input.strides));
  }
  for (const Value& output : transform::call(result, source, arguments)) result.output(output);
  return {result, is_raw};
}

}  // namespace

void bind_raw_inputs(nb::module_& module) { module.def("with_raw_inputs", with_raw_inputs); }

}  // namespace frit::python
