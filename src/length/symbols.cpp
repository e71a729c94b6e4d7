#include "length/symbols.h"

#include <bit>
#include <numeric>

#include "support/arith.h"
#include "support/check.h"

namespace frit::length {
namespace {

int symbols_in(Length length) { return length.varies() ? length.expression()->num_symbols : 0; }

/// The values of a base for which `expression` lies in `range`.
Bounds of_base(const Expression& expression, Bounds range) {
  Bounds moved = range + Bounds{-expression.offset, -expression.offset};
  if (expression.scale < 0) moved = {-moved.high, -moved.low};
  const std::int64_t scale = std::abs(expression.scale);
  return {moved.low == -Bounds::kNone ? moved.low : ceil_div(moved.low, scale),
          moved.high == Bounds::kNone ? moved.high : floor_div(moved.high, scale)};
}

}  // namespace

std::size_t Symbols::Hash::operator()(const Operation& operation) const {
  const auto& [kind, a, a_sample, b, b_sample] = operation;
  const std::size_t first = hash_mix(hash_mix(kind, std::bit_cast<std::uintptr_t>(a)), a_sample);
  return hash_mix(hash_mix(first, std::bit_cast<std::uintptr_t>(b)), b_sample);
}

Length Symbols::add(std::int64_t sample) {
  check(sample >= kLeast, "a symbol is too small");
  return symbols_.emplace_back(intern(Atom::Kind::Symbol, symbols_.size(), 0, sample));
}

Length Symbols::intern(Polynomial terms, std::int64_t sample) {
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  if (terms.empty() || terms.rbegin()->first.empty()) return sample;
  const auto [place, is_new] = expressions_.try_emplace(terms, Expression{this, terms});
  Expression& made = place->second;
  const Length result(sample, &made);
  if (!is_new) return result;

  if (const auto constant = terms.extract(Monomial())) made.offset = constant.mapped();
  made.scale = 0;
  for (const auto& [monomial, coefficient] : terms) {
    made.scale = std::gcd(made.scale, coefficient);
    for (const int number : monomial)
      made.num_symbols = std::max(made.num_symbols, atoms_[number].num_symbols);
  }
  if (terms.rbegin()->second < 0) made.scale = -made.scale;
  for (auto& [monomial, coefficient] : terms) coefficient /= made.scale;
  made.base = intern(std::move(terms), (sample - made.offset) / made.scale);
  return result;
}

Length Symbols::intern(Atom::Kind kind, Length a, Length b, std::int64_t sample) {
  Length& known =
      atom_lengths_[{static_cast<int>(kind), a.expression(), a.sample(), b.expression(), b.sample()}];
  if (known.varies()) return known;
  const int count =
      kind == Atom::Kind::Symbol ? static_cast<int>(a.sample()) + 1 : std::max(symbols_in(a), symbols_in(b));
  atoms_.push_back({kind, a, b, sample, count});
  return known = intern({{{static_cast<int>(atoms_.size()) - 1}, 1}}, sample);
}

const Real* Symbols::intern(Real real) {
  real.num_symbols =
      real.a != nullptr ? std::max(real.a->num_symbols, real.b->num_symbols) : symbols_in(real.whole);
  const auto bits = std::bit_cast<std::uint64_t>(real.sample);
  return &reals_.try_emplace({real.kind, real.a, real.b, real.whole.expression(), bits}, real).first->second;
}

Length Symbols::product_of(const Monomial& monomial) {
  Length product = 1;
  for (const int number : monomial) product *= intern({{{number}, 1}}, atoms_[number].sample);
  return product;
}

Bounds Symbols::atom_bounds(const Atom& atom) {
  if (atom.kind == Atom::Kind::Symbol) return {kLeast};
  const Bounds a = bounds(atom.a);
  Bounds b = bounds(atom.b);
  if (atom.kind == Atom::Kind::Maximum) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (atom.kind == Atom::Kind::Divisor) return {1, b.low > 0 ? b.high : a.low > 0 ? a.high : Bounds::kNone};
  b.low = std::max<std::int64_t>(b.low, 1);
  return {a.low == -Bounds::kNone ? a.low : floor_div(a.low, a.low < 0 ? b.low : b.high),
          a.high == Bounds::kNone ? a.high : floor_div(a.high, a.high < 0 ? b.high : b.low)};
}

Bounds Symbols::implied_bounds(Length base) {
  const Polynomial& terms = base.expression()->terms;
  const Monomial& first = terms.begin()->first;
  if (terms.size() == 1 && first.size() == 1) return atom_bounds(atoms_[first[0]]);

  Bounds result;
  if (terms.size() > 1) {
    result = {0, 0};
    for (const auto& [monomial, factor] : terms)
      result = result + bounds(product_of(monomial)) * Bounds{factor, factor};
  }
  // A common factor shows, say, that b * n - n is positive.
  for (const int number : first) {
    const auto has_it = [&](const auto& term) { return std::ranges::binary_search(term.first, number); };
    if (!std::ranges::all_of(terms, has_it)) continue;
    Length rest = 0;
    for (auto [monomial, factor] :
         std::vector<std::pair<Monomial, std::int64_t>>(terms.begin(), terms.end())) {
      monomial.erase(std::ranges::find(monomial, number));
      rest += product_of(monomial) * factor;
    }
    result = result & (bounds(product_of({number})) * bounds(rest));
  }
  return result;
}

Bounds Symbols::bounds(Length length) {
  if (!length.varies()) return {length.sample(), length.sample()};
  const Expression& expression = *length.expression();
  const Expression* const base = expression.base.expression();
  auto known = known_bounds_.find(base);
  if (known == known_bounds_.end()) {
    Bounds found = implied_bounds(expression.base);
    if (const auto place = guard_places_.find(base); place != guard_places_.end())
      found = found & guards_[place->second].allowed.range;
    known = known_bounds_.emplace(base, found).first;
  }
  return known->second * Bounds{expression.scale, expression.scale} +
         Bounds{expression.offset, expression.offset};
}

bool Symbols::excludes(Length length, std::int64_t number) const {
  const Bounds point = of_base(*length.expression(), {number, number});
  const auto place = guard_places_.find(length.expression()->base.expression());
  return point.low > point.high ||
         (place != guard_places_.end() && guards_[place->second].allowed.excluded.contains(point.low));
}

Symbols::Guard& Symbols::guard_for(Length base) {
  const auto [place, is_new] = guard_places_.try_emplace(base.expression(), guards_.size());
  if (is_new) guards_.push_back({base});
  known_bounds_.clear();
  return guards_[place->second];
}

void Symbols::restrict(Length length, Bounds range) {
  if (range.covers(bounds(length))) return;
  Allowed& allowed = guard_for(length.expression()->base).allowed;
  allowed.range = allowed.range & of_base(*length.expression(), range);
}

void Symbols::exclude(Length length, std::int64_t number) {
  const Bounds known = bounds(length);
  if (!known.has(number) || excludes(length, number)) return;
  if (known.low == number) return restrict(length, {number + 1});
  if (known.high == number) return restrict(length, {.high = number - 1});
  guard_for(length.expression()->base)
      .allowed.excluded.insert(of_base(*length.expression(), {number, number}).low);
}

void Symbols::isolate(const std::function<void()>& work) {
  auto before = std::tuple(guards_, guard_places_, results);
  work();
  const std::vector<Guard>& earlier = std::get<0>(before);
  for (std::size_t i = 0; i < guards_.size(); ++i) {
    if (i >= earlier.size() || guards_[i].allowed != earlier[i].allowed) set_aside_.push_back(guards_[i]);
  }
  std::tie(guards_, guard_places_, results) = std::move(before);
  known_bounds_.clear();
}

void Symbols::assume_guards() {
  for (Guard& guard : guards_) guard.assumed = guard.allowed;
}

}  // namespace frit::length
