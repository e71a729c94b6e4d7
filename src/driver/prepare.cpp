#include "driver/prepare.h"

#include <algorithm>
#include <map>
#include <set>

#include "driver/backend.h"
#include "driver/family.h"
#include "graph/build/build.h"
#include "graph/memory_order.h"
#include "graph/shapes.h"
#include "kernel/contraction.h"
#include "kernel/varying.h"
#include "runtime/threads.h"
#include "schedule/auto/auto_schedule.h"
#include "support/stack.h"
#include "transform/rewrite.h"
#include "transform/transforms.h"

namespace frit::driver {
namespace {

using graph::Body;
using graph::Node;
using graph::NodeId;
using graph::Op;

/// A value that takes more nodes than this is left to the program, which keeps preparing linear.
constexpr std::size_t kMaxPreparedNodes = 64;

Length bytes_of(const Node& node) { return num_elements(node.shape) * size_of(node.dtype); }

bool varies(const Node& node) {
  return std::ranges::any_of(node.shape, &Length::varies) || std::ranges::any_of(node.ints, &Length::varies);
}

/// For each matmul that could read its right operand in panels, their width. Any width is right for any
/// lengths, so this goes by their samples.
std::map<NodeId, std::int64_t> panel_widths(const Graph& graph, const Target& target) {
  const std::shared_ptr<length::Symbols>& symbols = graph.body().symbols();
  const Instance sample(graph, {}, symbols ? symbols->all().samples() : Shape(),
                        length::Rebinding::Mode::Fix);
  const Body& body = sample.graph.body();
  std::map<NodeId, std::int64_t> widths;
  for (const fusion::Kernel& kernel : fusion::partition(body, Fusion::Basic, target).kernels) {
    for (const kernel::Section& section : kernel.sections) {
      for (const kernel::ExprId id : kernel::contractions(section)) {
        const schedule::Problem problem =
            schedule::pose_problem(section, target, kernel::axes_that_vary(section));
        if (const std::int64_t width = target.make_heuristics(problem)->panel_width(id); width > 0)
          widths[kernel::node_of_contraction(section, id)] = width;
      }
    }
  }
  return widths;
}

class Preparer {
 public:
  Preparer(const Graph& primitives, const std::vector<bool>& is_weight, const Target& target)
      : graph_(primitives),
        body_(graph_.body()),
        widths_(panel_widths(primitives, target)),
        orders_(graph::choose_memory_orders(body_).orders),
        cones_(body_.size()) {
    for (NodeId id = 0; id < body_.size(); ++id) {
      const Node& node = body_[id];
      const graph::OpKind kind = info(node.op).kind;
      const bool can_fail = node.op == Op::Gather || node.op == Op::Scatter;
      if (node.op == Op::Input ? !is_weight.at(node.ints[0]) : can_fail || kind == graph::OpKind::Random)
        continue;
      // What depends on a length is left to the program, but a matmul looks through a broadcast of its
      // weight.
      if (varies(node) && node.op != Op::Broadcast) continue;
      if (std::ranges::any_of(node.operands, [&](NodeId operand) { return varies(body_[operand]); }))
        continue;
      if (std::ranges::any_of(node.operands, [&](NodeId operand) { return cones_[operand].empty(); }))
        continue;
      std::set<NodeId> cone{id};
      for (const NodeId operand : node.operands) cone.insert(cones_[operand].begin(), cones_[operand].end());
      if (cone.size() <= kMaxPreparedNodes) cones_[id] = std::move(cone);
    }
  }

  Preparation run() {
    std::vector<bool> is_needed(body_.size());
    std::vector<bool> is_kept(body_.size());
    for (const NodeId output : body_.outputs()) is_needed[output] = true;
    for (const graph::IndexCheck& check : body_.checks()) is_needed[check.indices] = true;
    for (NodeId id = body_.size(); id-- > 0;) {
      if (!is_needed[id]) continue;
      const Node& node = body_[id];
      is_kept[id] = !node.operands.empty() && !is_free(node) && is_small_enough(id, bytes_of(node));
      if (is_kept[id]) continue;
      if (widths_.contains(id) && !is_small_enough(node.operands[1], matrices_bytes(node.operands[1])))
        widths_.erase(id);
      for (std::size_t i = 0; i < node.operands.size(); ++i)
        is_needed[node.operands[i]] = is_needed[node.operands[i]] || i == 0 || !widths_.contains(id);
    }

    const Graph mixed = transform::rewrite(graph_, [&](const Graph& rest, NodeId id, Node node) {
      if (is_kept[id]) return keep(rest, id).id();
      if (is_needed[id] && widths_.contains(id))
        node.operands[1] = in_panels(rest, body_[id].operands[1], widths_.at(id)).id();
      return rest.body().add(std::move(node));
    });
    std::vector<std::size_t> own;
    for (std::size_t i = 0; i < mixed.body().inputs().size(); ++i) {
      if (!added_.contains(mixed.body().inputs()[i].node)) own.push_back(i);
    }
    return {Graph(std::make_shared<Body>(graph::with_inputs_first(mixed.body(), own))), std::move(values_)};
  }

 private:
  [[nodiscard]] bool widens(const Node& node) const {
    return node.op == Op::Cast && size_of(node.dtype) > size_of(body_[node.operands[0]].dtype);
  }

  /// Whether a kernel does the op as it loads.
  [[nodiscard]] bool is_free(const Node& node) const {
    return (is_pure_view(node.op) && node.op != Op::Innermost) || widens(node);
  }

  [[nodiscard]] bool is_small_enough(NodeId id, Length bytes) const {
    for (const NodeId part : cones_[id])
      bytes -= body_[part].op == Op::Input ? bytes_of(body_[part]) : Length(0);
    return !cones_[id].empty() && bytes <= 0;
  }

  /// A matmul's operand without the broadcast along its batch.
  [[nodiscard]] NodeId distinct_matrices(NodeId id) const {
    const Node& node = body_[id];
    const bool repeats = node.op == Op::Broadcast && std::equal(node.shape.rbegin(), node.shape.rbegin() + 2,
                                                                body_[node.operands[0]].shape.rbegin());
    return repeats ? node.operands[0] : id;
  }

  /// What the operand is before it is widened, if that loses nothing.
  [[nodiscard]] DType narrowest_dtype(NodeId id) const {
    const DType wide = body_[id].dtype;
    while (is_pure_view(body_[id].op)) id = body_[id].operands[0];
    return widens(body_[id]) && transform::is_lossless(body_[body_[id].operands[0]].dtype, wide)
               ? body_[body_[id].operands[0]].dtype
               : wide;
  }

  [[nodiscard]] Length matrices_bytes(NodeId id) const {
    return num_elements(body_[distinct_matrices(id)].shape) * size_of(narrowest_dtype(id));
  }

  /// Starts the graph of a prepared value, and returns node `id` in it.
  Value extract(NodeId id) {
    Prepared& prepared = values_.emplace_back();
    std::map<NodeId, NodeId> copies;
    for (const NodeId part : cones_[id]) {
      Node node = body_[part];
      for (NodeId& operand : node.operands) operand = copies.at(operand);
      if (node.op == Op::Input) prepared.arguments.push_back(node.ints[0]);
      copies[part] = node.op == Op::Input
                         ? prepared.graph.input("weight", node.dtype, node.shape, body_.strides(part)).id()
                         : prepared.graph.body().add(std::move(node));
    }
    return {prepared.graph, copies.at(id)};
  }

  /// Ends that graph with `value`, and returns the input of `rest` that stands for it.
  Value pass_on(Graph rest, const Value& value, const Axes& order) {
    values_.back().graph.output(order.empty() ? value : permute_dims(value, order));
    Value input = rest.input("prepared", value.dtype(), value.lengths(),
                             graph::strides_in_order(value.lengths(), order));
    added_.insert(input.id());
    return input;
  }

  Value keep(const Graph& rest, NodeId id) { return pass_on(rest, extract(id), orders_[id]); }

  Value in_panels(const Graph& rest, NodeId id, std::int64_t width) {
    const Value matrices = astype(extract(distinct_matrices(id)), narrowest_dtype(id));
    Lengths shape = matrices.lengths();
    shape.back() /= width;
    shape.push_back(width);
    Axes order = graph::other_axes({}, std::ssize(shape));
    std::swap(order.end()[-3], order.end()[-2]);
    const Value panels = pass_on(rest, reshape(matrices, shape), order);
    return broadcast_to(astype(reshape(panels, matrices.lengths()), body_[id].dtype), body_[id].shape);
  }

  const Graph& graph_;
  const Body& body_;
  std::map<NodeId, std::int64_t> widths_;
  std::vector<Axes> orders_;
  /// For a node that depends on weights alone, itself and all that it reads. Otherwise empty.
  std::vector<std::set<NodeId>> cones_;
  std::vector<Prepared> values_;
  std::set<NodeId> added_;
};

}  // namespace

Preparation prepare(const Graph& graph, const std::vector<bool>& is_weight, const CompileOptions& options) {
  return on_deep_stack([&] {
    const runtime::DefaultFloatMode float_mode;
    const Graph primitives = transform::simplify(transform::expand(graph));
    return Preparer(primitives, is_weight, backend_for(options.device).find_target(options)).run();
  });
}

}  // namespace frit::driver
