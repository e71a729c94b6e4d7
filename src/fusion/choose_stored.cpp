#include <algorithm>

#include "fusion/limits.h"
#include "fusion/seeds.h"
#include "graph/shapes.h"
#include "length/estimate.h"

namespace frit::fusion {
namespace {

using graph::Body;
using graph::Node;
using graph::NodeId;
using graph::Op;
using graph::OpKind;

int code_size(const Node& node, const Target& target) {
  if (graph::info(node.op).kind == OpKind::Source || is_pure_view(node.op)) return 0;
  if (graph::info(node.op).kind == OpKind::View) return 3 * static_cast<int>(node.operands.size());
  return std::max(1, op_size(node.op, target)) + (is_narrow_float(node.dtype) ? 2 : 0);
}

bool regroups_axes(const Body& body, const Node& node) {
  return node.op == Op::Reshape &&
         graph::without_ones(body[node.operands[0]].shape) != graph::without_ones(node.shape);
}

/// What it takes to compute one element of a node from the nearest values that are surely in memory. Shared
/// operands count once for each path to them, which errs towards storing.
struct Cone {
  Estimate work = 0;   ///< Arithmetic, in bytes of equal time.
  Estimate bytes = 0;  ///< Reads.
  double code = 0;
  bool follows_product = false;  ///< It has an element for each of a matmul's, and reads that.
  bool follows_reduction = false;
};

/// One place where a node is evaluated if it is inlined.
struct Use {
  int seed;
  std::size_t path;      ///< Hash of the views between the seed and the node.
  Length elements;       ///< How many distinct elements of the node the seed needs.
  Estimate repeats = 1;  ///< How often it computes each of them.
  int views = 0;
  int reshapes = 0;
  Estimate overlap = 1;    ///< The part of `repeats` that comes from sliding windows.
  Estimate spread = 1;     ///< How many of the seed's points read each element, through broadcasts.
  bool is_factor = false;  ///< Whether the seed is a matmul.
};

/// How large a seed has grown.
struct SeedSize {
  int code = 0;
  /// The large arrays that it reads, and small ones too while there are too few for their sizes to matter.
  std::vector<NodeId> streams{};
};

class Chooser {
 public:
  Chooser(const Body& body, Fusion level, const Target& target)
      : body_(body),
        level_(level),
        target_(target),
        stored_(body.size()),
        cones_(body.size()),
        uses_(body.size()) {}

  std::vector<Storage> run(const std::vector<NodeId>& required) {
    for (const NodeId id : required) stored_[id] = body_[id].op != Op::Input;
    for (const NodeId output : body_.outputs()) stored_[output] = true;
    for (NodeId id = 0; id < body_.size(); ++id) {
      stored_[id] = (stored_[id] || is_always_stored(body_[id])) && num_elements(body_[id].shape) > 0;
      cones_[id] = measure(id);
      if (graph::info(body_[id].op).kind == OpKind::Sequential && !target_.has_teams())
        spare_scalar_code(body_[id]);
    }
    std::vector<Storage> storage(body_.size(), Storage::Inlined);
    for (NodeId id = body_.size() - 1; id >= 0; --id) {
      // Windows and tiles then read a padding like any other element, with no test.
      const Op op = body_[id].op;
      const bool is_read_whole = target_.computes_tiles ? op == Op::Pad || op == Op::Concat
                                                        : op == Op::Pad && is_under_windows(id, 1);
      if (!stored_[id] && !uses_[id].empty()) stored_[id] = is_read_whole || should_store(id);
      if (stored_[id]) storage[id] = is_read_whole || op == Op::Concat ? Storage::InParts : Storage::Whole;
      pass_to_operands(id);
      uses_[id] = {};
    }
    return storage;
  }

 private:
  [[nodiscard]] bool is_always_stored(const Node& node) const {
    const OpKind kind = graph::info(node.op).kind;
    if (kind == OpKind::Reduction || kind == OpKind::Contraction || kind == OpKind::Sequential) return true;
    if (node.op == Op::Concat && std::ssize(node.operands) > kMaxInlinedParts) return true;
    return level_ == Fusion::None && kind != OpKind::Source && !is_pure_view(node.op);
  }

  /// Leaves costly operands of a scan or scatter along the last axis to a kernel that has vectors.
  void spare_scalar_code(const Node& node) {
    const auto is_one = [](Length extent) { return extent == 1; };
    if (!std::all_of(node.shape.begin() + node.ints[0] + 1, node.shape.end(), is_one)) return;
    for (std::size_t i = node.op == Op::Scatter ? 1 : 0; i < node.operands.size(); ++i) {
      NodeId operand = node.operands[i];
      while (body_[operand].op == Op::Broadcast) operand = body_[operand].operands[0];
      if (cones_[operand].code > kMaxScalarCost) stored_[operand] = true;
    }
  }

  [[nodiscard]] Cone measure(NodeId id) const {
    const Node& node = body_[id];
    if (node.op == Op::Input || stored_[id]) {
      const bool moves_product = node.op == Op::Innermost && cones_[node.operands[0]].follows_product;
      return {.bytes = static_cast<double>(size_of(node.dtype)),
              .follows_product = node.op == Op::MatMul || moves_product,
              .follows_reduction = graph::info(node.op).kind == OpKind::Reduction};
    }
    const bool keeps_places = graph::info(node.op).kind == OpKind::Elementwise || node.op == Op::Reshape ||
                              node.op == Op::Permute || node.op == Op::Innermost;
    const double code = code_size(node, target_);
    Cone cone{.work = code * kBytesPerCost * (size_of(node.dtype) == 8 ? 2 : 1), .code = code};
    for (auto operand = node.operands.begin(); operand != node.operands.end(); ++operand) {
      if (std::find(node.operands.begin(), operand, *operand) != operand) continue;
      // A broadcast operand is computed and read once for many elements.
      const Length own = num_elements(node.shape);
      const Length theirs = num_elements(body_[*operand].shape);
      const Estimate share = theirs < own ? ratio(theirs, own) : 1;
      const Cone& inner = cones_[*operand];
      constexpr double kPlenty = 1e9;
      cone = {.work = (cone.work + inner.work * (node.op == Op::Gather ? 1 : share)).at_most(kPlenty),
              .bytes = (cone.bytes + inner.bytes * share).at_most(kPlenty),
              .code = std::min(kPlenty, cone.code + inner.code),
              .follows_product = cone.follows_product || (keeps_places && inner.follows_product),
              .follows_reduction = cone.follows_reduction || inner.follows_reduction};
    }
    return cone;
  }

  /// Whether sliding windows read each element more than so many times.
  [[nodiscard]] bool is_under_windows(NodeId id, double times) const {
    return std::ranges::any_of(uses_[id], [&](const Use& use) { return use.overlap > times; });
  }

  /// Whether it repeats each element a few times, for a far larger reader. Inlined, it would cut that
  /// reader's axis into pieces shorter than a vector.
  [[nodiscard]] bool is_small_repeat(NodeId id) const {
    if (!regroups_axes(body_, body_[id])) return false;
    const Node& repeated = body_[body_[id].operands[0]];
    return repeated.op == Op::Broadcast && body_[repeated.operands[0]].shape.back() < repeated.shape.back() &&
           repeated.shape.back() < kShortRun &&
           std::ranges::all_of(uses_[id], [](const Use& use) { return use.spread >= kFarLarger; });
  }

  [[nodiscard]] bool should_store(NodeId id) const {
    const Node& node = body_[id];
    if (graph::info(node.op).kind == OpKind::Source) return false;
    const std::vector<Use>& uses = uses_[id];
    for (const Use& use : uses) {
      if (use.views >= kMaxNestedViews) return true;
      if (use.reshapes >= kMaxNestedReshapes && regroups_axes(body_, node)) return true;
    }
    if (is_pure_view(node.op)) return is_small_repeat(id);
    for (const Use& use : uses) {
      const SeedSize& size = sizes_[use.seed];
      if (size.code + code_size(node, target_) > target_.code_limit.value_or(kMaxSeedCost) ||
          std::ssize(size.streams) + 2 >= kMaxStreams)
        return true;
    }
    if (std::ssize(uses) > kMaxCopies) return true;
    // A matmul reads a stored operand in place. Computing one takes a copy, which would hold every window.
    // And as the epilogue of an earlier matmul, the value is stored instead of that one's result. Likewise a
    // norm applies its statistics in the pass that finds them.
    const bool is_epilogue = cones_[id].follows_product && !cones_[id].follows_reduction;
    if (std::ranges::any_of(uses, [&](const Use& use) {
          return use.is_factor &&
                 (is_epilogue || use.overlap > 1 || (cones_[id].follows_reduction && use.repeats > 1));
        }))
      return true;
    if (uses.size() > 1 && cones_[id].code > kMaxRecomputedCost) return true;
    return is_cheaper_stored(id);
  }

  [[nodiscard]] bool is_cheaper_stored(NodeId id) const {
    const Cone& cone = cones_[id];
    const double size = size_of(body_[id].dtype);
    Estimate saved = 0;  // By reading it in place of computing it, for each element.
    const std::vector<Use>& uses = uses_[id];
    for (auto use = uses.begin(); use != uses.end(); ++use) {
      // A seed's second read of the same data comes from the cache.
      const bool reads = std::none_of(uses.begin(), use, [&](const Use& u) { return u.seed == use->seed; });
      const Estimate evaluations = ratio(use->elements, num_elements(body_[id].shape)) * use->repeats;
      const Estimate saving = reads ? cone.work + cone.bytes - size : cone.work;
      saved += evaluations * saving;
    }
    return cone.work + cone.bytes + size < saved;
  }

  void pass_to_operands(NodeId id) {
    const Node& node = body_[id];
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const bool scatters = node.op == Op::Scatter && i == 1;
      if (stored_[id] && (i == 0 || node.op == Op::Concat || scatters)) {
        const bool loops_over_operand = scatters || graph::info(node.op).kind == OpKind::Reduction;
        const Lengths& domain = loops_over_operand ? body_[node.operands[i]].shape : node.shape;
        uses_[id] = {{.seed = static_cast<int>(sizes_.size()), .path = 0, .elements = num_elements(domain)}};
        sizes_.emplace_back();
      }
      for (const Use& use : uses_[id]) {
        if (i == 0) sizes_[use.seed].code += code_size(node, target_);
        count_stream(sizes_[use.seed], node.operands[i]);
        add_use(node.operands[i], seen_through(node, i, use));
      }
    }
  }

  /// The use of operand `i` that follows from a use of `node`.
  [[nodiscard]] Use seen_through(const Node& node, std::size_t i, Use use) const {
    const Node& operand = body_[node.operands[i]];
    if (node.op == Op::MatMul) {
      // Each task packs its own copy of the operands, and a task covers some hundreds of rows and columns.
      const Length across = node.shape[node.shape.size() - 1 - i];
      return {.seed = use.seed,
              .path = i + 1,
              .elements = num_elements(operand.shape),
              .repeats = ratio(across, kThinMatrix).at_least(1),
              .is_factor = true};
    }
    if (node.op == Op::Window) {
      const Estimate overlap = ratio(use.elements, num_elements(operand.shape)).at_least(1);
      use.overlap *= overlap;
      use.repeats *= overlap;
    }
    // A gather may pick one element many times, and nothing can hoist that.
    const bool picks = node.op == Op::Gather && i == 0;
    if (!picks && operand.shape != node.shape && num_elements(operand.shape) < use.elements) {
      use.spread *= ratio(use.elements, num_elements(operand.shape));
      use.elements = num_elements(operand.shape);
    }
    if (graph::info(node.op).kind != OpKind::View || (node.op == Op::Gather && !picks)) return use;
    use.path =
        hash_mix(hash_mix(use.path, static_cast<std::uint64_t>(node.op)), picks ? node.operands[1] : i);
    for (const auto* numbers : {&node.ints, &node.shape, &operand.shape}) {
      for (const Length number : *numbers) use.path = hash_mix(use.path, number.sample());
    }
    ++use.views;
    if (regroups_axes(body_, node)) ++use.reshapes;
    return use;
  }

  void add_use(NodeId id, const Use& use) {
    std::vector<Use>& uses = uses_[id];
    const auto same = [&](const Use& known) { return known.seed == use.seed && known.path == use.path; };
    if (std::any_of(uses.begin(), uses.end(), same)) return;
    if (std::ssize(uses) <= kMaxCopies) {
      uses.push_back(use);
    } else {
      // Past the cap only the count matters, and how deep the views are nested.
      uses.back().views = std::max(uses.back().views, use.views);
      uses.back().reshapes = std::max(uses.back().reshapes, use.reshapes);
    }
  }

  void count_stream(SeedSize& size, NodeId id) const {
    std::vector<NodeId>& streams = size.streams;
    if ((body_[id].op != Op::Input && !stored_[id]) || std::ssize(streams) == kMaxStreams ||
        std::ranges::find(streams, id) != streams.end()) {
      return;
    }
    streams.push_back(id);
    if (std::ssize(streams) + 2 < kMaxStreams) return;
    std::erase_if(streams, [&](NodeId each) {
      return num_elements(body_[each].shape) * size_of(body_[each].dtype) < kStreamBytes;
    });
  }

  const Body& body_;
  Fusion level_;
  const Target& target_;
  std::vector<bool> stored_;
  std::vector<Cone> cones_;
  std::vector<std::vector<Use>> uses_;
  std::vector<SeedSize> sizes_;
};

}  // namespace

std::vector<Storage> choose_stored(const Body& body, Fusion level, const std::vector<NodeId>& required,
                                   const Target& target) {
  return Chooser(body, level, target).run(required);
}

}  // namespace frit::fusion
