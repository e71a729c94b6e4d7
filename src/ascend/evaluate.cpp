#include "ascend/evaluate.h"

#include <algorithm>

#include "frit/error.h"
#include "loop/ops/philox.h"
#include "schedule/tree.h"
#include "support/check.h"
#include "support/format.h"

namespace frit::ascend {

using graph::Op;
using kernel::Expr;
using kernel::ExprId;
using kernel::ExprKind;

Evaluator::Evaluator(Context& context, Writer& writer, std::vector<Array>& arrays)
    : tiles(writer, context.order),
      arithmetic(tiles, context.target),
      transfers(tiles, context.indices),
      context_(context),
      section_(context.section),
      arrays_(arrays) {
  Spans whole;
  for (const std::int64_t extent : schedule::unit_tile(section_, {})) whole.push_back({{}, extent, {extent}});
  whole.push_back({{}, 1, {1}});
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
    const bool is_same_tile =
        dims_over(scope->spans, section_[id].axes) == dims_over(spans(), section_[id].axes);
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
                                [&](auto x) { return (x[0] >= 0) & (x[0] < expr.number); });
    case ExprKind::Apply: return arithmetic.apply(expr.op, expr.dtype, operands);
    case ExprKind::Load:
      check(operands.empty(), "a load on a target of tiles has a guard");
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
      term = arithmetic.apply(atom.kind == kernel::Atom::Kind::Quotient ? Op::FloorDiv : Op::Remainder,
                              DType::I64, {position(atom.operand), typed_constant(atom.number)});
    } else {
      const Span& span = spans()[atom.operand];
      corner = tiles.writer().add(corner, span.origin, coefficient);
      if (span.length > 1) term = {tiles.count_along({atom.operand, span.length}), DType::I32};
    }
    sum = arithmetic.compute({sum, arithmetic.cast(term, dtype), number(coefficient)},
                             [](auto x) { return x[0] + x[1] * x[2]; });
  }
  return arithmetic.cast(arithmetic.apply(Op::Add, dtype, {sum, {tiles.from_offset(corner, dtype), dtype}}),
                         DType::I64);
}

Access Evaluator::access(const Array& array, kernel::IndexId index) {
  const auto place = std::ranges::find(arrays_, array) - arrays_.begin();
  if (place == std::ssize(arrays_)) arrays_.push_back(array);
  return {text("${}", place), array.dtype, index};
}

Access Evaluator::access(const Expr& expr) {
  std::vector<kernel::BufferId>& buffers = context_.lowered.buffers;
  const auto place = std::ranges::find(buffers, expr.buffer()) - buffers.begin();
  if (place == std::ssize(buffers)) buffers.push_back(expr.buffer());
  return access({loop::kFirstBuffer + static_cast<int>(place), 0, stored_dtype(expr.dtype)}, expr.index);
}

Typed Evaluator::load(const Access& access, DType dtype) {
  return arithmetic.from_memory(transfers.load(access, spans()), dtype);
}

void Evaluator::store(const Access& access, const Typed& value) {
  const Dims dims = tiles.ordered(dims_over(spans(), context_.indices[access.index].axes));
  // The library broadcasts no bytes.
  const bool is_byte = size_of(access.dtype) == 1 && !value.tile.constant;
  const Tile stored =
      arithmetic.to_memory(is_byte ? Typed{tiles.spread(value.tile, dims), value.dtype} : value);
  transfers.store(access, spans(), stored.constant ? stored : tiles.spread(stored, dims));
}

}  // namespace frit::ascend
