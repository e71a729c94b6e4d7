#include "length/rebinding.h"

#include <algorithm>

#include "frit/error.h"
#include "length/arith.h"

namespace frit::length {

Rebinding::Rebinding(const Symbols& from, std::span<const std::int64_t> samples, Mode mode) : from_(from) {
  if (mode == Mode::Fix) {
    replacements_.assign(samples.begin(), samples.end());
    return;
  }
  for (int symbol = 0; symbol < std::ssize(from.all()); ++symbol) {
    const Length own = to_->add(samples[symbol]);
    replacements_.push_back(solved(symbol).value_or(own));
  }
  for (const Symbols::Guard& guard : from.guards()) {
    const Length base = (*this)(guard.base);
    if (!base.varies()) continue;
    to_->restrict(base, guard.allowed.range);
    for (const std::int64_t number : guard.allowed.excluded) to_->exclude(base, number);
  }
  to_->assume_guards();
  if (mode != Mode::Merge) return;

  std::unordered_map<std::int64_t, Length> by_sample;
  for (int symbol = 0; symbol < std::ssize(replacements_); ++symbol) {
    known_.clear();
    atoms_.clear();
    Length& replacement = replacements_[symbol] = solved(symbol).value_or(to_->all()[symbol]);
    if (!is_same(replacement, to_->all()[symbol])) continue;
    const Length first = by_sample.try_emplace(replacement.sample(), replacement).first->second;
    if (first == replacement) replacement = first;
  }
  known_.clear();
  atoms_.clear();
}

std::optional<Length> Rebinding::solved(int symbol) {
  const Monomial& alone = from_.all()[symbol].expression()->terms.begin()->first;
  for (const Symbols::Guard& guard : from_.guards()) {
    const Expression& base = *guard.base.expression();
    const auto own = base.terms.find(alone);
    if (guard.allowed.range.low != guard.allowed.range.high || base.num_symbols != symbol + 1 ||
        own == base.terms.end() || std::abs(own->second) != 1)
      continue;
    const auto is_earlier = [&](int number) { return from_.atom(number).num_symbols <= symbol; };
    const auto is_known = [&](const auto& term) {
      return term.first == alone || std::ranges::all_of(term.first, is_earlier);
    };
    if (!std::ranges::all_of(base.terms, is_known)) continue;
    Length rest = guard.allowed.range.low;
    for (const auto& [monomial, factor] : base.terms) {
      if (monomial == alone) continue;
      Length product = factor;
      for (const int number : monomial) product *= of_atom(number);
      rest -= product;
    }
    return rest * own->second;
  }
  return std::nullopt;
}

Length Rebinding::of_atom(int number) {
  if (const auto known = atoms_.find(number); known != atoms_.end()) return known->second;
  const Atom& atom = from_.atom(number);
  if (atom.kind == Atom::Kind::Symbol) return replacements_[atom.a.sample()];
  const Length a = (*this)(atom.a);
  const Length b = (*this)(atom.b);
  return atoms_[number] = atom.kind == Atom::Kind::Quotient  ? floor_div(a, b)
                          : atom.kind == Atom::Kind::Maximum ? larger(a, b)
                                                             : gcd(a, b);
}

Length Rebinding::operator()(Length length) {
  if (!length.varies()) return length;
  if (length.expression()->symbols != &from_)
    throw ValueError("a length was used outside the trace that it belongs to");
  if (const auto known = known_.find(length.expression()); known != known_.end()) return known->second;
  Length sum = 0;
  for (const auto& [monomial, factor] : length.expression()->terms) {
    Length product = factor;
    for (const int number : monomial) product *= of_atom(number);
    sum += product;
  }
  return known_[length.expression()] = sum;
}

Lengths Rebinding::operator()(Lengths lengths) {
  for (Length& length : lengths) length = (*this)(length);
  return lengths;
}

}  // namespace frit::length
