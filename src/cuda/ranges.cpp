#include "cuda/ranges.h"

#include <algorithm>
#include <bit>

#include "runtime/cuda/wave.h"

namespace frit::cuda {
namespace {

using loop::Inst;
using loop::Opcode;
using Known = std::optional<Range>;

/// What any value of the dtype lies in, if that is small.
Known limits(DType dtype) {
  if (dtype == DType::Bool) return Range{0, 1};
  if (!is_integer(dtype) || size_of(dtype) == 8) return {};
  const std::int64_t count = std::int64_t{1} << (8 * size_of(dtype));
  return is_signed_int(dtype) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

Range spanning(std::initializer_list<std::int64_t> values) { return {std::min(values), std::max(values)}; }

Known constant(const Inst& inst) {
  const std::int64_t value = inst.type.dtype == DType::I32 ? static_cast<std::int32_t>(inst.imm) : inst.imm;
  return Range{value, value};
}

/// The ops that one small operand is enough to bound.
Known by_one(const Inst& inst, Known a, Known b) {
  if (inst.opcode == Opcode::And) {
    if (b && b->low >= 0) return Range{0, b->high};
    return a && a->low >= 0 ? Known{{0, a->high}} : Known{};
  }
  if (!b || b->low <= 0) return {};
  const bool is_natural = is_unsigned_int(inst.type.dtype) || (a && a->low >= 0);
  return Range{is_natural ? 0 : 1 - b->high, b->high - 1};
}

Known by_both(Opcode opcode, Range a, Range b) {
  const bool is_shift = b.low >= 0 && b.high < 32;
  switch (opcode) {
    case Opcode::Add: return Range{a.low + b.low, a.high + b.high};
    case Opcode::Sub: return Range{a.low - b.high, a.high - b.low};
    case Opcode::Mul: return spanning({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    case Opcode::Div:
      if (b.low <= 0) return {};
      return spanning({a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high});
    case Opcode::Min: return Range{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Opcode::Max: return Range{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Opcode::Shl:
      if (!is_shift || a.low < 0) return {};
      return Range{a.low << b.low, a.high << b.high};
    case Opcode::Shr:
      if (!is_shift) return {};
      return spanning({a.low >> b.low, a.low >> b.high, a.high >> b.low, a.high >> b.high});
    case Opcode::Or:
    case Opcode::Xor:
      if (a.low < 0 || b.low < 0) return {};
      return Range{0, (std::int64_t{1} << std::bit_width(static_cast<std::uint64_t>(a.high | b.high))) - 1};
    case Opcode::Shuffle:
    case Opcode::Select: return spanning({a.low, a.high, b.low, b.high});
    default: return {};
  }
}

Known bound(const loop::Function& function, const Inst& inst, const std::vector<Known>& ranges,
            std::int64_t tasks) {
  const auto operand = [&](int i) { return inst.args[i] == loop::kNone ? Known{} : ranges[inst.args[i]]; };
  const Known a = operand(0);
  const Known b = operand(1);
  const Known c = operand(2);
  switch (inst.opcode) {
    case Opcode::Const: return constant(inst);
    case Opcode::LaneIndex: return Range{0, inst.type.lanes - 1};
    case Opcode::TaskBegin: return Range{0, tasks - 1};
    case Opcode::TaskEnd: return Range{1, tasks};
    case Opcode::Thread: return Range{0, kBlockThreads - 1};
    case Opcode::Splat: return a;
    case Opcode::Convert: return a ? a : limits(function.insts[inst.args[0]].type.dtype);
    case Opcode::Neg: return a ? Known{{-a->high, -a->low}} : Known{};
    case Opcode::And:
    case Opcode::Rem: return by_one(inst, a, b);
    case Opcode::Select: return b && c ? by_both(inst.opcode, *b, *c) : Known{};
    case Opcode::Loop:
      // The counter steps once past the end.
      if (!a || !b || !c || b->high + c->high > INT32_MAX) return {};
      return Range{a->low, std::max(a->low, b->high - 1)};
    default: return a && b ? by_both(inst.opcode, *a, *b) : Known{};
  }
}

}  // namespace

std::vector<Known> small_ranges(const loop::Function& function, std::int64_t tasks) {
  std::vector<Known> ranges(function.insts.size());
  for (std::size_t id = 0; id < ranges.size(); ++id) {
    const Inst& inst = function.insts[id];
    const DType dtype = inst.type.dtype;
    if (!is_integer(dtype) || size_of(dtype) < 4) continue;
    const Known range = bound(function, inst, ranges, tasks);
    if (range && range->low >= (is_signed_int(dtype) ? INT32_MIN : 0) && range->high <= INT32_MAX)
      ranges[id] = range;
  }
  return ranges;
}

}  // namespace frit::cuda
