#include <algorithm>
#include <map>
#include <span>
#include <tuple>

#include "fusion/seeds.h"
#include "graph/arguments.h"
#include "kernel/contraction.h"
#include "kernel/dependence.h"
#include "kernel/rewrite.h"
#include "support/check.h"
#include "support/interrupt.h"
#include "transform/recompute.h"

namespace frit::fusion {
namespace {

using graph::Body;
using graph::Node;
using graph::NodeId;
using graph::Op;
using graph::OpKind;
using kernel::Expr;
using kernel::ExprId;
using kernel::ExprKind;
using kernel::IndexId;
using kernel::kNoExpr;

/// One element of a node. Inside a pad or a concat it may not exist, and then `guard` is false.
struct Place {
  std::vector<IndexId> coordinates;
  ExprId guard = kNoExpr;
};

/// Builds one seed. It recurses through the inlined nodes, whose depth `choose_stored` has bounded.
class Inliner {
 public:
  Inliner(const Body& body, const std::vector<Storage>& storage, NodeId root)
      : body_(body), storage_(storage), root_(root) {}

  Seed map() {
    const Place place = spread(body_[root_].shape);
    return finish(compute(root_, place), place.coordinates);
  }

  Seed overwrite(const Overwrite& target) {
    const Place place = spread(body_[root_].shape);
    const Lengths strides = body_.strides(target.argument);
    const IndexId index = pool().affine(pool().offset(place.coordinates, strides), 1, target.offset);
    return store({compute(root_, place), kNoExpr, kNoExpr}, index, Op::Copy,
                 graph::reach_of(body_, target.argument).first);
  }

  Seed scan() {
    const Node& node = body_[root_];
    const Place place = spread(node.shape);
    return finish(section_.add({.kind = ExprKind::Scan,
                                .dtype = node.dtype,
                                .op = graph::combining_op(node),
                                .args = {element(node.operands[0], place), kNoExpr, kNoExpr},
                                .index = place.coordinates[node.ints[0]]}),
                  place.coordinates);
  }

  Seed scatter() {
    const Node& node = body_[root_];
    const std::int64_t axis = node.ints[0];
    Place place = spread(body_[node.operands[1]].shape);
    const ExprId turn = position(place.coordinates[axis]);
    const ExprId checked = checked_index(node, place);
    const IndexId target = as_index(checked);
    // With one place the index is known, and the check must still run.
    if (node.shape[axis] == 1) place.guard = equal(checked, checked);
    const ExprId value = element(node.operands[2], place);
    place.coordinates[axis] = target;
    return store({value, place.guard, turn}, pool().offset(place.coordinates, body_.strides(root_)),
                 graph::combining_op(node));
  }

  /// Copies an operand of a concat, a pad or a scatter, so that it starts at `corner`.
  Seed part(NodeId operand, const Lengths& corner) {
    const Place place = spread(body_[operand].shape);
    return finish(element(operand, place), moved(place, corner));
  }

  /// Fills a box with a pad's value, and a second one `gap` further along `axis` unless that is zero.
  Seed margin(const Lengths& shape, const Lengths& corner, std::size_t axis, Length gap) {
    const IndexId second = spread({gap == 0 ? 1 : 2}).coordinates[0];
    std::vector<IndexId> coordinates = moved(spread(shape), corner);
    coordinates[axis] = pool().add(coordinates[axis], second, gap);
    Seed seed = finish(constant(body_[root_].scalar), coordinates);
    seed.is_margin = true;
    return seed;
  }

  Seed reduction() {
    const Node& node = body_[root_];
    const Lengths& shape = body_[node.operands[0]].shape;
    const Place place = spread(shape);
    Expr reduce{.kind = ExprKind::Reduce, .dtype = node.dtype, .op = node.op};
    reduce.args[0] = element(node.operands[0], place);
    std::vector<IndexId> kept;
    IndexId rank = pool().constant(0);
    for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const IndexId coordinate = place.coordinates[axis];
      if (std::binary_search(node.ints.begin(), node.ints.end(), axis)) {
        reduce.over |= section_.index(coordinate).axes;
        rank = pool().add(coordinate, rank, shape[axis]);
      } else {
        kept.push_back(coordinate);
      }
    }
    if (node.op == Op::ArgMin || node.op == Op::ArgMax) reduce.index = rank;
    return finish(section_.add(reduce), kept);
  }

  /// With `whole_matrices`, an operand has both axes of its matrices even if it is constant along them.
  Seed contraction(bool whole_matrices) {
    const Node& node = body_[root_];
    const Place place = spread(node.shape);
    const IndexId inner = spread({body_[node.operands[0]].shape.back()}).coordinates[0];
    Expr reduce{
        .kind = ExprKind::Reduce, .dtype = node.dtype, .op = node.op, .over = section_.index(inner).axes};
    for (const int side : {0, 1}) {
      Place read = place;
      read.coordinates[node.shape.size() - 1 - side] = inner;
      const ExprId operand = element(node.operands[side], read);
      const auto is_missing = [&](IndexId at) {
        return !section_[operand].axes.covers(section_.index(at).axes);
      };
      IndexId repeats = kernel::kNoIndex;
      if (whole_matrices && std::ranges::any_of(std::span(read.coordinates).last(2), is_missing))
        repeats = pool().offset(read.coordinates, dense_strides(body_[node.operands[side]].shape));
      reduce.args[side] = section_.add({.kind = ExprKind::Apply,
                                        .dtype = node.dtype,
                                        .op = section_[operand].dtype == node.dtype ? Op::Copy : Op::Cast,
                                        .args = {operand, kNoExpr, kNoExpr},
                                        .index = repeats,
                                        .number = kernel::operand_number(root_, side)});
    }
    return finish(section_.add(reduce), place.coordinates);
  }

 private:
  kernel::IndexPool& pool() { return section_.indices(); }

  /// Gives each dimension an axis.
  Place spread(const Lengths& shape) {
    Place place;
    for (const Length extent : shape) {
      place.coordinates.push_back(extent == 1 ? pool().constant(0)
                                              : section_.position(section_.add_axis(extent)));
    }
    return place;
  }

  std::vector<IndexId> moved(Place place, const Lengths& corner) {
    for (std::size_t i = 0; i < corner.size(); ++i)
      place.coordinates[i] = pool().affine(place.coordinates[i], 1, corner[i]);
    return place.coordinates;
  }

  Seed finish(ExprId value, const std::vector<IndexId>& coordinates) {
    return store({value, kNoExpr, kNoExpr}, pool().offset(coordinates, body_.strides(root_)));
  }

  Seed store(const std::array<ExprId, 3>& args, IndexId index, Op op = Op::Copy, Length lowest = 0) {
    section_.add({.kind = ExprKind::Store,
                  .dtype = body_[root_].dtype,
                  .op = op,
                  .args = args,
                  .index = index,
                  .number = root_,
                  .lowest = lowest});
    nodes_.push_back(root_);
    return {root_, kernel::split_divided_axes(std::move(section_)), std::move(nodes_)};
  }

  ExprId element(NodeId id, const Place& place) {
    const auto [known, is_new] = elements_.try_emplace({id, place.coordinates, place.guard}, kNoExpr);
    if (!is_new) return known->second;
    const Node& node = body_[id];
    if (node.op == Op::Input || storage_[id] != Storage::Inlined) {
      return known->second = section_.add({.kind = ExprKind::Load,
                                           .dtype = node.dtype,
                                           .args = {place.guard, kNoExpr, kNoExpr},
                                           .index = pool().offset(place.coordinates, body_.strides(id)),
                                           .number = id,
                                           .lowest = graph::reach_of(body_, id).first});
    }
    nodes_.push_back(id);
    return known->second = compute(id, place);
  }

  ExprId compute(NodeId id, const Place& place) {
    const Node& node = body_[id];
    if (is_pure_view(node.op))
      return element(node.operands[0], {through_view(node, place.coordinates), place.guard});
    switch (node.op) {
      case Op::Constant: return constant(node.scalar);
      case Op::Length: return position(pool().constant(node.ints[0]));
      case Op::Iota: return position(place.coordinates[node.ints[0]]);
      case Op::Causal:
        return section_.add({.kind = ExprKind::InRange,
                             .dtype = DType::Bool,
                             .op = Op::Causal,
                             .index = pool().add(place.coordinates[0], place.coordinates[1], -1),
                             .number = node.shape[0]});
      case Op::Copy: return element(node.operands[0], place);
      case Op::Pad: return pad(node, place);
      case Op::Concat: return concat(node, place);
      case Op::Gather: return gather(node, place);
      case Op::RandomBits: return random(node, place);
      default: break;
    }
    check(graph::info(node.op).kind == OpKind::Elementwise, "an op that cannot be inlined was not stored");
    Expr expr{.kind = ExprKind::Apply, .dtype = node.dtype, .op = node.op};
    if (node.op == Op::Exp) expr.scalar = node.scalar;
    for (std::size_t i = 0; i < node.operands.size(); ++i) expr.args[i] = element(node.operands[i], place);
    return section_.add(expr);
  }

  std::vector<IndexId> through_view(const Node& node, const std::vector<IndexId>& coordinates) {
    const Lengths& source = body_[node.operands[0]].shape;
    if (node.op == Op::Reshape) return through_reshape(node.shape, source, coordinates);
    std::vector<IndexId> result = coordinates;
    if (node.op == Op::Window) {
      const auto tap = result.begin() + node.ints[0];
      tap[1] = pool().add(pool().affine(tap[1], node.ints[1], 0), *tap, node.ints[2]);
      result.erase(tap);
      return result;
    }
    for (std::size_t i = 0; i < coordinates.size(); ++i) {
      if (node.op == Op::Broadcast && source[i] == 1) result[i] = pool().constant(0);
      if (node.op == Op::Permute) result[node.ints[i]] = coordinates[i];
      if (node.op == Op::Slice)
        result[i] = pool().affine(coordinates[i], node.ints[2 * i + 1], node.ints[2 * i]);
    }
    return result;
  }

  /// Converts each shortest run of dimensions with equal products on its own. So a dimension that the reshape
  /// leaves alone keeps its coordinate, even where a guard lets that leave its range.
  std::vector<IndexId> through_reshape(const Lengths& shape, const Lengths& source,
                                       const std::vector<IndexId>& coordinates) {
    std::vector<IndexId> result;
    std::size_t next = 0;
    while (result.size() < source.size()) {
      Lengths run{source[result.size()]};
      IndexId flat = pool().constant(0);
      for (Length have = 1, need = run[0]; have != need;) {
        if (have < need) {
          if (shape[next] > 1) flat = pool().add(coordinates[next], flat, shape[next]);
          have *= shape[next++];
        } else {
          run.push_back(source[result.size() + run.size()]);
          need *= run.back();
        }
      }
      for (const IndexId coordinate : pool().unflatten(pool().recombine(flat), run))
        result.push_back(coordinate);
    }
    return result;
  }

  ExprId constant(Scalar value) {
    return section_.add({.kind = ExprKind::Constant, .dtype = value.dtype(), .scalar = value});
  }

  ExprId position(IndexId index) {
    return section_.add({.kind = ExprKind::Position, .dtype = DType::I64, .index = index});
  }

  ExprId apply(Op op, DType dtype, const std::array<ExprId, 3>& args) {
    return section_.add({.kind = ExprKind::Apply, .dtype = dtype, .op = op, .args = args});
  }

  ExprId equal(ExprId a, ExprId b) { return apply(Op::Eq, DType::Bool, {a, b, kNoExpr}); }

  ExprId both(ExprId a, ExprId b) {
    return a == kNoExpr || b == kNoExpr ? std::max(a, b) : apply(Op::And, DType::Bool, {a, b, kNoExpr});
  }

  ExprId select(ExprId condition, ExprId a, ExprId b) {
    return condition == kNoExpr ? a : apply(Op::Select, section_[a].dtype, {condition, a, b});
  }

  [[nodiscard]] bool is_never_within(IndexId index, Length extent) const {
    return section_.index(index).range.high < 0 || section_.index(index).range.low >= extent;
  }

  /// Whether `index` is in [0, extent); no expression if it always is.
  ExprId within(IndexId index, Length extent) {
    const kernel::Range range = section_.index(index).range;
    if (range.low >= 0 && range.high < extent) return kNoExpr;
    return section_.add({.kind = ExprKind::InRange, .dtype = DType::Bool, .index = index, .number = extent});
  }

  ExprId pad(const Node& node, Place place) {
    const Lengths& source = body_[node.operands[0]].shape;
    for (std::size_t i = 0; i < source.size(); ++i) {
      place.coordinates[i] = pool().affine(place.coordinates[i], 1, -node.ints[i]);
      if (is_never_within(place.coordinates[i], source[i])) return constant(node.scalar);
    }
    ExprId inside = kNoExpr;
    for (std::size_t i = 0; i < source.size(); ++i) {
      if (source[i] != node.shape[i]) inside = both(inside, within(place.coordinates[i], source[i]));
    }
    place.guard = both(place.guard, inside);
    const ExprId value = element(node.operands[0], place);
    return inside == kNoExpr ? value : select(inside, value, constant(node.scalar));
  }

  ExprId concat(const Node& node, const Place& place) {
    const std::int64_t axis = node.ints[0];
    ExprId result = kNoExpr;
    Length start = 0;
    for (const NodeId part : node.operands) {
      const Length extent = body_[part].shape[axis];
      Place inner = place;
      inner.coordinates[axis] = pool().affine(place.coordinates[axis], 1, -start);
      start += extent;
      if (is_never_within(inner.coordinates[axis], extent)) continue;
      const ExprId inside = within(inner.coordinates[axis], extent);
      inner.guard = both(place.guard, inside);
      const ExprId value = element(part, inner);
      result = result == kNoExpr ? value : select(inside, value, result);
    }
    // No part can match only where the guard is always false.
    return result == kNoExpr ? constant(Scalar(0).cast(node.dtype)) : result;
  }

  /// The index of a Gather or a Scatter.
  ExprId checked_index(const Node& node, const Place& place) {
    return section_.add({.kind = ExprKind::Checked,
                         .dtype = DType::I64,
                         .op = node.scalar == Scalar(true) ? Op::Select : Op::Copy,
                         .args = {element(node.operands[1], place), place.guard, kNoExpr},
                         .number = body_[node.operands[0]].shape[node.ints[0]]});
  }

  IndexId as_index(ExprId checked) {
    return pool().atom(
        {kernel::Atom::Kind::Value, checked, section_[checked].number, section_[checked].axes});
  }

  ExprId gather(const Node& node, Place place) {
    const ExprId checked = checked_index(node, place);
    place.coordinates[node.ints[0]] = as_index(checked);
    // The value may not depend on the index, as in a gather from a constant, and the check must still run.
    const ExprId value = element(node.operands[0], place);
    return depends_on(value, checked) ? value : select(equal(checked, checked), value, value);
  }

  [[nodiscard]] bool depends_on(ExprId user, ExprId used) const {
    bool found = user == used;
    kernel::walk_operands(section_, user, [&](ExprId id) {
      found = found || id == used;
      return id > used;
    });
    return found;
  }

  ExprId random(const Node& node, const Place& place) {
    const std::ptrdiff_t batch_axes = std::ssize(body_[node.operands[0]].shape) - 1;
    const auto own = place.coordinates.begin() + batch_axes;
    const auto key = [&](std::int64_t word) {
      std::vector<IndexId> coordinates(place.coordinates.begin(), own);
      coordinates.push_back(pool().constant(word));
      return element(node.operands[0], {coordinates, batch_axes > 0 ? place.guard : kNoExpr});
    };
    const Lengths draws(node.shape.begin() + batch_axes, node.shape.end());
    const ExprId low = key(0);
    return section_.add(
        {.kind = ExprKind::Random,
         .dtype = DType::U32,
         .args = {low, key(1), kNoExpr},
         .index = pool().offset(std::vector(own, place.coordinates.end()), dense_strides(draws)),
         .number = node.ints[0]});
  }

  const Body& body_;
  const std::vector<Storage>& storage_;
  NodeId root_;
  kernel::Section section_;
  std::vector<NodeId> nodes_;
  std::map<std::tuple<NodeId, std::vector<IndexId>, ExprId>, ExprId> elements_;
};

/// The seeds of a concat or a pad.
void add_parts(const Body& body, const std::vector<Storage>& storage, NodeId id, std::vector<Seed>& seeds) {
  const Node& node = body[id];
  Lengths corner(node.shape.size());
  if (node.op == Op::Concat) {
    for (const NodeId part : node.operands) {
      check_interrupt();
      seeds.push_back(Inliner(body, storage, id).part(part, corner));
      corner[node.ints[0]] += body[part].shape[node.ints[0]];
    }
    return;
  }
  seeds.push_back(Inliner(body, storage, id).part(node.operands[0], node.ints));
  Lengths box = node.shape;  // What is left inside the margins of the earlier axes.
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    const Length inside = body[node.operands[0]].shape[axis];
    const Length before = node.ints[axis];
    const Length after = node.shape[axis] - before - inside;
    const auto fill = [&](Length start, Length width, Length gap) {
      corner[axis] = start;
      box[axis] = width;
      if (width > 0) seeds.push_back(Inliner(body, storage, id).margin(box, corner, axis, gap));
    };
    fill(0, before, before == after ? before + inside : Length(0));
    if (before != after) fill(before + inside, after, 0);
    corner[axis] = before;
    box[axis] = inside;
  }
}

}  // namespace

std::vector<Seed> make_seeds(const Body& body, const std::vector<Storage>& storage,
                             const Overwrites& overwrites, const Target& target) {
  // A team sweeps scores only between whole matrices, and the cotangent of a sum or a mean is a broadcast.
  const std::vector<bool> is_swept = target.has_teams()
                                         ? transform::scores_in(body, transform::scores_for(target))
                                         : std::vector<bool>(body.size());
  std::vector<Seed> seeds;
  for (NodeId id = 0; id < body.size(); ++id) {
    if (storage[id] == Storage::Inlined) continue;
    check_interrupt();
    const Node& node = body[id];
    if (storage[id] == Storage::InParts) {
      add_parts(body, storage, id, seeds);
    } else if (const auto overwrite = overwrites.find(id);
               overwrite != overwrites.end() && node.op == Op::Copy) {
      seeds.push_back(Inliner(body, storage, id).overwrite(overwrite->second));
    } else if (node.op == Op::Scan) {
      seeds.push_back(Inliner(body, storage, id).scan());
    } else if (node.op == Op::Scatter) {
      if (!overwrites.contains(id)) seeds.push_back(Inliner(body, storage, id).part(node.operands[0], {}));
      seeds.push_back(Inliner(body, storage, id).scatter());
    } else if (node.op == Op::MatMul) {
      const bool sweeps = is_swept[id] || is_swept[node.operands[0]] || is_swept[node.operands[1]];
      seeds.push_back(Inliner(body, storage, id).contraction(sweeps));
    } else if (graph::info(node.op).kind == OpKind::Reduction) {
      seeds.push_back(Inliner(body, storage, id).reduction());
    } else {
      seeds.push_back(Inliner(body, storage, id).map());
    }
  }
  return seeds;
}

}  // namespace frit::fusion
