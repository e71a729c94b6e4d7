#include "graph/vjp/reach.h"

#include <algorithm>

#include "graph/build/windows.h"
#include "graph/shapes.h"
#include "graph/vjp/vjp.h"

namespace frit::graph {
namespace {

Reach reach_of(const Value& mask) {
  const std::optional<Scalar> known = constant_value(mask);
  return known && known->bits() != 0 ? Reach{} : Reach{mask};
}

Reach stretched(const Reach& reach, const Lengths& shape) {
  return reach.mask ? Reach{broadcast_to(*reach.mask, shape)} : Reach{};
}

Reach narrowed(const Reach& reach, const Value& condition) {
  return reach_of(reach.mask ? bitwise_and(*reach.mask, condition) : condition);
}

Value mask_of(const Backward& step) {
  return step.reach.mask ? *step.reach.mask : full(step.result.graph(), step.node.shape, true, DType::Bool);
}

Value rule_applied_to(const Backward& step, const Value& cotangent) {
  return info(step.node.op).vjp({step.node, step.result, cotangent, step.index, {}});
}

/// For a rule that only moves elements, and so can move bools.
Reach moved(const Backward& step) { return reach_of(rule_applied_to(step, mask_of(step))); }

/// For a rule that gives each element a positive share of some cotangents, or nothing.
Reach shared_out(const Backward& step) {
  return reach_of(
      astype(rule_applied_to(step, astype(mask_of(step), working_dtype(step.node.dtype))), DType::Bool));
}

Reach through_windows(const Backward& step, const Slidings& slidings, const Lengths& extents) {
  return !step.reach.mask && covers(slidings, extents) ? Reach{} : shared_out(step);
}

bool is_whole_slice(const Backward& step) {
  return step.node.shape == step.operand(0).lengths() &&
         std::ranges::all_of(step.node.ints, [](std::int64_t each) { return each >= 0; });
}

Reach through_reshape(const Backward& step) {
  Reach reach = moved(step);
  const Lengths& shape = step.operand(0).lengths();
  const bool keeps_lines = step.reach.lines && step.reach.axis == step.result.rank() - 1 && !shape.empty() &&
                           shape.back() == step.node.shape.back();
  if (keeps_lines) {
    reach.axis = std::ssize(shape) - 1;
    reach.lines = reshape(*step.reach.lines, reduced_shape(shape, {reach.axis}, true));
  }
  return reach;
}

Reach through_permute(const Backward& step) {
  Reach reach = moved(step);
  if (step.reach.lines) {
    reach.axis = step.node.ints[step.reach.axis];
    reach.lines = rule_applied_to(step, *step.reach.lines);
  }
  return reach;
}

// A loss that picks one class of each row leaves no row out, and `lines` lets the layers before it know.
Reach through_gather(const Backward& step) {
  const std::int64_t axis = step.node.ints[0];
  const Lengths line = reduced_shape(step.node.shape, {axis}, true);
  const Value lines =
      step.reach.along({axis}).mask.value_or(full(step.result.graph(), line, true, DType::Bool));
  return {rule_applied_to(step, mask_of(step)), lines, axis};
}

Reach through_reduction(const Backward& step) {
  if (!step.reach.mask) return {};
  return stretched({step.kept(*step.reach.mask)}, step.operand(0).lengths());
}

Reach through_scan(const Backward& step) {
  const Op combine = combining_op(step.node);
  if (combine != Op::Add && combine != Op::Mul) return shared_out(step);
  if (!step.reach.mask) return {};
  const std::int64_t axis = step.node.ints[0];
  return {flip_along(scan(flip_along(*step.reach.mask, axis), axis, Combine::Or), axis)};
}

Reach through_scatter(const Backward& step) {
  const Op combine = combining_op(step.node);
  if (combine != Op::Add && combine != Op::Mul) return shared_out(step);
  if (step.index == 0 || !step.reach.mask) return step.reach;
  return {take_along_axis(*step.reach.mask, step.operand(1), step.node.ints[0])};
}

/// Whether the way in which the mask was made shows that it does not vary along the axis.
bool is_uniform(const Value& mask, std::int64_t axis, int depth = 4) {
  if (mask.lengths()[axis] == 1) return true;
  const Node& node = node_of(mask);
  const bool keeps_axes =
      node.op == Op::Broadcast || node.op == Op::And || node.op == Op::Or || node.op == Op::Not;
  return keeps_axes && depth > 0 && std::ranges::all_of(node.operands, [&](NodeId id) {
           return is_uniform({mask.graph(), id}, axis, depth - 1);
         });
}

/// The axis of a matmul's result that it shares with this operand.
std::int64_t axis_of(const Backward& step, std::size_t index) {
  return step.result.rank() - (index == 0 ? 2 : 1);
}

bool is_shared(const Backward& step, std::size_t index) {
  return node_of(step.operand(index)).op == Op::Broadcast;
}

/// Of clearing the other operand of a matmul and clearing the term, one is enough for a mask of whole lines.
bool clears_factor(const Backward& step) {
  return step.reach.mask &&
         (is_shared(step, step.index) || !is_uniform(*step.reach.mask, axis_of(step, 1 - step.index)));
}

bool clears_product(const Backward& step) {
  // The gradient of a weight that a batch shares is cleared after the sum over the batch, so that the sum can
  // still join the matmul.
  if (!step.reach.mask || is_shared(step, step.index)) return false;
  return !clears_factor(step) || is_shared(step, 1 - step.index) ||
         !is_uniform(*step.reach.mask, axis_of(step, step.index));
}

}  // namespace

// An operand that a batch shares is cleared for the whole batch at once, and so stays shared.
Value cleared_factor(const Backward& step) {
  const Value factor = step.operand(1 - step.index);
  Axes across = stretched_axes(factor);
  std::erase_if(across, [&](std::int64_t axis) { return axis >= factor.rank() - 2; });
  across.push_back(axis_of(step, step.index));
  return clears_factor(step) ? step.reach.along(across).only(factor) : factor;
}

Reach Reach::along(const Axes& axes) const {
  if (!mask) return {};
  const bool is_known = lines && std::find(axes.begin(), axes.end(), axis) != axes.end();
  const Reach source = is_known ? reach_of(*lines) : *this;
  return source.mask ? Reach{any(*source.mask, axes, true)} : Reach{};
}

Value Reach::only(const Value& value) const { return mask ? Backward::only(*mask, value) : value; }

Reach either(const Reach& a, const Reach& b) {
  if (!a.mask || !b.mask) return {};
  return a.mask->id() == b.mask->id() ? a : Reach{bitwise_or(*a.mask, *b.mask)};
}

Reach operand_reach(const Backward& step) {
  const Reach& reach = step.reach;
  const Value x = step.operand(step.index);
  const auto whole_lines = [&](const Axes& axes) { return stretched(reach.along(axes), x.lengths()); };
  switch (step.node.op) {
    case Op::Select:
      return narrowed(reach, step.index == 1 ? step.operand(0) : bitwise_invert(step.operand(0)));
    case Op::Minimum:
    case Op::Maximum: return narrowed(reach, bitwise_invert(step.loses()));
    case Op::Relu: return narrowed(reach, not_equal(step.result, full_like(x, 0)));
    case Op::Dropout:
    case Op::MaxPool: return shared_out(step);
    case Op::SumPool: return through_windows(step, slidings_in(step.node), x.lengths());
    case Op::Window: return through_windows(step, {sliding_of(step.node)}, {x.lengths()[step.node.ints[0]]});
    case Op::Conv:
    case Op::ConvData:
    case Op::ConvFilters: return convolution_reach(step, step.index);

    case Op::Broadcast: return reach.along(stretched_axes(step.result));
    case Op::Reshape: return through_reshape(step);
    case Op::Permute: return through_permute(step);
    case Op::Slice: return is_whole_slice(step) ? reach : moved(step);
    case Op::Pad:
    case Op::Concat: return moved(step);
    case Op::Gather: return through_gather(step);

    case Op::Min:
    case Op::Max: return narrowed(through_reduction(step), Backward::attains(x, step.kept(step.result)));
    case Op::Sum:
    case Op::Prod:
    case Op::Mean:
    case Op::Var:
    case Op::Std:
    case Op::LogSumExp: return through_reduction(step);
    case Op::Softmax:
    case Op::LogSoftmax:
    case Op::LayerNorm:
    case Op::RmsNorm: return step.index == 0 ? whole_lines(step.node.ints) : reach;
    case Op::MatMul: return whole_lines({axis_of(step, 1 - step.index)});
    case Op::Scan: return through_scan(step);
    case Op::Scatter: return through_scatter(step);
    default: return reach;  // The rest work element by element.
  }
}

bool has_slope(const Node& node) {
  switch (node.op) {
    case Op::Copy:
    case Op::Cast:
    case Op::Neg:
    case Op::Add:
    case Op::Sub:
    case Op::Minimum:
    case Op::Maximum:
    case Op::Select:
    case Op::Sum:
    case Op::Min:
    case Op::Max:
    case Op::Mean:
    case Op::Relu:
    case Op::MaxPool:
    case Op::SumPool:
    case Op::StandIn:
    case Op::Dropout: return false;
    case Op::Scan:
    case Op::Scatter: return combining_op(node) == Op::Mul;
    default: return info(node.op).kind != OpKind::View;
  }
}

bool needs_clearing(const Backward& step) {
  if (step.node.op == Op::MatMul) return clears_product(step);
  if (step.node.op == Op::Broadcast) return node_of(step.cotangent).op == Op::MatMul;
  return has_slope(step.node);
}

}  // namespace frit::graph
