#include "length/arith.h"

#include <numeric>
#include <optional>

#include "frit/error.h"
#include "length/symbols.h"

namespace frit {
namespace length {
namespace {

/// The kinds of `Symbols::Operation`. A sum has its factor there, which is 1 or -1.
constexpr std::int64_t kProduct = 2;
constexpr std::int64_t kQuotient = 3;

/// Lengths up to this share the first range of `capacity`.
constexpr std::int64_t kFirstCapacity = 4;
constexpr std::int64_t kCapacityFactor = 4;

Symbols& symbols_of(Length a, Length b) {
  Symbols* const symbols = (a.varies() ? a : b).expression()->symbols;
  if (b.varies() && b.expression()->symbols != symbols)
    throw ValueError("a length was used outside the trace that it belongs to");
  return *symbols;
}

Polynomial terms_of(Length length) {
  return length.varies() ? length.expression()->terms : Polynomial{{{}, length.sample()}};
}

/// `sum += a * b`. Returns whether that stays well inside int64, so that bounds need no care at its ends.
bool accumulate(std::int64_t& sum, std::int64_t a, std::int64_t b) {
  const __int128_t exact = static_cast<__int128_t>(a) * b + sum;
  sum = static_cast<std::int64_t>(exact);
  return exact > INT64_MIN / 2 && exact < INT64_MAX / 2;
}

/// `start + a * b`. Huge numbers pin the operands, and then wrap.
Length multiply_add(Symbols& symbols, Length start, Length a, Length b) {
  Polynomial terms = terms_of(start);
  std::int64_t sample = start.sample();
  bool fits = accumulate(sample, a.sample(), b.sample());
  for (const auto& [left, left_factor] : terms_of(a)) {
    for (const auto& [right, right_factor] : terms_of(b)) {
      Monomial both(left.size() + right.size());
      std::ranges::merge(left, right, both.begin());
      fits = accumulate(terms[both], left_factor, right_factor) && fits;
    }
  }
  return fits ? symbols.intern(std::move(terms), sample)
              : Length(std::int64_t{start}) + Length(std::int64_t{a}) * Length(std::int64_t{b});
}

template <typename Compute>
Length remembered(std::int64_t kind, Length a, Length b, Compute compute) {
  Symbols& symbols = symbols_of(a, b);
  const Symbols::Operation key{kind, a.expression(), a.sample(), b.expression(), b.sample()};
  if (const auto known = symbols.results.find(key); known != symbols.results.end()) return known->second;
  const Length result = compute(symbols);
  return symbols.results[key] = result;
}

/// The term of the highest degree, which dividing goes by.
const Polynomial::value_type& leading_term(const Polynomial& terms) {
  return *std::ranges::max_element(terms, {}, [](const auto& term) {
    return std::pair(term.first.size(), Monomial(term.first.rbegin(), term.first.rend()));
  });
}

/// The polynomial `q` that leaves in `a - q * b` no term which the leading term of `b` divides.
Length whole_part(Symbols& symbols, Length a, Length b) {
  const auto [lead, lead_factor] = leading_term(terms_of(b));
  Length whole = 0;
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (const auto& [monomial, factor] : terms_of(a - whole * b)) {
      if (factor == 0 || factor % lead_factor != 0 || !std::ranges::includes(monomial, lead)) continue;
      Monomial others;
      std::ranges::set_difference(monomial, lead, std::back_inserter(others));
      whole += symbols.product_of(others) * (factor / lead_factor);
      has_changed = true;
      break;
    }
  }
  return whole;
}

/// The largest single term that divides every term of both.
Length common_term(Symbols& symbols, Length a, Length b) {
  std::optional<Monomial> common;
  for (const Length each : {a, b}) {
    for (const auto& [monomial, factor] : terms_of(each)) {
      Monomial shared;
      std::ranges::set_intersection(monomial, common.value_or(monomial), std::back_inserter(shared));
      common = std::move(shared);
    }
  }
  std::erase_if(*common, [&](int number) { return symbols.bounds(symbols.product_of({number})).low < 1; });
  return symbols.product_of(*common) * std::gcd(known_factor(a), known_factor(b));
}

Length atom_or_constant(Symbols& symbols, Atom::Kind kind, Length a, Length b, std::int64_t sample) {
  if (!a.varies() && !b.varies()) return sample;
  const Length made = symbols.intern(kind, a, b, sample);
  const Bounds known = symbols.bounds(made);
  return known.low == known.high ? Length(sample) : made;
}

}  // namespace

Length add(Length a, Length b, std::int64_t factor) {
  if (is_same(b, 0)) return a;
  return remembered(factor, a, b, [&](Symbols& symbols) { return multiply_add(symbols, a, b, factor); });
}

Length multiply(Length a, Length b) {
  if (is_same(a, 1) || is_same(b, 1)) return is_same(a, 1) ? b : a;
  return remembered(kProduct, a, b, [&](Symbols& symbols) { return multiply_add(symbols, 0, a, b); });
}

Length quotient(Length a, Length b) {
  return remembered(kQuotient, a, b, [&](Symbols& symbols) {
    Length whole = whole_part(symbols, a, b);
    Length rest = a - whole * b;
    if (!b.varies()) {
      const std::int64_t carry =
          floor_div(rest.varies() ? rest.expression()->offset : rest.sample(), b.sample());
      whole += carry;
      rest -= carry * b;
    }
    if (bounds(rest).low >= 0 && bounds(b - rest).low > 0) return whole;
    if (bounds(rest).high < 0 && bounds(b + rest).low >= 0) return whole - 1;
    // Dividing by a sum may leave more than it takes away.
    if (terms_of(b).size() > 1) {
      whole = 0;
      rest = a;
    }
    const Length common = common_term(symbols, rest, b);
    return whole + atom_or_constant(symbols, Atom::Kind::Quotient, whole_part(symbols, rest, common),
                                    whole_part(symbols, b, common), floor_div(rest.sample(), b.sample()));
  });
}

Length divide(Length a, Length b) {
  if (b < 0) return -(a / -b);
  static_cast<void>(b != 0);
  // An exact quotient needs no guard on its sign.
  const Length floor = floor_div(a, b);
  return is_same(floor * b, a) || a >= 0 ? floor : -floor_div(-a, b);
}

Length maximum(Length a, Length b) {
  const Bounds gap = bounds(a - b);
  if (gap.low >= 0 || gap.high <= 0) return gap.low >= 0 ? a : b;
  return atom_or_constant(symbols_of(a, b), Atom::Kind::Maximum, a, b, std::max(a.sample(), b.sample()));
}

Length divisor(Length a, Length b) {
  if (is_same(a, 0) || is_same(b, 0)) return abs(a + b);
  a = abs(a);
  b = abs(b);
  if (a == 0 || b == 0) return a + b;
  if (is_same(a % b, 0) || is_same(b % a, 0)) return is_same(a % b, 0) ? b : a;
  Symbols& symbols = symbols_of(a, b);
  const Length common = common_term(symbols, a, b);
  return common * atom_or_constant(symbols, Atom::Kind::Divisor, a / common, b / common,
                                   std::gcd(a.sample(), b.sample()) / common.sample());
}

Bounds bounds(Length length) {
  return length.varies() ? length.expression()->symbols->bounds(length)
                         : Bounds{length.sample(), length.sample()};
}

namespace {

/// A length and a number that compare as `a` and `b` do. The number may be too large for a polynomial.
std::pair<Length, std::int64_t> against_number(Length a, Length b) {
  if (!b.varies()) return {a, saturated(b.sample())};
  return a.varies() ? std::pair(a - b, std::int64_t{0}) : std::pair(-b, -saturated(a.sample()));
}

}  // namespace

bool is_less(Length a, Length b) {
  const auto [length, number] = against_number(a, b);
  const bool answer = a.sample() < b.sample();
  if (length.varies())
    length.expression()->symbols->restrict(length, answer ? Bounds{.high = number - 1} : Bounds{number});
  return answer;
}

bool is_equal(Length a, Length b) {
  if (is_same(a, b)) return true;
  const auto [length, number] = against_number(a, b);
  const bool answer = a.sample() == b.sample();
  if (length.varies() && answer) length.expression()->symbols->restrict(length, {number, number});
  if (length.varies() && !answer) length.expression()->symbols->exclude(length, number);
  return answer;
}

}  // namespace length

void Length::pin() const {
  const length::Bounds known = length::bounds(*this);
  if (known.low == known.high) return;
  expression_->symbols->note_pin();
  expression_->symbols->restrict(*this, {sample_, sample_});
}

Shape Lengths::samples() const {
  Shape shape;
  shape.reserve(size());
  for (const Length length : *this) shape.push_back(length.sample());
  return shape;
}

bool operator==(const Lengths& a, const Lengths& b) {
  if (a.size() != b.size()) return false;
  std::size_t differing = a.size();
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i].sample() == b[i].sample()) continue;
    if (!a[i].varies() && !b[i].varies()) return false;
    if (!length::bounds(a[i] - b[i]).has(0)) return false;
    differing = std::min(differing, i);
  }
  return differing < a.size() ? a[differing] == b[differing] : std::equal(a.begin(), a.end(), b.begin());
}

Length gcd(Length a, Length b) {
  return a.varies() || b.varies() ? length::divisor(a, b) : Length(std::gcd(a.sample(), b.sample()));
}

std::int64_t known_factor(Length length) {
  const length::Expression* const expression = length.expression();
  return expression == nullptr ? std::abs(length.sample()) : std::gcd(expression->scale, expression->offset);
}

std::int64_t capacity(Length length) {
  if (!length.varies()) return length.sample();
  length::Symbols& symbols = *length.expression()->symbols;
  // The ranges are those of the monomials, so that n, n + 1 and 64 * n all leave theirs at once.
  for (const auto& [monomial, factor] : length.expression()->terms) {
    const Length product = symbols.product_of(monomial);
    const length::Bounds known = symbols.bounds(product);
    if (known.low > -length::kFirstCapacity && known.high / length::kCapacityFactor <= known.low + 1)
      continue;
    if (product.sample() < 0 || product.sample() > INT64_MAX / 8) return length;
    std::int64_t top = length::kFirstCapacity;
    while (top < product.sample()) top *= length::kCapacityFactor;
    symbols.restrict(product, {top == length::kFirstCapacity ? 0 : top / length::kCapacityFactor + 1, top});
  }
  return symbols.bounds(length).high;
}

}  // namespace frit
