#include "lower/evaluate.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "length/steps.h"
#include "loop/bits.h"
#include "loop/lowered.h"
#include "loop/math/math.h"
#include "loop/ops/elementwise.h"
#include "loop/ops/philox.h"
#include "support/arith.h"
#include "support/check.h"

namespace frit::loop {

using kernel::Atom;
using kernel::Expr;
using kernel::ExprKind;
using kernel::Index;
using kernel::IndexId;
using kernel::kNoExpr;

namespace {

/// Whether the guard picks at most half of some range, as for a small part of a concat.
bool is_seldom_true(const kernel::Section& section, ExprId guard) {
  if (guard == kNoExpr) return false;
  const Expr& expr = section[guard];
  if (expr.kind == ExprKind::Apply && expr.op == graph::Op::And)
    return is_seldom_true(section, expr.args[0]) || is_seldom_true(section, expr.args[1]);
  if (expr.kind != ExprKind::InRange) return false;
  const kernel::Range range = section.index(expr.index).range;
  return range.high - range.low + 1 >= 2 * expr.number;
}

}  // namespace

DType position_dtype(const Index& index) {
  // Sums wrap, so only the final value has to fit. The margin is for the identity of ArgMax and for rounding.
  constexpr std::int64_t kLimit = std::numeric_limits<std::int32_t>::max() / 2;
  return index.range.low >= -kLimit && index.range.high <= kLimit ? DType::I32 : DType::I64;
}

Val Evaluator::value(ExprId id, int point) {
  point = tile_.project(point, section_[id].axes);
  if (const auto known = values_.find({id, point}); known != values_.end()) return known->second;
  const auto kept = sources_.kept.find(id);
  if (const auto invariant = sources_.invariants.find(id); invariant != sources_.invariants.end()) {
    define(id, point, invariant->second);
  } else {
    define(id, point, kept == sources_.kept.end() ? compute(id, point) : kept->second.load(tile_, point));
  }
  Val& found = values_.at({id, point});
  // So far there may have been nothing but -inf, whose exponential must be 0 and not NaN.
  if (sources_.unfinished.contains(id)) found = select(eq(found, -INFINITY), 0, found);
  return found;
}

void Evaluator::define(ExprId id, int point, Val value) {
  // Lanes that share a quotient may share a value.
  if (value.lanes() == 1 && section_[id].axes.has(tile_.vector_axis())) value = splat(value, tile_.lanes());
  // Positions, those of ArgMin and ArgMax too, are worked out in int32 where they can.
  values_[{id, point}] = section_[id].dtype == DType::I64 ? convert(value, DType::I64) : value;
}

Val Evaluator::compute(ExprId id, int point) {
  const Expr& expr = section_[id];
  switch (expr.kind) {
    case ExprKind::Constant: return constant(id);
    case ExprKind::Position: return position(expr.index, point);
    case ExprKind::InRange: {
      const Val at = position(expr.index, point);
      const Val above = at >= 0;
      return expr.number > section_.index(expr.index).range.high
                 ? above
                 : above & (at < convert(numbers_.of(id).in(builder_), at.dtype()));
    }
    case ExprKind::Load: return load(id, point);
    case ExprKind::Random: return random(expr, point);
    case ExprKind::Scan: return sources_.scans.value(*this, id, point);
    case ExprKind::Checked: return checked(id, point);
    case ExprKind::Apply: {
      std::vector<Val> operands;
      for (const ExprId operand : section_.operands(id)) operands.push_back(value(operand, point));
      if (expr.op == graph::Op::Exp && expr.scalar != Scalar())
        return shifted_exp(operands[0],
                           is_narrow_float(expr.scalar.dtype()) ? expr.scalar.dtype() : expr.dtype);
      return apply(expr.op, expr.dtype, section_[section_.operands(id).back()].dtype, operands);
    }
    case ExprKind::Reduce:
    case ExprKind::Store: break;
  }
  internal_error("a schedule reads a reduction before it is finished");
}

Val Evaluator::constant(ExprId id) {
  const Expr& expr = section_[id];
  const Number bits = numbers_.of(id);
  if (!bits.varies()) return literal(builder_, expr.scalar);
  const DType dtype = register_dtype(expr.dtype);
  if (dtype == DType::Bool) return ne(bits.in(builder_), 0);
  return bitcast(convert(bits.in(builder_), dtype == DType::F32 ? DType::I32
                                            : is_float(dtype)   ? DType::I64
                                                                : dtype),
                 dtype);
}

Val Evaluator::atom_value(const Atom& atom, int point) {
  if (atom.kind == Atom::Kind::Value) return value(atom.operand, point);
  // The dividend is shifted to be non-negative, so that the cheaper unsigned division rounds down.
  const Index& dividend = section_.index(atom.operand);
  const Length periods = dividend.range.low < 0 ? floor_div(dividend.range.low, atom.number) : Length(0);
  const Address where = address(atom.operand, point);
  // The lanes of a vector that cannot straddle a multiple of the divisor have one quotient.
  const bool is_shared = atom.kind == Atom::Kind::Quotient && where.is_contiguous() &&
                         known_factor(atom.number) % tile_.lanes() == 0 &&
                         is_aligned(atom.operand, tile_.lanes());
  Val at = lane_offsets(where, is_shared ? 1 : tile_.lanes(), position_dtype(dividend));
  if (atom.number > std::numeric_limits<std::int32_t>::max() / 2) at = convert(at, DType::I64);
  const DType bits = unsigned_dtype(at.dtype());
  const auto number = [&](Length value, DType dtype) {
    return convert(numbers_.make(value, false).in(builder_), dtype);
  };
  const Val shifted = convert(at, bits) + number(-periods * atom.number, bits);
  if (atom.kind == Atom::Kind::Remainder) return convert(shifted % number(atom.number, bits), at.dtype());
  return convert(shifted / number(atom.number, bits), at.dtype()) + number(periods, at.dtype());
}

Address Evaluator::address(IndexId id, int point) {
  const Index& index = section_.index(id);
  const DType narrow = position_dtype(index);
  AxisStrides strides;
  Val uniform = builder_.index(0);
  Val varying;
  for (int term = 0; term < std::ssize(index.terms); ++term) {
    const Atom& atom = index.terms[term].atom;
    const Number coefficient = numbers_.term(id, term);
    if (atom.kind == Atom::Kind::Axis) {
      strides.emplace_back(atom.operand, coefficient);
    } else if (const Val part = atom_value(atom, point); part.lanes() == 1) {
      uniform = uniform + convert(part, DType::I64) * coefficient.in(builder_);
    } else {
      const Val scaled = convert(part, narrow) * convert(coefficient.in(builder_), narrow);
      varying = varying ? varying + scaled : scaled;
    }
  }
  const Address affine =
      affine_address(tile_, point, uniform, numbers_.term(id, kernel::kConstantTerm), std::move(strides));
  return varying ? Address{lane_offsets(affine, tile_.lanes(), narrow) + varying} : affine;
}

Val Evaluator::position(IndexId id, int point) {
  return lane_offsets(address(id, point), tile_.lanes(), position_dtype(section_.index(id)));
}

bool Evaluator::is_aligned(IndexId id, std::int64_t unit, bool insists) const {
  const Index& index = section_.index(id);
  // Where alignment matters little, it is not worth a program for the lengths that happen to have it.
  const auto is_multiple = [&](Length number) {
    if (insists) return number % unit == 0;
    return (builder_.target().needs_aligned_vectors ? assumed_factor(number) : known_factor(number)) % unit ==
           0;
  };
  for (const AxisId axis : index.axes) {
    const Span& span = tile_.cursor()[axis];
    if (span.aligned == kernel::kNoIndex) continue;
    // An axis that starts early suits only the indices that keep step with the one it was started for.
    const Index& other = section_.index(span.aligned);
    const auto agrees = [&](AxisId each) { return is_multiple(index.stride(each) - other.stride(each)); };
    return axis == tile_.vector_axis() && index.is_affine() && is_multiple(index.constant - other.constant) &&
           span.alignment % unit == 0 && tile_.lanes() % unit == 0 &&
           std::all_of((index.axes | other.axes).begin(), AxisSet::end(), agrees);
  }
  return is_multiple(index.constant) &&
         std::all_of(index.terms.begin(), index.terms.end(), [&](const kernel::Term& term) {
           if (term.atom.kind != Atom::Kind::Axis || term.atom.operand != tile_.vector_axis()) {
             return is_multiple(term.coefficient);
           }
           return tile_.cursor()[term.atom.operand].alignment % unit == 0 && tile_.lanes() % unit == 0;
         });
}

Val Evaluator::active(const Expr& expr, ExprId guard, int point) {
  return both(tile_.mask(point, expr.axes), guard == kNoExpr ? Val() : value(guard, point));
}

std::uint8_t Evaluator::load_flags(const Expr& load) const {
  return sources_.overwritten.contains(load.buffer()) ? 0 : kReadOnly;
}

Val Evaluator::load(ExprId id, int point) {
  if (load_transposed(id, point)) return values_.at({id, point});
  const Expr& expr = section_[id];
  Address where = address(expr.index, point);
  if (abs(where.stride.value) > 1 && (!where.is_shuffled() || active(expr, expr.args[0], point))) {
    where = {position(expr.index, point)};  // A gather is faster with 32-bit offsets.
    if (where.offset.lanes() == 1) where.offset = convert(where.offset, DType::I64);
  }
  const bool aligned = where.is_contiguous() && is_aligned(expr.index, tile_.lanes());
  const Val is_reader = overwrites_ && load_flags(expr) == 0 ? tile_.is_leader() : Val();
  const Val mask = both(active(expr, expr.args[0], point), is_reader);
  const auto stored = [&] {
    return read(sources_.buffers.at(expr.buffer()), memory_dtype(expr.dtype), where, tile_.lanes(), mask,
                load_flags(expr) | (aligned ? kAligned : 0));
  };
  if (builder_.target().has_teams() || tile_.lanes() == 1 || where.is_uniform() || !mask ||
      !is_seldom_true(section_, expr.args[0])) {
    return from_memory(stored(), expr.dtype);
  }
  // A CPU takes long over a load whose lanes are all off, if it is a gather or its page is not mapped.
  const Val result = builder_.variable(builder_.constant(memory_dtype(expr.dtype), 0, tile_.lanes()));
  builder_.when(any(mask), [&] { builder_.assign(result, stored()); });
  return from_memory(builder_.read(result), expr.dtype);
}

bool Evaluator::start_copy(ExprId load, int point, const Array& to) {
  const Expr& expr = section_[load];
  if (expr.kind != ExprKind::Load || sources_.kept.contains(load) || load_flags(expr) == 0) return false;
  const Address from = address(expr.index, point);
  const Val mask = active(expr, expr.args[0], point);
  return from.is_contiguous() && is_aligned(expr.index, tile_.lanes()) && (!mask || mask.lanes() == 1) &&
         to.start_copy(tile_, point, sources_.buffers.at(expr.buffer()), memory_dtype(expr.dtype),
                       from.offset, mask);
}

bool Evaluator::load_transposed(ExprId id, int point) {
  const Expr& expr = section_[id];
  const Index& index = section_.index(expr.index);
  const std::vector<AxisId> unrolled = tile_.unrolled_axes();
  const int side = tile_.lanes();
  if (!builder_.target().has_shuffles || unrolled.size() != 1 || expr.args[0] != kNoExpr ||
      !index.is_affine() || index.stride(unrolled[0]) != 1 || abs(index.stride(tile_.vector_axis())) <= 1) {
    return false;
  }
  const AxisId across = unrolled[0];
  const int width = tile_.count(across);
  if (width < 2 || width > side) return false;

  const int corner = tile_.project(point, AxisSet::of(tile_.vector_axis()));
  const Address first = address(expr.index, corner);
  const Val height = tile_.remaining(corner, tile_.vector_axis());
  const Val mask = width < side ? builder_.lane_index(DType::I32, side) < width : Val();
  std::vector<Val> rows;
  for (std::int64_t row = 0; row < side; ++row) {
    // Rows past the end repeat the last one.
    const Val offset =
        first.offset + (height ? min(height - 1, row) : builder_.index(row)) * first.stride.in(builder_);
    rows.push_back(read(sources_.buffers.at(expr.buffer()), memory_dtype(expr.dtype), {offset, 1}, side, mask,
                        load_flags(expr)));
    rows.back() = from_memory(rows.back(), expr.dtype);
  }
  rows = transpose(std::move(rows));
  for (int column = 0; column < width; ++column) {
    define(id, corner + column * tile_.count(tile_.vector_axis()), rows[column]);
  }
  return true;
}

Val Evaluator::random(const Expr& expr, int point) {
  const PhiloxStream stream{value(expr.args[0], point), value(expr.args[1], point),
                            static_cast<std::uint32_t>(expr.number)};
  const Address where = address(expr.index, point);
  if (where.is_contiguous() && is_aligned(expr.index, 4, true) && stream.key_low.lanes() == 1 &&
      stream.key_high.lanes() == 1) {
    return philox_run(stream, where.offset, tile_.lanes());
  }
  return philox_at(stream, lane_offsets(where, tile_.lanes(), DType::I64));
}

Val Evaluator::checked(ExprId id, int point) {
  const Expr& expr = section_[id];
  const Val extent = numbers_.of(id).in(builder_);
  const Val given = value(expr.args[0], point);
  const Val wrapped = select(given < 0, given + extent, given);
  const Val is_outside = convert(wrapped, DType::U64) >= convert(extent, DType::U64);
  if (!expr.can_fail()) return select(is_outside, 0, wrapped);
  const Val fails = both(is_outside, active(expr, expr.args[1], point));
  builder_.when(
      any(fails),
      [&] {
        builder_.store(kStatus, builder_.index(0), extent);
        builder_.store(kStatus, builder_.constant(DType::I64, 1, fails.lanes()), splat(given, fails.lanes()),
                       fails);
      },
      kUnlikely);
  return select(is_outside, 0, wrapped);
}

void Evaluator::prefetch(const schedule::Prefetch& wanted) {
  const Expr& expr = section_[wanted.expr];
  if (wanted.pace > 0) {
    const Val fetched = sources_.fetched.at(&wanted);
    const Val at = builder_.read(fetched);
    for (std::int64_t line = 0; line < capacity(wanted.pace); line += kLineBytes)
      builder_.prefetch(DType::U8, sources_.buffers.at(expr.buffer()), at + line, kFar);
    return builder_.assign(fetched, at + numbers_.make(wanted.pace, wanted.varies).in(builder_));
  }
  const auto kept = sources_.kept.find(wanted.expr);
  // A load is prefetched for every row of the tile, and a kept value only for the first.
  AxisId along = tile_.vector_axis();
  AxisSet covered = expr.axes & AxisSet::of(along);
  if (kept == sources_.kept.end()) {
    covered = expr.axes;
    for (const AxisId axis : expr.axes) along = section_.index(expr.index).stride(axis) == 1 ? axis : along;
  }
  const Val distance = numbers_.make(wanted.distance, wanted.varies).in(builder_);
  for (int point = 0; point < tile_.size(); ++point) {
    const bool starts_line = tile_.displacement(point, along) * size_of(expr.dtype) % kLineBytes == 0;
    if (!starts_line || tile_.project(point, covered) != point) continue;
    if (kept != sources_.kept.end()) {
      kept->second.prefetch(tile_, point, distance);
    } else {
      const Address first = address(expr.index, point);
      const bool lanes_are_rows = abs(first.stride.value) * size_of(expr.dtype) >= kLineBytes;
      for (int row = 0; row < (lanes_are_rows ? tile_.lanes() : 1); ++row) {
        builder_.prefetch(memory_dtype(expr.dtype), sources_.buffers.at(expr.buffer()),
                          first.offset + distance + first.stride.in(builder_)*row);
      }
    }
  }
}

bool Evaluator::store_interleaved(ExprId id, int point) {
  const Expr& expr = section_[id];
  const Index& index = section_.index(expr.index);
  const std::vector<AxisId> unrolled = tile_.unrolled_axes();
  if (!builder_.target().has_shuffles || unrolled.size() != 1 || tile_.lanes() == 1 ||
      expr.args[1] != kNoExpr || expr.op != graph::Op::Copy || !index.is_affine() ||
      index.stride(unrolled[0]) != 1) {
    return false;
  }
  const int corner = tile_.project(point, AxisSet::of(tile_.vector_axis()));
  const int width = tile_.count(unrolled[0]);
  const Address first = address(expr.index, corner);
  if (!first.is_shuffled() || first.stride.value != width || tile_.mask(corner, expr.axes)) return false;
  if (point != corner) return true;
  std::vector<Val> columns;
  for (int other = 0; other < tile_.size(); ++other) {
    if (tile_.project(other, AxisSet::of(tile_.vector_axis())) == corner)
      columns.push_back(splat(to_memory(value(expr.args[0], other), expr.dtype), tile_.lanes()));
  }
  Val offset = first.offset;
  for (const Val vector : interleave(columns)) {
    write(sources_.buffers.at(expr.buffer()), {offset, 1}, vector, tile_.lanes(), {});
    offset = offset + tile_.lanes();
  }
  return true;
}

void Evaluator::store(ExprId id, int point, bool streams) {
  constexpr int kMinStreamedBytes = 16;
  if (store_interleaved(id, point)) return;
  const Expr& expr = section_[id];
  Address where = address(expr.index, point);
  const Val mask = both(active(expr, expr.args[1], point), tile_.is_leader());
  const bool aligned = where.is_contiguous() && is_aligned(expr.index, tile_.lanes(), streams);
  streams = streams && aligned && !mask && tile_.lanes() * size_of(expr.dtype) >= kMinStreamedBytes;
  if (where.stride.value > 1 && tile_.lanes() > 1) where = {position(expr.index, point)};
  const int buffer = sources_.buffers.at(expr.buffer());
  Val stored = value(expr.args[0], point);
  if (expr.op != graph::Op::Copy) {
    const Val old =
        from_memory(read(buffer, memory_dtype(expr.dtype), where, tile_.lanes(), mask), expr.dtype);
    stored = apply(expr.op, expr.dtype, expr.dtype, std::array{old, stored});
  }
  write(buffer, where, to_memory(stored, expr.dtype), tile_.lanes(), mask,
        (streams ? kStreaming : 0) | (aligned ? kAligned : 0));
}

}  // namespace frit::loop
