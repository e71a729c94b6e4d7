#include <algorithm>
#include <functional>

#include "graph/body.h"
#include "graph/build/windows.h"
#include "graph/shapes.h"
#include "graph/validate.h"
#include "support/check.h"
#include "support/format.h"

namespace frit::graph {
namespace {

class NodeVerifier {
 public:
  NodeVerifier(const Body& body, NodeId id) : body_(body), id_(id), node_(body[id]) {}

  void run() const {
    const OpInfo& op = info(node_.op);
    require(op.arity < 0 ? !node_.operands.empty() : std::ssize(node_.operands) == op.arity,
            "the number of operands");
    for (const NodeId operand : node_.operands)
      require(operand >= 0 && operand < id_, "the order of its operands");
    require(node_.shape.size() <= kMaxRank, "its rank");
    for (const Length extent : node_.shape) require(extent >= 0, "an extent");
    // The last operand of a Select is data, as the first one is for every other op.
    const DType data = node_.operands.empty() ? node_.dtype : operand(node_.op == Op::Select ? 2 : 0).dtype;
    require(accepts(node_.op, data), "the dtype of its operands");
    require(node_.dtype == result_dtype(data), "its dtype");
    switch (op.kind) {
      case OpKind::Source: source(); break;
      case OpKind::Elementwise: elementwise(data); break;
      case OpKind::View: view(); break;
      case OpKind::Random: random(); break;
      case OpKind::Reduction: reduction(); break;
      case OpKind::Contraction: contraction(); break;
      case OpKind::Sequential: sequential(); break;
      case OpKind::Composed: composed(); break;
    }
  }

 private:
  void require(bool holds, std::string_view what) const {
    if (!holds) internal_error(text("node %{} ({}) is wrong in {}", id_, info(node_.op).name, what));
  }

  [[nodiscard]] const Node& operand(std::size_t index) const { return body_[node_.operands[index]]; }
  [[nodiscard]] std::size_t rank() const { return node_.shape.size(); }

  [[nodiscard]] bool multiplies_bytes() const {
    return operand(0).dtype == DType::U8 && operand(1).dtype == DType::I8;
  }

  [[nodiscard]] DType result_dtype(DType data) const {
    switch (node_.op) {
      case Op::Cast:
      case Op::Bitcast: return node_.dtype;
      case Op::SignBit:
      case Op::Eq:
      case Op::Ne:
      case Op::Lt:
      case Op::Le: return DType::Bool;
      case Op::Iota:
      case Op::Length:
      case Op::ArgMin:
      case Op::ArgMax: return DType::I64;
      case Op::Conv:
      case Op::ConvData:
      case Op::ConvFilters:
      case Op::MatMul: return multiplies_bytes() ? DType::I32 : working_dtype(data);
      case Op::Rule: return DType::F32;
      default: return data;
    }
  }

  void require_ints(std::size_t count) const {
    require(node_.ints.size() == count, "the number of attributes");
  }
  void require_scalar(DType dtype) const {
    require(node_.scalar.dtype() == dtype, "the dtype of its scalar");
  }
  void require_shape_of(const Node& x) const { require(x.shape == node_.shape, "the shape of an operand"); }
  void require_key(const Node& key) const {
    require(key.dtype == DType::U32 && !key.shape.empty() && key.shape.back() == 2, "its key");
    require(key.shape.size() <= rank() + 1 &&
                std::equal(key.shape.begin(), key.shape.end() - 1, node_.shape.begin()),
            "the batch axes of its key");
  }

  /// The only attribute, which is below `end`.
  std::int64_t require_choice(std::size_t end) const {
    require_ints(1);
    require(static_cast<std::size_t>(node_.ints[0]) < end, "its attribute");
    return node_.ints[0];
  }

  void require_sorted_axes() const {
    const Axes& axes = node_.ints;
    require(std::adjacent_find(axes.begin(), axes.end(), std::greater_equal{}) == axes.end(),
            "the order of its axes");
    require(axes.empty() || (axes.front() >= 0 && axes.back() < std::ssize(operand(0).shape)), "an axis");
  }

  /// `x` has the node's dtype and, off `axis`, its shape.
  void require_alike_off(std::int64_t axis, const Node& x) const {
    require(x.dtype == node_.dtype && x.shape.size() == rank(), "the dtype or rank of an operand");
    require(reduced_shape(x.shape, {axis}, true) == reduced_shape(node_.shape, {axis}, true),
            "the shape of an operand");
  }

  void source() const {
    if (node_.op == Op::Input) {
      const Input& input = body_.inputs()[require_choice(body_.inputs().size())];
      require(input.node == id_ && input.strides.size() == rank(), "its entry among the inputs");
    } else if (node_.op == Op::Iota) {
      require_choice(rank());
    } else if (node_.op == Op::Length) {
      require(node_.ints.size() == 1, "its length");
    } else if (node_.op == Op::Causal) {
      require(rank() == 2, "its rank");
    } else {
      require_ints(0);
      require_scalar(node_.dtype);
    }
  }

  void elementwise(DType data) const {
    require_ints(0);
    for (std::size_t i = 0; i < node_.operands.size(); ++i) {
      require_shape_of(operand(i));
      require(operand(i).dtype == (node_.op == Op::Select && i == 0 ? DType::Bool : data),
              "the dtype of an operand");
    }
    if (node_.op == Op::Bitcast)
      require(size_of(data) == size_of(node_.dtype) && node_.dtype != DType::Bool, "its dtype");
  }

  /// Whether `axis` of the result is what this view makes of the shape `from`.
  [[nodiscard]] bool axis_follows(const Lengths& from, std::size_t axis) const {
    const Length extent = node_.shape[axis];
    const Lengths& ints = node_.ints;
    switch (node_.op) {
      case Op::Broadcast: return from[axis] == 1 || from[axis] == extent;
      case Op::Permute:
        return static_cast<std::size_t>(ints[axis]) < rank() && from[ints[axis]] == extent &&
               std::count(ints.begin(), ints.end(), ints[axis]) == 1;
      case Op::Pad: return ints[axis] >= 0 && ints[axis] <= extent - from[axis];
      default:
        return ints[2 * axis + 1] != 0 && fits({ints[2 * axis], extent, ints[2 * axis + 1]}, from[axis]);
    }
  }

  void view() const {
    const Node& x = operand(0);
    if (node_.op == Op::Reshape) {
      require_ints(0);
      require(num_elements(x.shape) == num_elements(node_.shape), "its size");
    } else if (node_.op == Op::Concat) {
      concat();
    } else if (node_.op == Op::Window) {
      window();
    } else if (node_.op == Op::Innermost) {
      require_shape_of(x);
      const auto is_axis = [&](std::int64_t axis) { return static_cast<std::size_t>(axis) < rank(); };
      require(!node_.ints.empty() && std::ranges::all_of(node_.ints, is_axis), "an axis");
    } else if (node_.op == Op::Gather) {
      require_alike_off(require_choice(rank()), x);
      require_shape_of(operand(1));
      require(operand(1).dtype == DType::I64, "the dtype of its indices");
      require(num_elements(x.shape) > 0 || num_elements(node_.shape) == 0, "taking from nothing");
    } else {
      require_ints(node_.op == Op::Broadcast ? 0 : rank() * (node_.op == Op::Slice ? 2 : 1));
      require(x.shape.size() == rank(), "its rank");
      for (std::size_t axis = 0; axis < rank(); ++axis) require(axis_follows(x.shape, axis), "an axis");
      if (node_.op == Op::Pad) require_scalar(node_.dtype);
    }
  }

  void window() const {
    require_ints(3);
    const std::int64_t axis = node_.ints[0];
    require(axis >= 0 && axis + 1 < std::ssize(node_.shape) && operand(0).shape.size() + 1 == rank(),
            "its axis");
    require(
        reduced_shape(operand(0).shape, {axis}, false) == reduced_shape(node_.shape, {axis, axis + 1}, false),
        "its shape");
    require(node_.ints[1] > 0 && node_.ints[2] > 0 && sliding_of(node_).span() <= operand(0).shape[axis],
            "the span of its windows");
  }

  void concat() const {
    const std::int64_t axis = require_choice(rank());
    Length extent = 0;
    for (const NodeId part : node_.operands) {
      require_alike_off(axis, body_[part]);
      extent += body_[part].shape[axis];
    }
    require(extent == node_.shape[axis], "the extent of its axis");
  }

  void random() const {
    require_key(operand(0));
    require_choice(std::size_t{1} << 32U);
  }

  void reduction() const {
    require_sorted_axes();
    require(node_.shape == reduced_shape(operand(0).shape, node_.ints, false), "its shape");
    if (node_.op == Op::ArgMin || node_.op == Op::ArgMax) {
      require(reduced_count(operand(0).shape, node_.ints) > 0, "choosing from nothing");
    }
  }

  void contraction() const {
    require_ints(0);
    require(operand(1).dtype == operand(0).dtype || multiplies_bytes(), "the dtype of an operand");
    require(rank() >= 2 && operand(0).shape.size() == rank(), "its rank");
    Lengths left = node_.shape;
    Lengths right = node_.shape;
    left[rank() - 1] = right[rank() - 2] = operand(0).shape.back();
    require(operand(0).shape == left && operand(1).shape == right, "the shape of an operand");
  }

  void sequential() const {
    require_ints(2);
    require(static_cast<std::size_t>(node_.ints[0]) < rank(), "its axis");
    require_shape_of(operand(0));
    const Op op = combining_op(node_);
    const bool combines = op == Op::Add || op == Op::Mul || op == Op::Minimum || op == Op::Maximum ||
                          op == Op::And || op == Op::Or || op == Op::Xor;
    require((combines || (op == Op::Copy && node_.op == Op::Scatter)) && accepts(op, node_.dtype),
            "how it combines");
    if (node_.op == Op::Scan) return;
    require_alike_off(node_.ints[0], operand(2));
    require(operand(1).dtype == DType::I64 && operand(1).shape == operand(2).shape, "its indices");
    require(num_elements(node_.shape) > 0 || num_elements(operand(1).shape) == 0, "putting into nothing");
  }

  void composed() const {
    const Op op = node_.op;
    if (op == Op::Var || op == Op::Std || op == Op::LayerNorm || op == Op::RmsNorm || op == Op::Dropout)
      require_scalar(DType::F64);
    if (op == Op::Mean || op == Op::Var || op == Op::Std || op == Op::LogSumExp) return reduction();
    if (op >= Op::Conv && op <= Op::SumPool) {
      const bool is_pool = op >= Op::MaxPool;
      const std::size_t axes = slidings_in(node_, is_pool ? 0 : 1).size();
      return require(operand(0).shape.size() == rank() && (is_pool ? axes <= rank() : axes + 2 == rank()),
                     "its rank");
    }
    if (op == Op::Rule) {
      require_ints(2);
      return require(2 * node_.ints[0] + node_.ints[1] <= node_.operands.size(), "the number of operands");
    }
    require_shape_of(operand(0));
    if (op == Op::Ruled) {
      require(operand(1).op == Op::Rule, "its rule");
      require_choice(static_cast<std::size_t>(operand(1).ints[1]));
    } else if (op == Op::Gelu) {
      require_choice(2);
    } else if (op == Op::Softmax || op == Op::LogSoftmax || op == Op::LayerNorm || op == Op::RmsNorm) {
      require_sorted_axes();
      for (const NodeId parameter : node_.operands) {
        require_shape_of(body_[parameter]);
        require(is_float(body_[parameter].dtype), "the dtype of an operand");
      }
    } else {
      require_ints(0);
      if (op == Op::Dropout) require_key(operand(1));
    }
  }

  const Body& body_;
  NodeId id_;
  const Node& node_;
};

}  // namespace

void verify(const Body& body) {
  for (NodeId id = 0; id < body.size(); ++id) NodeVerifier(body, id).run();
  for (const NodeId output : body.outputs())
    check(output >= 0 && output < body.size(), "an output is not a node");
  for (const auto& [indices, extent] : body.checks())
    check(indices >= 0 && indices < body.size() && body[indices].dtype == DType::I64,
          "a check has no indices");
}

}  // namespace frit::graph
