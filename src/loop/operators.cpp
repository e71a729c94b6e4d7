// The free functions of builder.h.

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "loop/builder.h"
#include "support/check.h"

namespace frit::loop {
namespace {

/// Brings operands to one type: that of the first `Val` among them, with the most lanes of any.
class Common {
 public:
  explicit Common(std::initializer_list<Operand> operands, int lanes = 1) : type_{DType::Bool, lanes} {
    for (const Operand& operand : operands) {
      const Val value = operand.value();
      if (!value) continue;
      if (builder_ == nullptr) type_.dtype = value.dtype();
      builder_ = &value.builder();
      type_.lanes = std::max(type_.lanes, value.lanes());
    }
    check(builder_ != nullptr, "an op on numbers alone has no type");
  }

  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] Type type() const { return type_; }

  InstId operator()(const Operand& operand) const {
    if (operand.value()) return splat(operand.value(), type_.lanes).id();
    // An operand made from an absent `Val` holds the default number, a Bool, which no constructor gives.
    check(operand.number().dtype() != DType::Bool, "an absent value is used");
    return builder_->constant(type_.dtype, operand.number(), type_.lanes).id();
  }

 private:
  Builder* builder_ = nullptr;
  Type type_;
};

Val unary(Opcode opcode, Val a, Type type) {
  return a.builder().emit({opcode, type, {a.id(), kNone, kNone}});
}
Val unary(Opcode opcode, Val a) { return unary(opcode, a, a.type()); }

Val binary(Opcode opcode, Operand a, Operand b) {
  const Common common({a, b});
  return common.builder().emit({opcode, common.type(), {common(a), common(b), kNone}});
}

Val compare(Opcode opcode, Operand a, Operand b) {
  const Common common({a, b});
  return common.builder().emit({opcode, {DType::Bool, common.type().lanes}, {common(a), common(b), kNone}});
}

}  // namespace

Val operator-(Val a) { return unary(Opcode::Neg, a); }
Val operator~(Val a) { return unary(Opcode::Not, a); }
Val operator+(Operand a, Operand b) { return binary(Opcode::Add, a, b); }
Val operator-(Operand a, Operand b) { return binary(Opcode::Sub, a, b); }
Val operator*(Operand a, Operand b) { return binary(Opcode::Mul, a, b); }
Val operator/(Operand a, Operand b) { return binary(Opcode::Div, a, b); }
Val operator%(Operand a, Operand b) { return binary(Opcode::Rem, a, b); }
Val operator&(Operand a, Operand b) { return binary(Opcode::And, a, b); }
Val operator|(Operand a, Operand b) { return binary(Opcode::Or, a, b); }
Val operator^(Operand a, Operand b) { return binary(Opcode::Xor, a, b); }
Val operator<<(Operand a, Operand b) { return binary(Opcode::Shl, a, b); }
Val operator>>(Operand a, Operand b) { return binary(Opcode::Shr, a, b); }
Val operator<(Operand a, Operand b) { return compare(Opcode::Lt, a, b); }
Val operator<=(Operand a, Operand b) { return compare(Opcode::Le, a, b); }
Val operator>(Operand a, Operand b) { return b < a; }
Val operator>=(Operand a, Operand b) { return b <= a; }
Val eq(Operand a, Operand b) { return compare(Opcode::Eq, a, b); }
Val ne(Operand a, Operand b) { return compare(Opcode::Ne, a, b); }

Val abs(Val a) { return unary(Opcode::Abs, a); }
Val sqrt(Val a) { return unary(Opcode::Sqrt, a); }
Val floor(Val a) { return unary(Opcode::Floor, a); }
Val ceil(Val a) { return unary(Opcode::Ceil, a); }
Val trunc(Val a) { return unary(Opcode::Trunc, a); }
Val round_even(Val a) { return unary(Opcode::RoundEven, a); }
Val min(Operand a, Operand b) { return binary(Opcode::Min, a, b); }
Val max(Operand a, Operand b) { return binary(Opcode::Max, a, b); }
Val scale(Val a, Val exponent) { return binary(Opcode::Scale, a, exponent); }
Val any(Val mask) { return unary(Opcode::Any, mask, {mask.dtype(), 1}); }
Val convert(Val a, DType dtype) { return unary(Opcode::Convert, a, {dtype, a.lanes()}); }

Val fma(Operand a, Operand b, Operand c) {
  const Common common({a, b, c});
  return common.builder().emit({Opcode::Fma, common.type(), {common(a), common(b), common(c)}});
}

Val select(Val condition, Operand a, Operand b) {
  const Common common({a, b}, condition.lanes());
  return common.builder().emit({Opcode::Select, common.type(), {common(condition), common(a), common(b)}});
}

Val both(Val a, Val b) {
  if (!a) return b;
  return b ? a & b : a;
}

Val splat(Val a, int lanes) { return a.lanes() == lanes ? a : unary(Opcode::Splat, a, {a.dtype(), lanes}); }

Val shuffle(Val a, Val b, std::vector<std::int64_t> lanes) {
  if (!b) b = a;
  const Common common({a, b});
  const Type type{a.dtype(), static_cast<int>(lanes.size())};
  return a.builder().emit({.opcode = Opcode::Shuffle,
                           .type = type,
                           .args = {common(a), common(b), kNone},
                           .list = std::move(lanes)});
}

Val bitcast(Val a, DType dtype) {
  return unary(Opcode::Bitcast, a, {dtype, a.lanes() * size_of(a.dtype()) / size_of(dtype)});
}

Val lookup(DType dtype, const std::vector<Scalar>& table, Val index) {
  Inst inst{Opcode::Lookup, {dtype, index.lanes()}, {index.id(), kNone, kNone}};
  for (const Scalar entry : table) inst.list.push_back(static_cast<std::int64_t>(entry.cast(dtype).bits()));
  return index.builder().emit(std::move(inst));
}

Val call(std::string name, Val a, Val b) {
  const Common common({a, b});
  return common.builder().emit({.opcode = Opcode::Call,
                                .type = common.type(),
                                .args = {common(a), b ? common(b) : kNone, kNone},
                                .name = std::move(name)});
}

}  // namespace frit::loop
