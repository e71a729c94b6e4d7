#include "runtime/abi/formula.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "support/arith.h"

namespace frit::runtime {

bool Slots::fill(const Formula& formula, std::span<const std::int64_t> lengths) {
  using Op = Formula::Op;
  if (formula.steps.size() > few_.size()) {
    many_.resize(formula.steps.size());
    values_ = many_.data();
  }
  std::int64_t* const values = values_;
  const auto real = [&](std::int32_t slot) { return std::bit_cast<double>(values[slot]); };
  const auto bits = [](double number) { return std::bit_cast<std::int64_t>(number); };
  std::int64_t* next = values;
  for (const auto& [op, a, b, c, d] : formula.steps) {
    std::int64_t result = 0;
    bool fails = false;
    switch (op) {
      case Op::Length:
        result = lengths[a];
        fails = result < c || result > d;
        break;
      case Op::Constant: result = c; break;
      case Op::Scale:
        fails = __builtin_mul_overflow(values[a], c, &result) || __builtin_add_overflow(result, d, &result);
        break;
      case Op::Add:
        fails = __builtin_mul_overflow(values[b], c, &result) ||
                __builtin_add_overflow(result, values[a], &result);
        break;
      case Op::Multiply: fails = __builtin_mul_overflow(values[a], values[b], &result); break;
      case Op::Shift: result = values[a] >> c; break;
      case Op::Quotient:
        fails = values[b] <= 0;
        result = fails ? 0 : floor_div(values[a], values[b]);
        break;
      case Op::Maximum: result = std::max(values[a], values[b]); break;
      case Op::Divisor: result = std::gcd(values[a], values[b]); break;
      case Op::Within: fails = values[a] < c || values[a] > d; break;
      case Op::Unlike: fails = values[a] == c; break;
      case Op::ToReal: result = bits(static_cast<double>(values[a])); break;
      case Op::RealSum: result = bits(real(a) + real(b)); break;
      case Op::RealProduct: result = bits(real(a) * real(b)); break;
      case Op::RealQuotient: result = bits(real(a) / real(b)); break;
      case Op::RealMinimum: result = bits(std::min(real(a), real(b))); break;
      case Op::RealMaximum: result = bits(std::max(real(a), real(b))); break;
      case Op::RealLess: fails = (real(a) < real(b)) != (c != 0); break;
    }
    if (fails) return false;
    *next++ = result;
  }
  return true;
}

}  // namespace frit::runtime
