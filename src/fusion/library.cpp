#include "fusion/library.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "fusion/strides.h"

namespace frit::fusion {
namespace {

using graph::Body;
using graph::Node;
using graph::NodeId;
using graph::Op;
using runtime::LibraryMatmul;

/// A node's elements as strides into a buffer.
struct View {
  NodeId buffer;
  std::int64_t offset;
  Strides strides;
};

View look_through_views(const Body& body, NodeId id, int depth = 0) {
  constexpr int kMaxDepth = 8;
  const Node& node = body[id];
  View whole{id, 0, body.strides(id)};
  if (!is_pure_view(node.op) || node.op == Op::Window || node.op == Op::Innermost || depth == kMaxDepth)
    return whole;
  const View source = look_through_views(body, node.operands[0], depth + 1);
  const Shape& from = body[node.operands[0]].shape;
  if (node.op == Op::Reshape) {
    const std::optional<Strides> strides = reshaped(from, source.strides, node.shape);
    return strides ? View{source.buffer, source.offset, *strides} : whole;
  }
  View view = source;
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (node.op == Op::Broadcast && from[i] == 1) view.strides[i] = 0;
    if (node.op == Op::Permute) view.strides[i] = source.strides[node.ints[i]];
    if (node.op != Op::Slice) continue;
    view.offset += node.ints[2 * i] * source.strides[i];
    view.strides[i] *= node.ints[2 * i + 1];
  }
  return view;
}

/// `view` as a batch of matrices of this shape, if BLAS can read it so.
std::optional<LibraryMatmul::Matrix> as_matrices(const Node& node, const View& view, const Shape& shape) {
  const std::optional<Strides> strides = reshaped(node.shape, view.strides, shape);
  if (!strides) return std::nullopt;
  const std::int64_t batch = shape[0] == 1 ? 0 : (*strides)[0];
  const auto [row, column] = std::pair((*strides)[1], (*strides)[2]);
  const bool is_matrix = (column == 1 && row >= shape[2]) || (row == 1 && column >= shape[1]);
  if (!is_matrix || batch < 0 || std::max(row, column) > std::numeric_limits<std::int32_t>::max())
    return std::nullopt;
  return LibraryMatmul::Matrix{view.buffer, node.dtype, view.offset, row, column, batch};
}

/// Where the library reads an operand: in the array that it is a view of, or else in a dense buffer of its
/// own. Nothing for an argument whose strides the library refuses, since an argument gets no other buffer.
std::optional<LibraryMatmul::Matrix> operand(const Body& body, NodeId id, const Shape& shape) {
  const auto in_place = as_matrices(body[id], look_through_views(body, id), shape);
  if (in_place || body[id].op == Op::Input) return in_place;
  return LibraryMatmul::Matrix{id, body[id].dtype, 0, shape[2], 1, shape[0] == 1 ? 0 : shape[1] * shape[2]};
}

/// A generated kernel runs on the plain multiply-add units, where 2^24 products take a few microseconds. Up
/// to that, and for thin matrices, fusing the neighbours gains more than the library does. A small result is
/// one long sum, which the library does not promise to block.
bool is_large(const LibraryMatmul& call) {
  const std::int64_t thinnest = std::min({call.m, call.n, call.k});
  const double products =
      static_cast<double>(call.m) * static_cast<double>(call.n) * static_cast<double>(call.k);
  if (std::max({call.batch, call.m, call.n, call.k}) > std::numeric_limits<std::int32_t>::max()) return false;
  if (call.batch * call.m * call.n <= 128 * 128) return false;
  return (thinnest > 64 && products * static_cast<double>(call.batch) >= 0x1p24) ||
         (thinnest >= 16 && products >= 0x1p26);
}

}  // namespace

LibraryCalls find_library_calls(const Body& body) {
  const std::vector<int> uses = graph::count_uses(body);
  LibraryCalls calls;
  for (NodeId id = 0; id < body.size(); ++id) {
    const Node& node = body[id];
    if (node.op == Op::Cast && calls.contains(node.operands[0]) && uses[node.operands[0]] == 1) {
      LibraryMatmul& call = calls.at(node.operands[0]);
      if (node.dtype == call.a.dtype) call.c = {id, node.dtype, 0, call.n, 1, call.c.batch_stride};
    }
    if (node.op != Op::MatMul || !is_float(node.dtype) || uses[id] == 0 || num_elements(node.shape) == 0)
      continue;
    const auto [left, right] = std::pair(node.operands[0], node.operands[1]);
    LibraryMatmul call{};
    call.m = node.shape.end()[-2];
    call.n = node.shape.back();
    call.k = body[left].shape.back();
    call.batch = num_elements(node.shape) / (call.m * call.n);
    if (call.k == 0) continue;
    const auto b = operand(body, right, {call.batch, call.k, call.n});
    // A batch that shares its second operand is one tall matrix.
    if (b && b->batch_stride == 0) call.m *= std::exchange(call.batch, 1);
    const auto a = operand(body, left, {call.batch, call.m, call.k});
    if (!a || !b || !is_large(call)) continue;
    call.a = *a;
    call.b = *b;
    call.c = {id, node.dtype, 0, call.n, 1, call.m * call.n};
    calls.emplace(id, call);
  }
  return calls;
}

std::vector<NodeId> find_matrices(const Body& body) {
  const std::vector<int> uses = graph::count_uses(body);
  std::vector<NodeId> matrices;
  for (NodeId id = 0; id < body.size(); ++id) {
    const Node& node = body[id];
    if (node.op != Op::MatMul || !is_float(node.dtype) || uses[id] == 0) continue;
    if (std::min(node.shape.end()[-2], node.shape.back()) == 1) continue;
    for (const NodeId operand : node.operands) {
      // Windows are read in place, from the buffer that they get in any case.
      NodeId source = operand;
      while (is_pure_view(body[source].op) && body[source].op != Op::Window)
        source = body[source].operands[0];
      if (body[source].op == Op::Window) continue;
      const View view = look_through_views(body, operand);
      matrices.push_back(std::min(view.strides.end()[-2], view.strides.back()) == 1 ? view.buffer : operand);
    }
  }
  return matrices;
}

}  // namespace frit::fusion
