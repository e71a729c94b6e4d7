#include "frit/scalar.h"
#include "loop/ir.h"
#include "support/format.h"

namespace frit::loop {
namespace {

constexpr auto kMnemonics = std::to_array<std::string_view>({
    "const",
    "lane_index",
    "task_begin",
    "task_end",
    "parameter",
    "result",
    "thread",
    "exchange",
    "receive",
    "match",
    "barrier",
    "matrix_dot",
    "load_matrices",
    "round_pairs",
    "start_copy",
    "group_copies",
    "await_copies",
    "splat",
    "shuffle",
    "bitcast",
    "convert",
    "half_to_float",
    "float_to_half",
    "neg",
    "abs",
    "sqrt",
    "floor",
    "ceil",
    "trunc",
    "round_even",
    "add",
    "sub",
    "mul",
    "div",
    "rem",
    "fma",
    "dot",
    "min",
    "max",
    "scale",
    "and",
    "or",
    "xor",
    "not",
    "shl",
    "shr",
    "count_bits",
    "eq",
    "ne",
    "lt",
    "le",
    "select",
    "any",
    "lookup",
    "call",
    "load",
    "store",
    "atomic",
    "prefetch",
    "variable",
    "read",
    "assign",
    "for",
    "if",
});
static_assert(kMnemonics.size() == static_cast<std::size_t>(Opcode::If) + 1);

std::string element(DType dtype, std::int64_t bits) {
  return frit::to_string(Scalar::from_bits(dtype, static_cast<std::uint64_t>(bits)));
}

class Printer {
 public:
  explicit Printer(const Function& function) : function_(function) {}

  [[nodiscard]] std::string block(std::int64_t number, const std::string& indent) const {
    std::string result;
    for (const InstId id : function_.blocks[number]) {
      const Inst& inst = function_.insts[id];
      if (inst.opcode == Opcode::Const) continue;  // Shown where it is used.
      result += indent + statement(id) + flags(inst);
      if (inst.opcode == Opcode::Loop || inst.opcode == Opcode::If) {
        result += text(" {{\n{}{}}}", block(inst.imm, indent + "  "), indent);
      }
      result += '\n';
    }
    return result;
  }

 private:
  [[nodiscard]] std::string value(InstId id) const {
    const Inst& inst = function_.insts[id];
    return inst.opcode == Opcode::Const ? element(inst.type.dtype, inst.imm) : text("%{}", id);
  }

  [[nodiscard]] std::string place(const Inst& inst) const {
    const std::string buffer = inst.imm == kScratch ? "scratch" : text("buffer{}", inst.imm);
    const std::string mask = inst.args[1] == kNone ? "" : " where " + value(inst.args[1]);
    return text("{}[{}]{}", buffer, value(inst.args[0]), mask);
  }

  [[nodiscard]] static std::string flags(const Inst& inst) {
    std::string result;
    if ((inst.flags & kReadOnly) != 0) result += " (read-only)";
    if ((inst.flags & kStreaming) != 0) result += " (streaming)";
    if ((inst.flags & kAligned) != 0) result += " (aligned)";
    if ((inst.flags & kUnlikely) != 0) result += " (unlikely)";
    if ((inst.flags & kLong) != 0) result += " (long)";
    if ((inst.flags & kFar) != 0) result += " (far)";
    if ((inst.flags & kHot) != 0) result += " (hot)";
    return result;
  }

  [[nodiscard]] std::string operands(const Inst& inst) const {
    if (inst.opcode == Opcode::Load) return " " + place(inst);
    std::string result = inst.name.empty() ? "" : " " + inst.name;
    for (std::size_t i = 0; i < inst.args.size() && inst.args[i] != kNone; ++i) {
      result += (i == 0 ? " " : ", ") + value(inst.args[i]);
    }
    if (inst.list.empty()) return result;
    const DType entries = inst.opcode == Opcode::Lookup ? inst.type.dtype : DType::I64;
    return text("{} [{}]", result,
                join(inst.list, ", ", [&](std::int64_t i) { return element(entries, i); }));
  }

  [[nodiscard]] std::string statement(InstId id) const {
    const Inst& inst = function_.insts[id];
    const auto [a, b, c] = inst.args;
    switch (inst.opcode) {
      case Opcode::Loop: return text("for %{} = {} to {} step {}", id, value(a), value(b), value(c));
      case Opcode::If: return "if " + value(a);
      case Opcode::Assign: return text("{} := {}", value(a), value(b));
      case Opcode::Store: return text("store {} {} to {}", to_string(inst.type), value(c), place(inst));
      case Opcode::Atomic: return text("atomic {} {} to {}", inst.name, value(c), place(inst));
      case Opcode::StartCopy:
        return text("start_copy {} {} to scratch[{}]", to_string(inst.type), place(inst), value(c));
      case Opcode::AwaitCopies: return text("await_copies but {}", inst.imm);
      case Opcode::GroupCopies:
      case Opcode::Barrier: return std::string(mnemonic(inst.opcode));
      case Opcode::Exchange:
        return text("%{}: {} = exchange {} with thread ^ {}", id, to_string(inst.type), value(a), inst.imm);
      case Opcode::Prefetch: return "prefetch " + place(inst);
      default: return text("%{}: {} = {}{}", id, to_string(inst.type), mnemonic(inst.opcode), operands(inst));
    }
  }

  const Function& function_;
};

}  // namespace

std::string_view mnemonic(Opcode opcode) { return kMnemonics[static_cast<std::size_t>(opcode)]; }

std::string to_string(Type type) {
  return type.lanes == 1 ? std::string(name_of(type.dtype)) : text("{}x{}", name_of(type.dtype), type.lanes);
}

std::string to_string(const Function& function) { return Printer(function).block(0, ""); }

}  // namespace frit::loop
