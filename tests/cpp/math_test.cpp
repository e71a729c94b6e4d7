// Measures the maths functions against the C library's long double ones. FRIT_MATH_ROUNDS repeats the random
// part with new seeds, and prints the worst errors.

#include "loop/math/math.h"
#include "cpu/target.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <random>
#include <string>

#include "jit_harness.h"

namespace frit {
namespace {

using graph::Op;
using Real = long double;
using Column = std::vector<std::uint64_t>;  // Each element's bits, as the function takes or returns it.
using Columns = std::vector<Column>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr std::array kDTypes{DType::F16, DType::BF16, DType::F32, DType::F64};

struct Function {
  Op op;
  double bound;  ///< In ulps of F32 and F64.
  Real (*unary)(Real) = nullptr;
  Real (*binary)(Real, Real) = nullptr;

  [[nodiscard]] std::size_t arity() const { return unary != nullptr ? 1 : 2; }
};

Real exact_logaddexp(Real x, Real y) {
  return std::max(x, y) + (x == y ? std::log(2.0L) : std::log1p(std::exp(-std::abs(x - y))));
}

const std::vector<Function> kFunctions{
    {Op::Rsqrt, 2, [](Real x) { return 1 / std::sqrt(x); }},
    {Op::Exp, 2, expl},
    {Op::Exp2, 2, exp2l},
    {Op::Expm1, 2, expm1l},
    {Op::Log, 2, logl},
    {Op::Log1p, 2, log1pl},
    {Op::Log2, 2, log2l},
    {Op::Log10, 2, log10l},
    {Op::LogAddExp, 2, nullptr, exact_logaddexp},
    {Op::Pow, 4, nullptr, powl},
    {Op::Sin, 4, sinl},
    {Op::Cos, 4, cosl},
    {Op::Tan, 4, tanl},
    {Op::Asin, 4, asinl},
    {Op::Acos, 4, acosl},
    {Op::Atan, 4, atanl},
    {Op::Atan2, 4, nullptr, atan2l},
    {Op::Sinh, 4, sinhl},
    {Op::Cosh, 4, coshl},
    {Op::Tanh, 4, tanhl},
    {Op::Asinh, 4, asinhl},
    {Op::Acosh, 4, acoshl},
    {Op::Atanh, 4, atanhl},
    {Op::Hypot, 2, nullptr, hypotl},
    {Op::Erf, 4, erfl},
    {Op::Erfc, 4, erfcl},
};

struct Layout {
  int fraction_bits;
  int max_exponent;
};

Layout layout_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return {10, 15};
    case DType::BF16: return {7, 127};
    case DType::F32: return {23, 127};
    default: return {52, 1023};
  }
}

DType working_dtype(DType dtype) { return dtype == DType::F64 ? DType::F64 : DType::F32; }

/// Rounds to `dtype`, and gives the bits that the function takes.
std::uint64_t encode(double value, DType dtype) {
  return Scalar(value).cast(dtype).cast(working_dtype(dtype)).bits();
}

/// Rounds to `dtype`, as the function's caller does.
double decode(std::uint64_t bits, DType dtype) {
  return Scalar::from_bits(working_dtype(dtype), bits).cast(dtype).to_double();
}

/// Infinite unless NaNs, zeros, infinities and signs agree. An ulp is that of `exact`, or of `least` if that
/// is larger.
double ulp_error(double value, Real exact, DType dtype, Real least) {
  if (std::isnan(value) || std::isnan(exact)) return std::isnan(value) && std::isnan(exact) ? 0 : kInf;
  if (std::isinf(exact)) return value == exact ? 0 : kInf;
  if (least == 0 && (std::signbit(value) != std::signbit(exact) || (exact == 0 && value != 0))) return kInf;
  const auto [fraction_bits, max_exponent] = layout_of(dtype);
  const Real overflow = std::ldexp(1.0L, max_exponent + 1);
  const Real gap = std::clamp<Real>(value, -overflow, overflow) - std::clamp(exact, -overflow, overflow);
  const int exponent =
      std::clamp(std::ilogb(std::max(std::abs(exact), least)), 1 - max_exponent, max_exponent);
  return static_cast<double>(std::ldexp(std::abs(gap), fraction_bits - exponent));
}

std::vector<double> special_values(DType dtype) {
  const auto [fraction_bits, max_exponent] = layout_of(dtype);
  const double epsilon = std::ldexp(1, -fraction_bits);
  const double least_normal = std::ldexp(1, 1 - max_exponent);
  std::vector<double> values{kNaN};
  for (const double size :
       {0.0, least_normal * epsilon, least_normal * (1 - epsilon), least_normal, 0.5, 1 - epsilon / 2, 1.0,
        1 + epsilon, 2.0, 2.5, 3.0, 200.0, 1 / epsilon - 0.5, 1 / epsilon + 1, 2 / epsilon - 1, 2 / epsilon,
        std::ldexp(2 - epsilon, max_exponent), kInf}) {
    values.insert(values.end(), {size, -size});
  }
  return values;
}

/// Draws operands from every binade, and from where the functions are hard to get right.
class Sampler {
 public:
  Sampler(DType dtype, int seed) : dtype_(dtype), layout_(layout_of(dtype)), random_(seed) {}

  double operand() {
    const int least_exponent = 1 - layout_.max_exponent - layout_.fraction_bits;
    switch (random_() % 8) {
      case 0: return signed_binade(least_exponent, layout_.max_exponent);
      case 1: return signed_binade(-layout_.fraction_bits - 2, layout_.fraction_bits);
      case 2: return near(sign());
      case 3:
        return near(std::round(std::abs(signed_binade(0, layout_.fraction_bits))) * std::numbers::pi / 2);
      case 4: return near(sign() * range_limit());
      case 5: return uniform(-1, 1);
      default: return signed_binade(-3, 4);
    }
  }

  /// A second operand that keeps the result of `op` interesting.
  double partner(Op op, double first) {
    if (random_() % 4 == 0) return operand();
    if (op != Op::Pow) return first * signed_binade(-4, 4);
    const double exponent = uniform(-1.2, 1.05) * layout_.max_exponent / std::log2(std::abs(first));
    return first < 0 ? std::round(exponent) : exponent;
  }

  [[nodiscard]] double rounded(double value) const { return Scalar(value).cast(dtype_).to_double(); }

 private:
  double uniform(double low, double high) { return low + (high - low) * std::ldexp(random_() >> 11, -53); }
  double sign() { return random_() % 2 == 0 ? 1 : -1; }

  double signed_binade(int least, int most) {
    return sign() * std::ldexp(uniform(1, 2), least + static_cast<int>(random_() % (most - least + 1)));
  }

  double near(double centre) { return centre * (1 + signed_binade(-layout_.fraction_bits - 3, -3)); }

  /// Where exp2, exp or erfc overflows, turns subnormal or vanishes.
  double range_limit() {
    const std::array edges{1, -1, layout_.fraction_bits};
    const double octaves = layout_.max_exponent + edges[random_() % edges.size()];
    const std::array limits{octaves, octaves * std::numbers::ln2, std::sqrt(octaves * std::numbers::ln2)};
    return limits[random_() % limits.size()];
  }

  DType dtype_;
  Layout layout_;
  std::mt19937_64 random_;
};

/// Every combination of special values, and then `count` random cases.
Columns sample(const Function& function, DType dtype, int count, int seed) {
  Columns columns(function.arity());
  const auto add = [&](double x, double y) {
    columns[0].push_back(encode(x, dtype));
    if (function.arity() == 2) columns[1].push_back(encode(y, dtype));
  };
  const std::vector<double> specials = special_values(dtype);
  for (const double x : specials) {
    for (const double y : function.arity() == 2 ? specials : std::vector{0.0}) add(x, y);
  }
  Sampler sampler(dtype, seed);
  for (int i = 0; i < count; ++i) {
    const double x = sampler.rounded(sampler.operand());
    add(x, function.arity() == 2 ? sampler.partner(function.op, x) : 0);
  }
  return columns;
}

Columns every_value(DType dtype) {
  Column column;
  for (std::uint64_t bits = 0; bits < 1U << 16; ++bits) {
    column.push_back(Scalar::from_bits(dtype, bits).cast(DType::F32).bits());
  }
  return {column};
}

int full_width(const Target& target, DType dtype) {
  return target.vector_bytes / size_of(working_dtype(dtype));
}

/// One function, compiled.
class Compiled {
 public:
  Compiled(Op op, DType dtype, const Target& target, int lanes) : jit_(target) {
    const std::vector inputs(graph::info(op).arity, working_dtype(dtype));
    jit_.add(inputs, lanes, [&](auto operands) { return loop::math_function(op, dtype, operands); });
  }

  Compiled(Op op, DType dtype)
      : Compiled(op, dtype, cpu::find_target(), full_width(cpu::find_target(), dtype)) {}

  Column operator()(const Columns& operands) { return jit_.run(0, operands); }

 private:
  testing::Jit jit_;
};

/// NaNs may differ in sign and payload.
bool same_bits(const Column& a, const Column& b, DType dtype) {
  return std::ranges::equal(a, b, [&](std::uint64_t x, std::uint64_t y) {
    return x == y || (std::isnan(decode(x, dtype)) && std::isnan(decode(y, dtype)));
  });
}

class MathFunction : public ::testing::TestWithParam<Function> {};

TEST_P(MathFunction, IsWithinItsBound) {
  constexpr int kSamples = 100'000;
  const Function& function = GetParam();
  const char* rounds = std::getenv("FRIT_MATH_ROUNDS");
  const Real least_ulp_at = function.op == Op::LogAddExp ? 1 : 0;
  for (const DType dtype : kDTypes) {
    Compiled compiled(function.op, dtype);
    const bool exhaustive = is_narrow_float(dtype) && function.arity() == 1;
    double worst = 0;
    std::string where;
    for (int seed = 0; seed < (rounds == nullptr || exhaustive ? 1 : std::stoi(rounds)); ++seed) {
      const Columns operands = exhaustive ? every_value(dtype) : sample(function, dtype, kSamples, seed);
      const Column results = compiled(operands);
      for (std::size_t i = 0; i < results.size(); ++i) {
        const double x = decode(operands.front()[i], dtype);
        const double y = decode(operands.back()[i], dtype);
        const double value = decode(results[i], dtype);
        const Real exact = function.arity() == 1 ? function.unary(x) : function.binary(x, y);
        const double error = ulp_error(value, exact, dtype, least_ulp_at);
        if (error <= worst) continue;
        worst = error;
        where = fmt::format("({}) gave {}",
                            function.arity() == 1 ? fmt::to_string(x) : fmt::format("{}, {}", x, y), value);
      }
    }
    const std::string report = fmt::format("{} {}: {:.2f} ulp, where {}", graph::info(function.op).name,
                                           name_of(dtype), worst, where);
    EXPECT_LE(worst, is_narrow_float(dtype) ? 1 : function.bound) << report;
    if (rounds != nullptr) fmt::print("{}\n", report);
  }
}

// The samples mix ordinary and rare lanes at random, so this also shows that no lane affects another.
TEST_P(MathFunction, GivesTheSameBitsAtEveryWidthAndOnEveryTarget) {
  const Function& function = GetParam();
  for (const DType dtype : {DType::F16, DType::F32, DType::F64}) {
    const Columns operands = sample(function, dtype, 4000, /*seed=*/1);
    const Column scalar = Compiled(function.op, dtype, cpu::find_target(), 1)(operands);
    for (const Target& target : cpu::runnable_targets()) {
      const Column vector = Compiled(function.op, dtype, target, full_width(target, dtype))(operands);
      EXPECT_TRUE(same_bits(scalar, vector, dtype)) << name_of(dtype) << " on " << target.name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, MathFunction, ::testing::ValuesIn(kFunctions),
                         [](const auto& test) { return std::string(graph::info(test.param.op).name); });

TEST(Math, AConstantOperandGivesTheSameBitsAsAVectorOfIt) {
  const Target target = cpu::find_target();
  for (const Function& function : kFunctions) {
    if (function.arity() == 1) continue;
    for (const DType dtype : {DType::F16, DType::F32, DType::F64}) {
      const DType working = working_dtype(dtype);
      const Column varying = sample(function, dtype, 1000, /*seed=*/2)[0];
      const Column threes(varying.size(), encode(3, dtype));
      Compiled general(function.op, dtype);
      testing::Jit jit(target);
      for (const std::size_t position : {0, 1}) {
        jit.add({working}, full_width(target, dtype), [&](auto loaded) {
          std::array operands{loaded[0], loaded[0]};
          operands[position] = loaded[0].builder().constant(working, 3);
          return loop::math_function(function.op, dtype, operands);
        });
      }
      SCOPED_TRACE(fmt::format("{} {}", graph::info(function.op).name, name_of(dtype)));
      EXPECT_TRUE(same_bits(jit.run(0, {varying}), general({threes, varying}), dtype));
      EXPECT_TRUE(same_bits(jit.run(1, {varying}), general({varying, threes}), dtype));
    }
  }
}

struct Case {
  std::vector<double> operands;
  double result;  ///< Before rounding to the dtype.
};

void expect_exact(Op op, DType dtype, const std::vector<Case>& cases) {
  Columns operands(cases[0].operands.size());
  for (const Case& c : cases) {
    for (std::size_t k = 0; k < operands.size(); ++k) operands[k].push_back(encode(c.operands[k], dtype));
  }
  const Column results = Compiled(op, dtype)(operands);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    ASSERT_EQ(decode(results[i], dtype), Scalar(cases[i].result).cast(dtype).to_double())
        << graph::info(op).name << " " << name_of(dtype) << " of "
        << ::testing::PrintToString(cases[i].operands);
  }
}

TEST(Math, FamiliarValuesAreExact) {
  using std::numbers::pi;
  for (const DType dtype : kDTypes) {
    expect_exact(Op::Rsqrt, dtype, {{{1}, 1}, {{4}, 0.5}, {{0.25}, 2}});
    expect_exact(Op::Exp, dtype, {{{0}, 1}, {{-10000}, 0}});
    expect_exact(Op::Expm1, dtype, {{{-200}, -1}, {{-kInf}, -1}});
    expect_exact(Op::Log10, dtype, {{{10}, 1}, {{100}, 2}, {{1000}, 3}});
    expect_exact(Op::LogAddExp, dtype, {{{0, 0}, std::numbers::ln2}, {{-kInf, 0.25}, 0.25}});
    expect_exact(Op::Sin, dtype, {{{pi / 2}, 1}});
    expect_exact(Op::Cos, dtype, {{{0}, 1}, {{pi}, -1}});
    expect_exact(Op::Asin, dtype, {{{1}, pi / 2}});
    expect_exact(Op::Acos, dtype, {{{0}, pi / 2}, {{-1}, pi}});
    expect_exact(Op::Atan, dtype, {{{1}, pi / 4}, {{kInf}, pi / 2}});
    expect_exact(Op::Atan2, dtype, {{{0, -1}, pi}, {{-1, 0}, -pi / 2}, {{1, -1}, 3 * pi / 4}});
    expect_exact(Op::Cosh, dtype, {{{0}, 1}});
    expect_exact(Op::Tanh, dtype, {{{200}, 1}, {{-kInf}, -1}});
    expect_exact(Op::Hypot, dtype, {{{3, 4}, 5}, {{-12, 5}, 13}, {{0, -0.3}, 0.3}});
    expect_exact(Op::Erf, dtype, {{{6}, 1}, {{-kInf}, -1}});
    expect_exact(Op::Erfc, dtype, {{{0}, 1}, {{-6}, 2}, {{-kInf}, 2}});
  }
}

TEST(Math, PowersOfTwoAndTheirLogarithmsAreExact) {
  for (const DType dtype : kDTypes) {
    const auto [fraction_bits, max_exponent] = layout_of(dtype);
    std::vector<Case> exp2s;
    std::vector<Case> log2s;
    std::vector<Case> pows;
    for (int k = 1 - max_exponent - fraction_bits; k <= max_exponent; ++k) {
      const double exponent = k;
      exp2s.push_back({{exponent}, std::ldexp(1, k)});
      log2s.push_back({{std::ldexp(1, k)}, exponent});
      pows.push_back({{2, exponent}, std::ldexp(1, k)});
    }
    expect_exact(Op::Exp2, dtype, exp2s);
    expect_exact(Op::Log2, dtype, log2s);
    expect_exact(Op::Pow, dtype, pows);
  }
}

TEST(Math, Log10OfAPowerOfTenIsAWholeNumber) {
  for (const auto& [dtype, most] : {std::pair{DType::F32, 37}, std::pair{DType::F64, 307}}) {
    std::vector<Case> cases;
    for (int k = -most; k <= most; ++k) cases.push_back({{std::pow(10.0, k)}, static_cast<double>(k)});
    expect_exact(Op::Log10, dtype, cases);
  }
}

TEST(Math, PowIsExactForWholePowersAndTheirRoots) {
  for (const DType dtype : kDTypes) {
    const double largest_whole = std::ldexp(2, layout_of(dtype).fraction_bits);
    std::vector<Case> cases;
    for (int whole = 2; whole <= 4096; ++whole) {
      const double base = whole;
      for (int k = 1; std::pow(base, k) < largest_whole; ++k) {
        cases.push_back({{-base, static_cast<double>(k)}, std::pow(-base, k)});
        if (k == 2) cases.push_back({{base * base, 0.5}, base});
      }
    }
    Sampler sampler(dtype, /*seed=*/3);
    for (int i = 0; i < 20'000; ++i) {
      const double x = sampler.operand();
      cases.push_back({{x, 1}, x});
    }
    expect_exact(Op::Pow, dtype, cases);
  }
}

// Users pass these on to acos, atanh, log1p and sqrt(1 - x^2).
TEST(Math, BoundedFunctionsNeverExceedOne) {
  for (const Function& function : kFunctions) {
    if (!std::ranges::count(std::array{Op::Sin, Op::Cos, Op::Tanh, Op::Erf}, function.op)) continue;
    for (const DType dtype : {DType::F32, DType::F64}) {
      const Column results = Compiled(function.op, dtype)(sample(function, dtype, 100'000, /*seed=*/4));
      EXPECT_TRUE(std::ranges::none_of(results, [&](auto bits) { return std::abs(decode(bits, dtype)) > 1; }))
          << graph::info(function.op).name << " " << name_of(dtype);
    }
  }
}

}  // namespace
}  // namespace frit
