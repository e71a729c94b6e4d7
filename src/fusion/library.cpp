#include "fusion/library.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "fusion/strides.h"
#include "length/estimate.h"
#include "transform/recompute.h"

namespace frit::fusion {
namespace {

using graph::Body;
using graph::Node;
using graph::NodeId;
using graph::Op;
using graph::OpKind;

/// A node's elements as strides into a buffer.
struct View {
  NodeId buffer;
  Length offset;
  Lengths strides;
};

/// With a `narrow` dtype, it also looks through a cast from that.
View look_through_views(const Body& body, NodeId id, std::optional<DType> narrow = {}, int depth = 0) {
  constexpr int kMaxDepth = 8;
  const Node& node = body[id];
  if (node.op == Op::Cast && body[node.operands[0]].dtype == narrow)
    return look_through_views(body, node.operands[0], {}, depth);
  View whole{id, 0, body.strides(id)};
  if (!is_pure_view(node.op) || node.op == Op::Window || node.op == Op::Innermost || depth == kMaxDepth)
    return whole;
  const View source = look_through_views(body, node.operands[0], narrow, depth + 1);
  const Lengths& from = body[node.operands[0]].shape;
  if (node.op == Op::Reshape) {
    const std::optional<Lengths> strides = reshaped(from, source.strides, node.shape);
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
std::optional<LibraryMatmul::Matrix> as_matrices(const Node& node, const View& view, const Lengths& shape) {
  const std::optional<Lengths> strides = reshaped(node.shape, view.strides, shape);
  if (!strides) return std::nullopt;
  const Length batch = shape[0] == 1 ? Length(0) : (*strides)[0];
  const auto [row, column] = std::pair((*strides)[1], (*strides)[2]);
  const bool is_matrix = (column == 1 && row >= shape[2]) || (row == 1 && column >= shape[1]);
  if (!is_matrix || batch < 0 || row > INT32_MAX || column > INT32_MAX) return std::nullopt;
  return LibraryMatmul::Matrix{view.buffer, node.dtype, view.offset, row, column, batch};
}

/// Where the library reads an operand: in the array that it is a view of, or else in a dense buffer of its
/// own. Nothing for an argument whose strides the library refuses, since an argument gets no other buffer.
std::optional<LibraryMatmul::Matrix> operand(const Body& body, NodeId id, const Lengths& shape) {
  const auto in_place = as_matrices(body[id], look_through_views(body, id), shape);
  if (in_place || body[id].op == Op::Input) return in_place;
  return LibraryMatmul::Matrix{
      id, body[id].dtype, 0, shape[2], 1, shape[0] == 1 ? Length(0) : shape[1] * shape[2]};
}

/// Even on the plain multiply-add units, 2^24 products take a generated kernel only a few microseconds. Up
/// to that, and for thin matrices, fusing the neighbours gains more than the library does. A small result is
/// one long sum, which the library does not promise to block.
bool is_large(const LibraryMatmul& call) {
  const Length thinnest = smaller(call.m, smaller(call.n, call.k));
  const Estimate products = Estimate(call.m) * call.n * call.k;
  if (call.batch > INT32_MAX || call.m > INT32_MAX || call.n > INT32_MAX || call.k > INT32_MAX) return false;
  if (call.batch * call.m * call.n <= 128 * 128) return false;
  return (thinnest > 64 && products * call.batch >= 0x1p24) || (thinnest >= 16 && products >= 0x1p26);
}

/// The call for a large matmul without its epilogue, if the library can read the operands.
std::optional<LibraryMatmul> bare_call(const Body& body, NodeId id) {
  const Node& node = body[id];
  const auto [left, right] = std::pair(node.operands[0], node.operands[1]);
  LibraryMatmul call{};
  call.m = node.shape.end()[-2];
  call.n = node.shape.back();
  call.k = body[left].shape.back();
  if (call.k == 0 || num_elements(node.shape) == 0) return std::nullopt;
  call.batch = num_elements(node.shape) / (call.m * call.n);
  const auto b = operand(body, right, {call.batch, call.k, call.n});
  // A batch that shares its second operand is one tall matrix.
  if (b && b->batch_stride == 0) call.m *= std::exchange(call.batch, 1);
  const auto a = operand(body, left, {call.batch, call.m, call.k});
  if (!a || !b || !is_large(call)) return std::nullopt;
  call.a = *a;
  call.b = *b;
  call.c = {id, node.dtype, 0, call.n, 1, call.m * call.n};
  return call;
}

class CallFinder {
 public:
  CallFinder(const Body& body, const Target& target)
      : body_(body),
        target_(target),
        uses_(graph::count_uses(body)),
        users_(body.size()),
        is_addend_(body.size()) {
    for (NodeId id = 0; id < body.size(); ++id) {
      if (uses_[id] == 0) continue;
      for (const NodeId operand : body[id].operands) users_[operand].push_back(id);
    }
  }

  LibraryCalls run() {
    const std::vector<bool> scores = transform::scores_in(body_, transform::scores_for(target_));
    LibraryCalls calls;
    // The latest first: in a sum of two matmuls, the second adds the first as its residual.
    for (NodeId id = body_.size() - 1; id >= 0; --id) {
      const Node& node = body_[id];
      if (node.op != Op::MatMul || !is_float(node.dtype) || uses_[id] == 0) continue;
      if (scores[id] || scores[node.operands[0]] || scores[node.operands[1]]) continue;
      const std::optional<LibraryMatmul> bare = bare_call(body_, id);
      if (!bare) continue;
      const DType dtype = bare->a.dtype;
      std::optional<LibraryCall> call = with_epilogue(*bare, dtype);
      if (!call) call = with_epilogue(*bare, node.dtype).value();
      const bool has_atom = target_.atom_for(dtype) != nullptr;
      if (has_atom && has_epilogue(call->steps.back())) continue;
      call->matmul.allows_tf32 = has_atom && dtype == DType::F32;
      for (const auto& addend : {call->matmul.residual, call->matmul.bias}) {
        if (addend) is_addend_[addend->buffer] = true;
      }
      calls.emplace(call->steps.back(), std::move(*call));
    }
    return calls;
  }

 private:
  /// The call that goes furthest along the matmul's sole users and gives a result of `dtype`, if any does.
  [[nodiscard]] std::optional<LibraryCall> with_epilogue(const LibraryMatmul& bare, DType dtype) const {
    std::optional<LibraryCall> furthest;
    LibraryCall call{bare, {bare.c.buffer}};
    for (NodeId last = bare.c.buffer;; last = call.steps.back()) {
      if (body_[last].dtype == dtype && body_[last].op != Op::Reshape) {
        call.matmul.c.buffer = last;
        call.matmul.c.dtype = dtype;
        furthest = call;
      }
      if (body_[last].op == Op::Cast || uses_[last] != 1 || users_[last].empty() || is_addend_[last]) break;
      const NodeId next = users_[last][0];
      const Node& step = body_[next];
      const bool fits = step.op == Op::Add
                            ? take_addend(call.matmul, step.operands[step.operands[0] == last ? 1 : 0], dtype)
                            : step.op == Op::Reshape || (step.op == Op::Cast && step.dtype == dtype);
      if (!fits) break;
      call.steps.push_back(next);
    }
    return furthest;
  }

  /// Makes a value the call's residual or bias, which the library adds in that order, and reads as `dtype`.
  bool take_addend(LibraryMatmul& call, NodeId id, DType dtype) const {
    const bool is_widened = body_[id].dtype != dtype;
    const View view = look_through_views(body_, id, is_widened ? std::optional(dtype) : std::nullopt);
    const Lengths shape{call.batch, call.m, call.n};
    const std::optional<Lengths> strides = reshaped(body_[id].shape, view.strides, shape);
    if (call.bias || body_[view.buffer].dtype != dtype || !strides || (*strides)[2] != 1) return false;
    const Length batch = call.batch == 1 ? Length(0) : (*strides)[0];
    const Length row = (*strides)[1];
    const LibraryMatmul::Matrix matrix{view.buffer, dtype, view.offset, row, 1, batch};
    if (batch == 0 && row == 0) {
      call.bias = matrix;
      return true;
    }
    const bool is_matrix =
        row >= call.n && row <= std::numeric_limits<std::int32_t>::max() && (call.batch == 1 || batch > 0);
    if (call.residual || !is_matrix || !is_stored_anyway(view.buffer)) return false;
    call.residual = matrix;
    return true;
  }

  /// Whether a value is likely in memory. Storing any other as a residual would add a pass.
  [[nodiscard]] bool is_stored_anyway(NodeId id) const {
    const Node& node = body_[id];
    const OpKind kind = graph::info(node.op).kind;
    if (kind == OpKind::Source) return node.op == Op::Input;
    const auto is_product = [&](NodeId operand) { return body_[operand].op == Op::MatMul; };
    if (kind == OpKind::Elementwise && std::ranges::any_of(node.operands, is_product)) return true;
    return uses_[id] > 1 || (kind != OpKind::Elementwise && kind != OpKind::View);
  }

  /// Whether elementwise work follows a value that the kernel of its matmul could do. A widening cast alone
  /// is better left to its readers. If a reduction reads the value, as in a norm, that work goes with the
  /// reduction.
  [[nodiscard]] bool has_epilogue(NodeId id) const {
    if (is_addend_[id]) return false;
    bool found = false;
    for (std::vector<NodeId> pending{id}; !pending.empty();) {
      const NodeId value = pending.back();
      pending.pop_back();
      for (const NodeId user : users_[value]) {
        const Node& node = body_[user];
        const OpKind kind = graph::info(node.op).kind;
        if (kind == OpKind::Reduction) return false;
        const bool widens = node.op == Op::Cast && size_of(node.dtype) > size_of(body_[value].dtype);
        if (widens || node.op == Op::Reshape || node.op == Op::Permute) {
          pending.push_back(user);
          found = found || (widens && std::ssize(users_[user]) < uses_[user]);
        } else {
          found = found || kind == OpKind::Elementwise;
        }
      }
    }
    return found;
  }

  const Body& body_;
  const Target& target_;
  std::vector<int> uses_;
  std::vector<std::vector<NodeId>> users_;  ///< Those that are not dead.
  std::vector<bool> is_addend_;             ///< Whether a later call reads it as its residual or bias.
};

}  // namespace

LibraryCalls find_library_calls(const Body& body, const Target& target) {
  return CallFinder(body, target).run();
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
