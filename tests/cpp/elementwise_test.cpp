#include "loop/ops/elementwise.h"
#include "cpu/target.h"

#include <gtest/gtest.h>

#include <cmath>
#include <optional>
#include <random>
#include <string>

#include "jit_harness.h"
#include "support/format.h"

namespace frit {
namespace {

using graph::Op;
using loop::Val;
using Column = std::vector<std::uint64_t>;

std::vector<DType> dtypes_in(graph::DTypeSet set) {
  std::vector<DType> dtypes;
  for (int i = 0; i < kNumDTypes; ++i) {
    if (((set >> i) & 1) != 0) dtypes.push_back(static_cast<DType>(i));
  }
  return dtypes;
}

/// Zeros, extremes, ties and limits of every format, each with its neighbours and in both signs.
Column special_values(DType dtype) {
  Column values;
  const auto add = [&](Scalar value) {
    for (const int step : {0, 1, -1}) {
      values.push_back(Scalar::from_bits(dtype, value.cast(dtype).bits() + step).bits());
    }
  };
  for (const double size :
       {0.0,      0x1p-149, 0x1p-134, 0x3p-134, 0x1p-126, 0x1p-25, 0x3p-25,   0x1p-14,  0.1,
        0.5,      1.0,      2.5,      3.0,      7.0,      16.0,    32.0,      64.0,     128.0,
        257.0,    259.0,    2049.0,   0x1p15,   65520.0,  0x1p16,  0x1p23,    0x101p16, 0x1p31,
        0x101p22, 0x1p32,   0x1p52,   0x101p54, 0x1p63,   0x1p64,  0x1ffp119, HUGE_VAL}) {
    add(size);
    add(-size);
  }
  add(std::nan(""));
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

/// Every pair of special values, then random bits and random small numbers. A lone 16-bit operand takes every
/// value.
std::vector<Column> make_columns(const std::vector<DType>& dtypes) {
  std::vector<Column> columns(dtypes.size());
  if (dtypes.size() == 1 && size_of(dtypes[0]) == 2) {
    for (std::uint64_t bits = 0; bits < 0x10000; ++bits) columns[0].push_back(bits);
    return columns;
  }
  std::mt19937_64 random(1);
  const Column special = special_values(dtypes.back());
  const std::size_t count = dtypes.size() == 1 ? special.size() : special.size() * special.size();
  for (std::size_t k = 0; k < dtypes.size(); ++k) {
    const std::size_t from_end = dtypes.size() - 1 - k;
    const auto add = [&](std::uint64_t bits) {
      columns[k].push_back(Scalar::from_bits(dtypes[k], bits).bits());
    };
    for (std::size_t i = 0; i < count; ++i) {
      const std::array<std::size_t, 3> picks{i, i / special.size(), random()};
      add(dtypes[k] == DType::Bool && from_end == 2 ? random() % 2
                                                    : special[picks[from_end] % special.size()]);
    }
    for (int i = 0; i < 2000; ++i) {
      add(dtypes[k] == DType::Bool ? random() % 2 : random());
      const double small =
          std::ldexp(static_cast<double>(random() % 200001) - 100000, -static_cast<int>(random() % 20));
      add(Scalar(small).cast(dtypes[k]).bits());
    }
  }
  return columns;
}

bool is_nan(Scalar value) { return std::isnan(value.to_double()); }

struct Case {
  Op op;
  DType result;
  std::vector<DType> inputs;
  std::optional<Scalar> constant{};  ///< The last operand, if it is not an input.

  [[nodiscard]] Val build(std::span<const Val> stored) const {
    std::vector<Val> operands;
    operands.reserve(inputs.size());
    for (std::size_t k = 0; k < inputs.size(); ++k)
      operands.push_back(loop::from_memory(stored[k], inputs[k]));
    if (constant) operands.push_back(loop::literal(stored[0].builder(), *constant));
    const Val value = loop::apply(op, result, inputs.back(), operands);
    // Widening shows a value that is left unrounded in its register, which storing it might hide.
    return is_narrow_float(result) && stored[0].lanes() == 1 ? value : loop::to_memory(value, result);
  }

  [[nodiscard]] std::vector<Scalar> row(const std::vector<Column>& columns, std::size_t i) const {
    std::vector<Scalar> operands;
    operands.reserve(inputs.size());
    for (std::size_t k = 0; k < inputs.size(); ++k)
      operands.push_back(Scalar::from_bits(inputs[k], columns[k][i]));
    if (constant) operands.push_back(*constant);
    return operands;
  }
};

/// Compares with the op table, at one lane and at a register of float32 lanes, on every target.
void check_cases(const std::vector<Case>& cases) {
  const std::vector<Target> targets = cpu::runnable_targets();
  std::vector<testing::Jit> jits(targets.begin(), targets.end());
  for (std::size_t t = 0; t < targets.size(); ++t) {
    for (const Case& test : cases) {
      std::vector<DType> stored;
      stored.reserve(test.inputs.size());
      for (const DType dtype : test.inputs) stored.push_back(loop::memory_dtype(dtype));
      for (const int lanes : {1, targets[t].vector_bytes / 4}) {
        jits[t].add(stored, lanes, [&](std::span<const Val> x) { return test.build(x); });
      }
    }
  }
  for (std::size_t c = 0; c < cases.size(); ++c) {
    const Case& test = cases[c];
    const graph::OpInfo& info = graph::info(test.op);
    const std::vector<Column> columns = make_columns(test.inputs);
    std::vector<Scalar> expected;
    expected.reserve(columns[0].size());
    for (std::size_t i = 0; i < columns[0].size(); ++i)
      expected.push_back(info.eval(test.row(columns, i), test.result));

    for (std::size_t variant = 0; variant < 2 * targets.size(); ++variant) {
      const bool scalar = variant % 2 == 0;
      const DType seen = scalar ? loop::register_dtype(test.result) : test.result;
      const Column results = jits[variant / 2].run(2 * c + variant % 2, columns);
      for (std::size_t i = 0; i < results.size(); ++i) {
        const Scalar want = expected[i].cast(seen);
        if (results[i] == want.bits()) continue;
        const Scalar got = Scalar::from_bits(seen, results[i]);
        if (is_nan(got) && is_nan(want)) continue;
        const std::vector<Scalar> operands = test.row(columns, i);
        if (test.op == Op::Bitcast && is_nan(operands[0]))
          continue;  // Widening a float16 NaN may quieten it.
        ADD_FAILURE() << text("{}, {}: {} {}({}) is {} {}, not {}", targets[variant / 2].name,
                              scalar ? "scalar" : "vector", name_of(test.inputs.back()), info.name,
                              join(operands, ", ", [](Scalar x) { return to_string(x); }),
                              name_of(test.result), to_string(got), to_string(want));
        break;
      }
    }
  }
}

std::vector<Case> cases_of(std::initializer_list<Op> ops, std::optional<DType> result = {}) {
  std::vector<Case> cases;
  for (const Op op : ops) {
    const graph::OpInfo& info = graph::info(op);
    for (const DType dtype : dtypes_in(info.accepts)) {
      if (!info.exact && is_float(dtype)) continue;
      cases.push_back({op, result.value_or(dtype), std::vector<DType>(info.arity, dtype)});
      if (op == Op::Select) cases.back().inputs[0] = DType::Bool;
    }
  }
  return cases;
}

/// The cases of binary ops on `dtypes`, with each constant as the second operand.
std::vector<Case> with_constants(std::initializer_list<Op> ops, std::initializer_list<DType> dtypes,
                                 std::initializer_list<double> constants) {
  std::vector<Case> cases;
  for (const Op op : ops) {
    for (const DType dtype : dtypes) {
      for (const double constant : constants)
        cases.push_back({op, dtype, {dtype}, Scalar(constant).cast(dtype)});
    }
  }
  return cases;
}

TEST(Elementwise, UnaryOpsMatchTheOpTable) {
  check_cases(cases_of(
      {Op::Copy, Op::Neg, Op::Abs, Op::Sign, Op::Sqrt, Op::Floor, Op::Ceil, Op::Trunc, Op::Round, Op::Not}));
}

TEST(Elementwise, ArithmeticMatchesTheOpTable) {
  check_cases(cases_of({Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Fma, Op::Pow}));
}

TEST(Elementwise, DivisionsMatchTheOpTable) {
  check_cases(cases_of({Op::FloorDiv, Op::Remainder, Op::Fmod}));
}

TEST(Elementwise, ChoicesMatchTheOpTable) {
  check_cases(cases_of({Op::Minimum, Op::Maximum, Op::CopySign, Op::NextAfter, Op::Select}));
}

TEST(Elementwise, BitwiseOpsMatchTheOpTable) {
  check_cases(cases_of({Op::And, Op::Or, Op::Xor, Op::Shl, Op::Shr}));
}

TEST(Elementwise, ComparisonsMatchTheOpTable) {
  check_cases(cases_of({Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::SignBit}, DType::Bool));
}

TEST(Elementwise, EveryCastMatchesTheOpTable) {
  std::vector<Case> cases;
  for (const Op op : {Op::Cast, Op::Bitcast}) {
    const std::vector<DType> dtypes = dtypes_in(graph::info(op).accepts);
    for (const DType from : dtypes) {
      for (const DType to : dtypes) {
        if (op == Op::Cast || (size_of(from) == size_of(to) && from != to)) cases.push_back({op, to, {from}});
      }
    }
  }
  check_cases(cases);
}

TEST(Elementwise, ConstantIntegerOperandsMatchTheOpTable) {
  check_cases(with_constants({Op::FloorDiv, Op::Remainder, Op::Pow, Op::Shl, Op::Shr},
                             {DType::I8, DType::U32, DType::I64}, {0, -1, 4, 7, -128}));
}

TEST(Elementwise, ConstantBoundsPropagateNanAndOrderTheZeros) {
  check_cases(
      with_constants({Op::Minimum, Op::Maximum}, {DType::BF16, DType::F32, DType::F64}, {0.0, -0.0, 3, NAN}));
}

TEST(Elementwise, LoadingAndStoringKeepsEveryBitOfANarrowFloat) {
  const std::vector<Column> every = make_columns({DType::U16});
  for (const Target& target : cpu::runnable_targets()) {
    for (const DType dtype : {DType::F16, DType::BF16}) {
      testing::Jit jit(target);
      jit.add({DType::U16}, 8,
              [&](std::span<const Val> x) { return to_memory(from_memory(x[0], dtype), dtype); });
      EXPECT_EQ(jit.run(0, every), every[0]) << target.name;
    }
  }
}

}  // namespace
}  // namespace frit
