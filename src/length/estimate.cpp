#include "length/estimate.h"

#include "length/arith.h"
#include "length/symbols.h"

namespace frit {

using length::Real;

struct Estimating {
  static const Real* real_of(Estimate estimate, length::Symbols& symbols) {
    return estimate.real_ != nullptr
               ? estimate.real_
               : symbols.intern(
                     {.symbols = &symbols, .kind = Real::Kind::Constant, .sample = estimate.sample_});
  }

  static length::Symbols* symbols_of(Estimate a, Estimate b) {
    return a.real_ != nullptr ? a.real_->symbols : b.real_ != nullptr ? b.real_->symbols : nullptr;
  }

  static Estimate apply(Real::Kind kind, Estimate a, Estimate b, double sample) {
    Estimate result = sample;
    if (length::Symbols* const symbols = symbols_of(a, b))
      result.real_ = symbols->intern({symbols, kind, real_of(a, *symbols), real_of(b, *symbols), {}, sample});
    return result;
  }

  static bool is(Estimate estimate, double number) {
    return estimate.real_ == nullptr && estimate.sample_ == number;
  }
};

Estimate::Estimate(Length length) : sample_(static_cast<double>(length.sample())) {
  if (!length.varies()) return;
  length::Symbols* const symbols = length.expression()->symbols;
  real_ =
      symbols->intern({.symbols = symbols, .kind = Real::Kind::Whole, .whole = length, .sample = sample_});
}

Estimate operator+(Estimate a, Estimate b) {
  if (Estimating::is(a, 0) || Estimating::is(b, 0)) return Estimating::is(a, 0) ? b : a;
  return Estimating::apply(Real::Kind::Sum, a, b, a.sample_ + b.sample_);
}

Estimate operator*(Estimate a, Estimate b) {
  if (Estimating::is(a, 0) || Estimating::is(b, 1)) return a;
  if (Estimating::is(b, 0) || Estimating::is(a, 1)) return b;
  return Estimating::apply(Real::Kind::Product, a, b, a.sample_ * b.sample_);
}

Estimate operator/(Estimate a, Estimate b) {
  return Estimating::apply(Real::Kind::Quotient, a, b, a.sample_ / b.sample_);
}

Estimate Estimate::at_most(Estimate other) const {
  return Estimating::apply(Real::Kind::Minimum, *this, other, std::min(sample_, other.sample_));
}

Estimate Estimate::at_least(Estimate other) const {
  return Estimating::apply(Real::Kind::Maximum, *this, other, std::max(sample_, other.sample_));
}

bool operator<(Estimate a, Estimate b) {
  const bool answer = a.sample_ < b.sample_;
  if (length::Symbols* const symbols = Estimating::symbols_of(a, b); symbols != nullptr && a.real_ != b.real_)
    symbols->require(Estimating::real_of(a, *symbols), Estimating::real_of(b, *symbols), answer);
  return answer;
}

Estimate ratio(Length a, Length b) {
  // Dividing rounds once, so cancelling a common factor changes no bit.
  if (a.varies() && b.varies() && b > 0) {
    if (const Length whole = floor_div(a, b); is_same(whole * b, a)) return whole;
    const length::Expression& top = *a.expression();
    const length::Expression& bottom = *b.expression();
    if (is_same(top.base, bottom.base) && top.offset == 0 && bottom.offset == 0)
      return Estimate(top.scale) / Estimate(bottom.scale);
  }
  return Estimate(a) / Estimate(b);
}

}  // namespace frit
