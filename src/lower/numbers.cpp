#include "lower/numbers.h"

#include "length/steps.h"
#include "loop/ops/elementwise.h"

namespace frit::loop {

Number Numbers::make(Length value, bool varies) {
  value = settled(value);
  if (!varies && !value.varies()) return value.sample();
  Number own;
  Number& number = value.varies() ? by_expression_[value.expression()] : own;
  if (!number.varies()) {
    number.value = value;
    number.parameter = first_parameter_ + static_cast<int>(parameters_.size());
    parameters_.push_back(value);
  }
  return number;
}

Number Numbers::find(const Meaning& meaning, Length value, bool varies) {
  if (!varies && !value.varies()) return value.sample();
  const auto [entry, is_new] = known_.try_emplace(meaning);
  if (is_new) entry->second = make(value, varies);
  return entry->second;
}

Number Numbers::extent(kernel::AxisId axis) {
  return find({Kind::Extent, axis, 0}, section_.extent(axis), varying_.extents.has(axis));
}

Number Numbers::term(kernel::IndexId index, int term) {
  const kernel::Index& sum = section_.index(index);
  return find({Kind::Term, index, term},
              term == kernel::kConstantTerm ? sum.constant : sum.terms[term].coefficient,
              varying_.terms.contains({index, term}));
}

Number Numbers::of(kernel::ExprId id) {
  const kernel::Expr& expr = section_[id];
  const Length value = expr.kind == kernel::ExprKind::Constant
                           ? Length(expr.scalar.cast(register_dtype(expr.dtype)).bits())
                           : expr.number;
  return find({Kind::Expr, id, 0}, value, varying_.exprs.contains(id));
}

std::int64_t Numbers::most(Length length, std::int64_t enough) {
  if (!length.varies()) return length.sample();
  if (const auto known = most_.find(length.expression()); known != most_.end()) return known->second;
  if (const std::int64_t high = length::bounds(length).high; high <= enough) return high;
  const std::int64_t power = ceil_power_within(length, floor_power_of_two(enough), INT64_MAX);
  return most_[length.expression()] = std::min(power, length::bounds(length).high);
}

}  // namespace frit::loop
