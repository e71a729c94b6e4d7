#include "kernel/index.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <tuple>

#include "frit/shape.h"
#include "support/arith.h"

namespace frit::kernel {
namespace {

using Kind = Atom::Kind;

/// `sum + a * b`, held at the ends of int64 rather than wrapping.
Length saturating_fma(Length a, Length b, Length sum) {
  if (a.varies() || b.varies() || sum.varies()) return a * b + sum;
  using Limits = std::numeric_limits<std::int64_t>;
  const __int128_t exact = static_cast<__int128_t>(a.sample()) * b.sample() + sum.sample();
  return static_cast<std::int64_t>(std::clamp<__int128_t>(exact, Limits::min(), Limits::max()));
}

/// `floor_div`. Where the unit varies, the usual answers 0 and -1 are assumed, which keeps indices simple.
Length periods(Length a, Length unit) {
  if (unit.varies() && a >= -unit && a < unit) return a < 0 ? -1 : 0;
  return floor_div(a, unit);
}

bool precedes(const Term& a, const Term& b) {
  return std::tie(a.atom.kind, a.atom.operand, a.atom.number) <
         std::tie(b.atom.kind, b.atom.operand, b.atom.number);
}

std::int64_t count_divisions(const Index& index) {
  return std::count_if(index.terms.begin(), index.terms.end(),
                       [](const Term& t) { return t.atom.divides(); });
}

/// The atom, if the index is that atom plus a constant.
const Atom* lone_atom(const Index& index) {
  return index.terms.size() == 1 && index.terms[0].coefficient == 1 ? &index.terms[0].atom : nullptr;
}

}  // namespace

Length Index::stride(AxisId axis) const {
  for (const Term& term : terms) {
    if (term.atom.kind == Kind::Axis && term.atom.operand == axis) return term.coefficient;
  }
  return 0;
}

bool Index::is_affine() const {
  return std::all_of(terms.begin(), terms.end(), [](const Term& t) { return t.atom.kind == Kind::Axis; });
}

Range IndexPool::range_of(const Atom& atom) const {
  if (atom.kind != Kind::Quotient) return {0, atom.number - 1};
  const Range dividend = indices_[atom.operand].range;
  return {periods(dividend.low, atom.number), floor_div(dividend.high, atom.number)};
}

IndexId IndexPool::intern(Index index) {
  std::sort(index.terms.begin(), index.terms.end(), precedes);
  std::vector<Term> terms;
  for (const Term& term : index.terms) {
    if (!terms.empty() && terms.back().atom == term.atom) {
      terms.back().coefficient += term.coefficient;
    } else {
      terms.push_back(term);
    }
  }
  std::erase_if(terms, [](const Term& t) { return t.coefficient == 0; });

  std::size_t hash = hash_mix(0, index.constant.sample());
  for (const Term& term : terms) {
    hash = hash_mix(hash_mix(hash_mix(hash, term.atom.operand), term.atom.number.sample()),
                    term.coefficient.sample());
  }
  for (auto [it, end] = by_hash_.equal_range(hash); it != end; ++it) {
    const Index& known = indices_[it->second];
    if (known.constant == index.constant && known.terms == terms) return it->second;
  }

  Index made{
      .constant = index.constant, .terms = std::move(terms), .range = {index.constant, index.constant}};
  for (const auto& [atom, coefficient] : made.terms) {
    Range range = range_of(atom);
    if (coefficient < 0) std::swap(range.low, range.high);
    made.range = {saturating_fma(coefficient, range.low, made.range.low),
                  saturating_fma(coefficient, range.high, made.range.high)};
    made.axes |= atom.axes;
    if (atom.kind != Kind::Axis) made.irregular |= atom.axes;
  }
  indices_.push_back(std::move(made));
  by_hash_.emplace(hash, size() - 1);
  return size() - 1;
}

IndexId IndexPool::constant(Length value) { return intern({.constant = value}); }

IndexId IndexPool::atom(const Atom& atom) { return intern({.terms = {{atom, 1}}}); }

IndexId IndexPool::add(IndexId a, IndexId b, Length factor) {
  Index sum{.constant = indices_[a].constant + indices_[b].constant * factor, .terms = indices_[a].terms};
  for (const Term& term : indices_[b].terms) sum.terms.push_back({term.atom, term.coefficient * factor});
  return intern(std::move(sum));
}

IndexId IndexPool::affine(IndexId a, Length factor, Length offset) {
  return add(constant(offset), a, factor);
}

IndexPool::Parts IndexPool::split(IndexId a, Length unit) {
  Index whole{.constant = periods(indices_[a].constant, unit)};
  Index rest{.constant = indices_[a].constant - whole.constant * unit};
  for (const Term& term : indices_[a].terms) {
    if (abs(term.coefficient) >= unit && term.coefficient % unit == 0) {
      whole.terms.push_back({term.atom, term.coefficient / unit});
    } else {
      rest.terms.push_back(term);
    }
  }
  return {intern(std::move(whole)), intern(std::move(rest))};
}

Length IndexPool::carry_free_factor(IndexId a, Length divisor) {
  Length best = 1;
  for (const Term& term : indices_[a].terms) {
    const Length factor = gcd(term.coefficient, divisor);
    if (factor <= best) continue;
    const Range low = indices_[split(a, factor).rest].range;
    if (low.low >= 0 && low.high < factor) best = factor;
  }
  return best;
}

IndexId IndexPool::quotient(IndexId a, Length divisor) {
  const auto [whole, rest] = split(a, divisor);
  const Index& index = indices_[rest];
  const Length least = periods(index.range.low, divisor);
  if (index.range.high < (least + 1) * divisor) return affine(whole, 1, least);
  if (const Length factor = carry_free_factor(rest, divisor); factor > 1) {
    return add(whole, quotient(split(rest, factor).whole, divisor / factor));
  }
  if (const Atom* inner = lone_atom(index)) {
    if (inner->kind == Kind::Quotient) {
      return add(whole, quotient(affine(inner->operand, 1, index.constant * inner->number),
                                 inner->number * divisor));
    }
    if (inner->kind == Kind::Remainder && index.constant == 0 && inner->number % divisor == 0) {
      return add(whole, remainder(quotient(inner->operand, divisor), inner->number / divisor));
    }
  }
  return add(whole, atom({Kind::Quotient, rest, divisor, index.axes}));
}

IndexId IndexPool::remainder(IndexId a, Length divisor) {
  const IndexId rest = split(a, divisor).rest;
  const Index& index = indices_[rest];
  const Length least = periods(index.range.low, divisor);
  if (index.range.high < (least + 1) * divisor) return affine(rest, 1, -least * divisor);
  // Coefficients count only modulo the divisor, so (i + 33 * j) mod 32 is i + j if that stays below 32.
  Index reduced{.constant = index.constant, .terms = index.terms};
  for (Term& term : reduced.terms) {
    if (abs(term.coefficient) >= divisor) term.coefficient %= divisor;
  }
  const IndexId small = intern(std::move(reduced));
  if (indices_[small].range.low >= 0 && indices_[small].range.high < divisor) return small;
  if (const Length factor = carry_free_factor(rest, divisor); factor > 1) {
    const Parts parts = split(rest, factor);
    return add(parts.rest, remainder(parts.whole, divisor / factor), factor);
  }
  const Atom* inner = lone_atom(index);
  if (inner != nullptr && inner->kind == Kind::Remainder && inner->number % divisor == 0) {
    return remainder(affine(inner->operand, 1, index.constant), divisor);
  }
  return atom({Kind::Remainder, rest, divisor, index.axes});
}

IndexId IndexPool::recombine(IndexId a) {
  for (std::size_t i = 0; i < indices_[a].terms.size();) {
    const auto& [part, coefficient] = indices_[a].terms[i++];
    if (part.kind != Kind::Remainder) continue;
    const IndexId spelled_out = add(part.operand, quotient(part.operand, part.number), -part.number);
    const IndexId candidate = add(add(a, atom(part), -coefficient), spelled_out, coefficient);
    if (count_divisions(indices_[candidate]) < count_divisions(indices_[a])) {
      a = candidate;
      i = 0;
    }
  }
  return a;
}

IndexId IndexPool::offset(const std::vector<IndexId>& coordinates, const Lengths& strides) {
  IndexId sum = constant(0);
  for (std::size_t i = 0; i < coordinates.size(); ++i) sum = add(sum, coordinates[i], strides[i]);
  return recombine(sum);
}

std::vector<IndexId> IndexPool::unflatten(IndexId flat, const Lengths& shape) {
  const Lengths strides = dense_strides(shape);
  std::vector<IndexId> coordinates;
  bool outermost = true;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) {
      coordinates.push_back(constant(0));
      continue;
    }
    const IndexId steps = quotient(flat, strides[i]);
    coordinates.push_back(outermost ? steps : remainder(steps, shape[i]));
    outermost = false;
  }
  return coordinates;
}

}  // namespace frit::kernel
