#include "ascend/evaluate.h"

#include <algorithm>

#include "frit/error.h"
#include "kernel/dependence.h"
#include "loop/ops/philox.h"
#include "schedule/tree.h"
#include "support/check.h"
#include "support/format.h"

namespace frit::ascend {

using graph::Op;
using kernel::Expr;
using kernel::ExprId;
using kernel::ExprKind;

Array Context::reserve(DType dtype, std::int64_t elements) {
  constexpr std::int64_t kLine = 512;  // Of the L2 cache.
  const Array array{loop::kWorkspace, lowered.workspace_bytes, stored_dtype(dtype)};
  lowered.workspace_bytes += round_up(elements * size_of(dtype), kLine);
  return array;
}

Evaluator::Evaluator(Context& context, Writer& writer, NestCode& code, const std::vector<std::int64_t>& units)
    : tiles(writer, context.order),
      arithmetic(tiles, context.target, [this]() -> const Spans& { return spans(); }),
      transfers(tiles, context.indices, std::bind_front(&Evaluator::look_up, this)),
      context_(context),
      section_(context.section),
      code_(code) {
  Spans whole;
  for (const std::int64_t unit : units) {
    const auto axis = static_cast<kernel::AxisId>(whole.size());
    const std::int64_t extent = axis < section_.num_axes() ? section_.extent(axis) : Length(1);
    whole.push_back({{}, extent, {extent}, unit});
  }
  scopes_.push_back({std::move(whole)});
}

void Evaluator::within(Spans spans, const std::function<void()>& body) {
  scopes_.push_back({std::move(spans)});
  body();
  scopes_.pop_back();
}

std::optional<Typed> Evaluator::known(ExprId id) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    const auto found = scope->values.find(id);
    if (found == scope->values.end()) continue;
    const kernel::AxisSet axes = section_[id].axes;
    const bool is_same_tile = std::all_of(axes.begin(), axes.end(), [&](kernel::AxisId axis) {
      return scope->spans[axis].length == spans()[axis].length;
    });
    return is_same_tile ? std::optional(found->second) : std::nullopt;
  }
  return std::nullopt;
}

Typed Evaluator::value(ExprId id) {
  if (const std::optional<Typed> earlier = known(id)) return *earlier;
  const Typed result = compute(id);
  define(id, result);
  return result;
}

Typed Evaluator::compute(ExprId id) {
  const Expr& expr = section_[id];
  std::vector<Typed> operands;
  if (expr.kind != ExprKind::Reduce) {
    for (const ExprId operand : section_.operands(id)) operands.push_back(value(operand));
  }
  switch (expr.kind) {
    case ExprKind::Constant: return typed_constant(expr.scalar);
    case ExprKind::Position: return position(expr.index);
    case ExprKind::InRange:
      return arithmetic.compute({position(expr.index)},
                                [&](auto x) { return (x[0] >= 0) & (x[0] < std::int64_t{expr.number}); });
    case ExprKind::Apply: return arithmetic.apply(expr.op, expr.dtype, operands);
    case ExprKind::Checked: return checked(id, operands[0]);
    case ExprKind::Load:
      check(expr.args[0] == kernel::kNoExpr, "a load on a target of tiles has a guard");
      return load(access(expr), expr.dtype);
    case ExprKind::Random:
      return arithmetic.compute({operands[0], operands[1], position(expr.index)}, [&](auto x) {
        return loop::philox_at({x[0], x[1], static_cast<std::uint32_t>(expr.number)}, x[2]);
      });
    case ExprKind::Reduce: {
      for (const Scope& scope : scopes_) {
        if (scope.parts.contains(id)) return scope.parts.at(id)();
      }
      const auto found = context_.waiting.find(id);
      if (found != context_.waiting.end() && found->second.pieces == 1)
        return load(access(found->second.arrays[0], found->second.index), expr.dtype);
      throw ScheduleError(
          text("{} is read on another tile than the one that computes it, which only a later nest can do on "
               "Ascend",
               schedule::describe_value(section_, id)));
    }
    default: internal_error("a section has an expression that Ascend lacks");
  }
}

Typed Evaluator::position(kernel::IndexId id) {
  const kernel::Index& index = section_.index(id);
  // Arithmetic on int64s is done one element at a time.
  const DType dtype = index.range.low >= INT32_MIN && index.range.high <= INT32_MAX ? DType::I32 : DType::I64;
  const auto number = [&](std::int64_t value) { return typed_constant(Scalar(value).cast(dtype)); };
  Offset corner{index.constant};
  Typed sum = number(0);
  for (const auto& [atom, coefficient] : index.terms) {
    Typed term = number(0);
    if (atom.divides()) {
      term =
          arithmetic.apply(atom.kind == kernel::Atom::Kind::Quotient ? Op::FloorDiv : Op::Remainder,
                           DType::I64, {position(atom.operand), typed_constant(std::int64_t{atom.number})});
    } else if (atom.kind == kernel::Atom::Kind::Value) {
      term = value(atom.operand);
    } else {
      corner = tiles.writer().add(corner, spans()[atom.operand].origin, coefficient);
      for (const Dim& dim : dims_over(spans(), atom.axes)) term = {tiles.count_along(dim), DType::I32};
    }
    sum = arithmetic.compute({sum, arithmetic.cast(term, dtype), number(coefficient)},
                             [](auto x) { return x[0] + x[1] * x[2]; });
  }
  return arithmetic.cast(arithmetic.apply(Op::Add, dtype, {sum, {tiles.from_offset(corner, dtype), dtype}}),
                         DType::I64);
}

Access Evaluator::access(const Array& array, kernel::IndexId index) {
  const auto place = std::ranges::find(code_.arrays, array) - code_.arrays.begin();
  if (place == std::ssize(code_.arrays)) code_.arrays.push_back(array);
  return {text("${}", place), array.dtype, index};
}

Access Evaluator::access(const Expr& expr) {
  std::vector<kernel::BufferId>& buffers = context_.lowered.buffers;
  const auto place = std::ranges::find(buffers, expr.buffer()) - buffers.begin();
  if (place == std::ssize(buffers)) buffers.push_back(expr.buffer());
  // An argument with negative strides has elements before its first, and MLIR's offsets cannot be negative.
  const std::int64_t lowest = expr.lowest;
  Access result = access(
      {loop::kFirstBuffer + static_cast<int>(place), lowest * size_of(expr.dtype), stored_dtype(expr.dtype)},
      expr.index);
  result.lift = {-lowest};
  // The vendor fails on a view at a constant offset that is both read and written. A lone task's number is
  // zero.
  if (code_.tasks == 1 && kernel::buffers_overwritten(section_).contains(expr.buffer()))
    result.lift = tiles.writer().add(result.lift, {0, kTask});
  return result;
}

Offset Evaluator::look_up(ExprId id, const Spans& at) {
  const Tile tile = value(id).tile;
  if (tile.constant) return {tile.constant->to_int()};
  std::vector<Offset> place;
  for (const Dim& dim : tile.dims)
    place.push_back(tiles.writer().add(at[dim.axis].origin, spans()[dim.axis].origin, -1));
  return {0, tiles.writer().value(text("arith.index_cast {} : i64 to index", tiles.element(tile, place)))};
}

void Evaluator::record(ExprId checked, const Typed& index) {
  const kernel::AxisId task = section_.num_axes();
  kernel::IndexPool& indices = context_.indices;
  Spans own = spans();
  own[task] = {{0, kTask}, 1, {1}};
  const kernel::IndexId slot =
      indices.atom({kernel::Atom::Kind::Axis, task, INT32_MAX, kernel::AxisSet::of(task)});
  within(own, [&] { store(access(code_.checks[checks_.at(checked)].record, slot), index); });
}

void Evaluator::start_check(ExprId checked) {
  checks_[checked] = code_.checks.size();
  code_.checks.push_back({context_.reserve(DType::I64, code_.tasks), section_[checked].number});
  record(checked, typed_constant(std::int64_t{0}));
}

Typed Evaluator::checked(ExprId id, const Typed& given) {
  const std::int64_t extent = section_[id].number;
  const Typed is_outside =
      arithmetic.compute({given}, [&](auto x) { return (x[0] < -extent) | (x[0] >= extent); });
  if (section_[id].can_fail()) {
    tiles.writer().branch(tiles.any(is_outside.tile, spans()), {}, [&] {
      within(spans(), [&] {
        // Any of the bad indices will do.
        Tile worst =
            arithmetic.compute({is_outside, given}, [](auto x) { return select(x[0], x[1], INT64_MIN); })
                .tile;
        for (const Dim& dim : Dims(worst.dims))
          worst = tiles.reduce(worst, dim.axis, spans()[dim.axis].valid, "arith.maxsi", INT64_MIN);
        record(id, {worst, DType::I64});
      });
      return Writer::Names();
    });
  }
  return arithmetic.compute({is_outside, given},
                            [&](auto x) { return select(x[0], 0, x[1] + ((x[1] >> 63) & extent)); });
}

Typed Evaluator::load(const Access& access, DType dtype) {
  return arithmetic.from_memory(transfers.load(access, spans()), dtype);
}

void Evaluator::store(const Access& access, const Typed& value) {
  const Dims dims = transfers.stored_dims(access, spans());
  const auto arranged = [&](const Tile& tile) {
    Dims own = dims;
    std::erase_if(own, [&](const Dim& dim) { return std::ranges::count(tile.dims, dim) == 0; });
    return tiles.spread(tiles.reorder(tile, own), dims);
  };
  // The narrower dtype is the quicker to move, but the library broadcasts no bytes.
  const bool is_wide =
      size_of(access.dtype) == 1 && !value.tile.constant && value.tile.dims.size() < dims.size();
  transfers.store(access, spans(),
                  arranged(arithmetic.to_memory(is_wide ? Typed{arranged(value.tile), value.dtype} : value)));
}

}  // namespace frit::ascend
