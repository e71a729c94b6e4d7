#include "loop/typing.h"

#include <algorithm>
#include <bit>

#include "support/check.h"
#include "support/format.h"

namespace frit::loop {
namespace {

constexpr Type kCondition{DType::Bool, 1};
constexpr Type kWord{DType::U32, 1};
constexpr Type kAbsent{DType::Bool, 0};

int bytes_of(Type type) { return size_of(type.dtype) * type.lanes; }

bool is_access(Type type, Type offset, Type mask) {
  const bool each_lane =
      offset.lanes == type.lanes && (offset.dtype == DType::I32 || offset.dtype == DType::I64);
  return type.dtype != DType::Bool && (offset == kIndex || each_lane) &&
         (mask == kAbsent || mask == Type{DType::Bool, type.lanes});
}

bool is_well_typed(const Builder& builder, const Inst& inst, const std::array<Type, 3>& operands) {
  const auto [a, b, c] = operands;
  const Type type = inst.type;
  const Type mask{DType::Bool, type.lanes};
  const Type halves{DType::U16, type.lanes};
  const Type floats{DType::F32, type.lanes};
  const bool real = is_float(type.dtype);
  const bool number = type.dtype != DType::Bool;
  const bool unary = a == type && b == kAbsent;
  const bool binary = a == type && b == type;
  const bool has_half = builder.target().has_half_conversion;
  const auto is_variable = [&] { return builder.inst(inst.args[0]).opcode == Opcode::Variable; };

  switch (inst.opcode) {
    case Opcode::Const: return true;
    case Opcode::LaneIndex: return number;
    case Opcode::TaskBegin:
    case Opcode::TaskEnd: return type == kIndex;
    case Opcode::Parameter: return type.lanes == 1;
    case Opcode::Result: return a.lanes == 1;
    case Opcode::Thread: return type == Type{DType::I32, 1};
    case Opcode::Exchange: return unary && type.lanes == 1 && inst.imm > 0 && inst.imm < kWarpSize;
    case Opcode::Receive: return a == type && type.lanes == 1 && b == Type{DType::I32, 1};
    case Opcode::Match: return type == kWord && is_integer(a.dtype) && bytes_of(a) == 4 && a.lanes == 1;
    case Opcode::GroupCopies:
    case Opcode::AwaitCopies:
    case Opcode::Barrier: return true;
    case Opcode::MatrixDot:
      return type == Type{DType::F32, 4} && c == type && a == Type{DType::U32, 4} && b == Type{DType::U32, 2};
    case Opcode::LoadMatrices:
      return a == kIndex && type.dtype == DType::U32 && (type.lanes == 2 || type.lanes == 4);
    case Opcode::RoundPairs: return type.dtype == DType::U32 && a == Type{DType::F32, 2 * type.lanes};
    case Opcode::StartCopy:
      return inst.imm > kScratch && a == kIndex && c == kIndex && (b == kAbsent || b == kCondition) &&
             (inst.flags & kAligned) != 0 && bytes_of(type) >= 4;
    case Opcode::CountBits: return unary && type.dtype == DType::U32;
    case Opcode::Atomic:
      return is_access(type, a, b) && c == type && type.lanes == 1 && is_integer(type.dtype) &&
             bytes_of(type) >= 4 && !inst.name.empty();
    case Opcode::Splat: return a == Type{type.dtype, 1};
    case Opcode::Shuffle:
      return a == b && a.dtype == type.dtype && std::ssize(inst.list) == type.lanes &&
             std::all_of(inst.list.begin(), inst.list.end(),
                         [end = 2 * a.lanes](std::int64_t lane) { return lane >= 0 && lane < end; });
    case Opcode::Bitcast: return number && a.dtype != DType::Bool && bytes_of(a) == bytes_of(type);
    case Opcode::Convert: return a.lanes == type.lanes && (number || a == type);
    case Opcode::HalfToFloat: return has_half && a == halves && type == floats;
    case Opcode::FloatToHalf: return has_half && a == floats && type == halves;
    case Opcode::Neg:
    case Opcode::Abs: return unary && number;
    case Opcode::Sqrt:
    case Opcode::Floor:
    case Opcode::Ceil:
    case Opcode::Trunc:
    case Opcode::RoundEven: return unary && real;
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Mul:
    case Opcode::Div:
    case Opcode::Min:
    case Opcode::Max: return binary && number;
    case Opcode::Rem:
    case Opcode::Shl:
    case Opcode::Shr: return binary && is_integer(type.dtype);
    case Opcode::Dot: return binary && c == type && size_of(type.dtype) == 4;
    case Opcode::Fma: return binary && c == type && real;
    case Opcode::Scale: return binary && real;
    case Opcode::And:
    case Opcode::Or:
    case Opcode::Xor: return binary && !real;
    case Opcode::Not: return unary && !real;
    case Opcode::Eq:
    case Opcode::Ne:
    case Opcode::Lt:
    case Opcode::Le: return type == mask && a == b && a.lanes == type.lanes;
    case Opcode::Select: return a == mask && b == type && c == type;
    case Opcode::Any: return type == kCondition && a.dtype == DType::Bool && a != kAbsent;
    case Opcode::Lookup:
      return number && is_integer(a.dtype) && a.lanes == type.lanes && std::has_single_bit(inst.list.size());
    case Opcode::Call: return real && (unary || binary) && !inst.name.empty();
    case Opcode::Load: return inst.imm >= kScratch && is_access(type, a, b);
    case Opcode::Store: return inst.imm >= kScratch && is_access(type, a, b) && c == type;
    case Opcode::Prefetch: return inst.imm >= kScratch && a == kIndex;
    case Opcode::Variable: return unary;
    case Opcode::Read: return unary && is_variable();
    case Opcode::Assign: return binary && is_variable();
    case Opcode::Loop: return type == kIndex && binary && c == type;
    case Opcode::If: return a == kCondition;
  }
  return false;
}

}  // namespace

void check_types(const Builder& builder, const Inst& inst) {
  std::array<Type, 3> operands{kAbsent, kAbsent, kAbsent};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (inst.args[i] == kNone) continue;
    const Inst& operand = builder.inst(inst.args[i]);
    const bool names_variable = i == 0 && (inst.opcode == Opcode::Read || inst.opcode == Opcode::Assign);
    check(operand.opcode != Opcode::Variable || names_variable, "a variable is used without being read");
    operands[i] = operand.type;
  }
  if (inst.type.lanes > 0 && !is_narrow_float(inst.type.dtype) && is_well_typed(builder, inst, operands)) {
    return;
  }
  const auto describe = [](Type type) { return type == kAbsent ? "none" : to_string(type); };
  internal_error(text("ill-typed instruction: {} {}({})", to_string(inst.type), mnemonic(inst.opcode),
                      join(operands, ", ", describe)));
}

}  // namespace frit::loop
