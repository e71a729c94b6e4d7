#pragma once

// Builds the loop IR, with operators that let generated arithmetic read like ordinary C++.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frit/scalar.h"
#include "loop/ir.h"
#include "target/target.h"

namespace frit::loop {

class Builder;

/// The result of an instruction. A default one is absent, as in "no mask".
class Val {
 public:
  Val() = default;
  Val(Builder* builder, InstId id) : builder_(builder), id_(id) {}

  explicit operator bool() const { return id_ != kNone; }
  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] InstId id() const { return id_; }

  /// The reference stays valid as instructions are added.
  [[nodiscard]] const Inst& inst() const;
  [[nodiscard]] Type type() const { return inst().type; }
  [[nodiscard]] DType dtype() const { return type().dtype; }
  [[nodiscard]] int lanes() const { return type().lanes; }
  /// The value of every lane, if that is known now.
  [[nodiscard]] std::optional<Scalar> constant() const;

 private:
  Builder* builder_ = nullptr;
  InstId id_ = kNone;
};

/// Writes a `Function`, doing the clean-up that back ends then need not do.
///
/// An instruction without effects (read-only loads among them) is folded if it is integer or mask arithmetic
/// on constants or an identity, is shared with an equal one in scope, and is placed in the outermost loop
/// that has its operands, though never outside an If. `finish` drops what is unused.
class Builder {
 public:
  explicit Builder(const Target& target);
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  [[nodiscard]] const Target& target() const;
  [[nodiscard]] const Inst& inst(InstId id) const;

  /// Adds any instruction but Loop and If. The members and functions below are the usual way.
  Val emit(Inst inst);

  /// `value`, converted to `dtype`.
  Val constant(DType dtype, Scalar value, int lanes = 1);
  /// An int64 scalar.
  Val index(std::int64_t value);
  Val lane_index(DType dtype, int lanes);
  Val task_begin();
  Val task_end();
  Val parameter(int number);

  Val thread();
  Val exchange(Val value, int partner);
  void barrier();

  Val load(Type type, int buffer, Val offset, Val mask = {}, std::uint8_t flags = 0);
  void store(int buffer, Val offset, Val value, Val mask = {}, std::uint8_t flags = 0);
  void prefetch(DType dtype, int buffer, Val offset, std::uint8_t flags = 0);

  Val variable(Val initial);
  Val read(Val variable);
  void assign(Val variable, Val value);

  /// `step` is positive. With constant bounds, an empty loop is dropped and a single trip is inlined.
  void loop(Val begin, Val end, std::int64_t step, const std::function<void(Val)>& body,
            std::uint8_t flags = 0);
  /// A constant condition is resolved now.
  void when(Val condition, const std::function<void()>& body, std::uint8_t flags = 0);
  /// Runs `body` for 0 to `count` - 1, and interleaves the instructions that the calls add, unless one has a
  /// side effect. A CPU's reorder window is too short to overlap consecutive long dependence chains.
  void side_by_side(int count, const std::function<void(int)>& body);

  [[nodiscard]] Function finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A `Val`, or a number that takes the type of the op's other operands.
class Operand {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Val value) : value_(value) {}
  Operand(std::int32_t number) : number_(number) {}
  Operand(std::uint32_t number) : number_(std::uint64_t{number}) {}
  Operand(std::int64_t number) : number_(number) {}
  Operand(std::uint64_t number) : number_(number) {}
  Operand(double number) : number_(number) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] Val value() const { return value_; }
  [[nodiscard]] Scalar number() const { return number_; }

 private:
  Val value_;
  Scalar number_;
};

// Where operands differ in lanes, the scalar ones are splat. At least one data operand must be a `Val`.

Val operator-(Val a);
Val operator~(Val a);
Val operator+(Operand a, Operand b);
Val operator-(Operand a, Operand b);
Val operator*(Operand a, Operand b);
Val operator/(Operand a, Operand b);
Val operator%(Operand a, Operand b);
Val operator&(Operand a, Operand b);
Val operator|(Operand a, Operand b);
Val operator^(Operand a, Operand b);
Val operator<<(Operand a, Operand b);
Val operator>>(Operand a, Operand b);
Val operator<(Operand a, Operand b);
Val operator<=(Operand a, Operand b);
Val operator>(Operand a, Operand b);
Val operator>=(Operand a, Operand b);
Val eq(Operand a, Operand b);
Val ne(Operand a, Operand b);

Val abs(Val a);
Val sqrt(Val a);
Val floor(Val a);
Val ceil(Val a);
Val trunc(Val a);
Val round_even(Val a);
Val fma(Operand a, Operand b, Operand c);
Val min(Operand a, Operand b);
Val max(Operand a, Operand b);
Val scale(Val a, Val exponent);
Val select(Val condition, Operand a, Operand b);
Val any(Val mask);
/// Both masks, where an absent one is all set.
Val both(Val a, Val b);

/// `a` itself if it already has these lanes.
Val splat(Val a, int lanes);
Val shuffle(Val a, Val b, std::vector<std::int64_t> lanes);
/// Keeps the total size, so the lanes follow from `dtype`.
Val bitcast(Val a, DType dtype);
Val convert(Val a, DType dtype);
Val lookup(DType dtype, const std::vector<Scalar>& table, Val index);
Val call(std::string name, Val a, Val b = {});

}  // namespace frit::loop
