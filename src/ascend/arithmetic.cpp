#include "ascend/arithmetic.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "ascend/emulation.h"
#include "loop/bits.h"
#include "loop/ops/elementwise.h"
#include "support/check.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

using loop::Inst;
using loop::InstId;
using loop::Opcode;
using loop::Val;

/// A rare case is computed for every tile, unless it has more instructions than a test and a branch cost.
constexpr std::size_t kLongestUnbranched = 24;

DType held_dtype(DType dtype) {
  if (dtype == DType::Bool) return dtype;
  if (size_of(dtype) == 8) return DType::I64;
  return is_float(dtype) ? DType::F32 : DType::I32;
}

/// An unsigned integer as wide as the signed one that holds it, whose top bit is therefore no sign.
bool fills_word(DType dtype) { return dtype == DType::U32 || dtype == DType::U64; }

Tile integer_like(const Tile& tile, std::int64_t value) {
  return constant_tile(Scalar(value).cast(tile.dtype));
}

bool is_constant(const Tile& tile, float value) { return tile.constant == Scalar(value); }

/// An int64 as the int32 of the same value, if that is at hand.
std::optional<Tile> as_word(const Tile& tile) {
  if (tile.dtype != DType::I64) return std::nullopt;
  if (tile.narrow) return *tile.narrow;
  if (!tile.constant || tile.constant->cast(DType::I32).to_int() != tile.constant->to_int())
    return std::nullopt;
  return constant_tile(tile.constant->cast(DType::I32));
}

}  // namespace

Typed typed_constant(Scalar value) {
  if (value.dtype() == DType::F64)
    return {constant_tile(Scalar::from_bits(DType::I64, value.bits())), DType::F64};
  return {constant_tile(value.cast(held_dtype(value.dtype()))), value.dtype()};
}

DType stored_dtype(DType dtype) {
  constexpr std::array kSigned{DType::I8, DType::I16, DType::I32, DType::I64};
  return is_float(dtype) && dtype != DType::F64
             ? dtype
             : kSigned[std::countr_zero(static_cast<unsigned>(size_of(dtype)))];
}

/// Runs through one formula. Its loads stand for the operands, and its one store gives the result.
class Arithmetic::Translation {
 public:
  Translation(Arithmetic& arithmetic, const loop::Function& function, const std::vector<Typed>& operands)
      : arithmetic_(arithmetic),
        tiles_(arithmetic.tiles_),
        function_(function),
        operands_(operands),
        values_(function.insts.size()) {}

  Tile run() {
    run_block(0);
    return result_;
  }

 private:
  void run_block(std::int64_t block) {
    for (const InstId id : function_.blocks[block]) {
      const Inst& inst = function_.insts[id];
      if (inst.opcode == Opcode::Store) {
        result_ = arg(inst, 2);
      } else if (inst.opcode == Opcode::Assign) {
        values_[inst.args[0]] = arg(inst, 1);
      } else if (inst.opcode == Opcode::If) {
        run_branch(inst);
      } else if (inst.opcode == Opcode::Loop) {
        const auto bound = [&](std::size_t i) { return function_.insts[inst.args[i]].imm; };
        for (std::int64_t at = bound(0); at < bound(1); at += bound(2)) {
          values_[id] = constant_tile(at);
          run_block(inst.imm);
        }
      } else {
        values_[id] = translate(inst);
      }
    }
  }

  /// A formula's branches ask whether any lane needs them, so they are right for the other lanes too.
  void run_branch(const Inst& inst) {
    const std::vector<InstId>& body = function_.blocks[inst.imm];
    if (body.size() <= kLongestUnbranched || arithmetic_.follows_product_) return run_block(inst.imm);
    std::vector<Tile> all;
    all.reserve(operands_.size());
    for (const Typed& operand : operands_) all.push_back(operand.tile);
    const Dims dims = tiles_.joined(all);
    std::vector<InstId> variables;
    std::vector<Carried> before;
    for (const InstId id : body) {
      if (function_.insts[id].opcode != Opcode::Assign) continue;
      variables.push_back(function_.insts[id].args[0]);
      before.push_back(tiles_.carried(values_[variables.back()], dims));
    }
    const Writer::Names after =
        tiles_.writer().branch(tiles_.any(arg(inst, 0), arithmetic_.spans_()), before, [&] {
          run_block(inst.imm);
          Writer::Names names;
          for (const InstId variable : variables)
            names.push_back(tiles_.spread(values_[variable], dims).name);
          return names;
        });
    for (std::size_t i = 0; i < variables.size(); ++i)
      values_[variables[i]] = {values_[variables[i]].dtype, dims, after[i]};
  }

  [[nodiscard]] const Tile& arg(const Inst& inst, std::size_t i) const { return values_[inst.args[i]]; }
  [[nodiscard]] DType dtype_of_arg(const Inst& inst) const {
    return function_.insts[inst.args[0]].type.dtype;
  }

  /// An instruction that the core lacks, as a formula of others.
  Tile emulate(const Inst& inst, const Formula& formula) {
    std::vector<Typed> operands;
    for (const InstId id : inst.args) {
      if (id != loop::kNone) operands.push_back({values_[id], function_.insts[id].type.dtype});
    }
    return arithmetic_.compute(operands, formula).tile;
  }

  Tile translate(const Inst& inst) {
    const DType dtype = inst.type.dtype;
    switch (inst.opcode) {
      case Opcode::Const: return typed_constant(Scalar::from_bits(dtype, inst.imm)).tile;
      case Opcode::Load: {
        const Tile& operand = operands_[inst.imm].tile;
        return operand.dtype == DType::Bool ? arithmetic_.widen(operand, DType::I32) : operand;
      }
      case Opcode::Variable:
      case Opcode::Read: return arg(inst, 0);
      case Opcode::Bitcast: return reinterpret(arg(inst, 0), dtype);
      case Opcode::Convert: return convert(inst);
      case Opcode::FloatToHalf: {
        const Tile half = arithmetic_.to_memory({arg(inst, 0), DType::F16});
        return arithmetic_.from_memory(tiles_.convert("arith.bitcast", half, DType::I16), DType::U16).tile;
      }
      case Opcode::HalfToFloat: {
        const Inst& source = function_.insts[inst.args[0]];
        if (source.opcode == Opcode::FloatToHalf) return arithmetic_.round_to(arg(source, 0), DType::F16);
        const Tile bits = arithmetic_.to_memory({arg(inst, 0), DType::U16});
        return arithmetic_.widen(tiles_.convert("arith.bitcast", bits, DType::F16), DType::F32);
      }
      case Opcode::Eq:
      case Opcode::Ne:
      case Opcode::Lt:
      case Opcode::Le: return compare(inst.opcode, arg(inst, 0), arg(inst, 1), dtype_of_arg(inst));
      case Opcode::Select: return select(arg(inst, 0), arg(inst, 1), arg(inst, 2));
      case Opcode::Lookup: return look_up(inst, 0, inst.list.size());
      case Opcode::Call: return call(inst);
      default: return is_float(dtype) ? on_floats(inst) : on_integers(inst);
    }
  }

  Tile call(const Inst& inst) {
    const Tile& a = arg(inst, 0);
    if (inst.name == "round_to_bfloat") return arithmetic_.round_to(a, DType::BF16);
    if (inst.name == "maximum" || inst.name == "minimum")
      return tiles_.apply(text("arith.{}f", inst.name), a, arg(inst, 1));
    check(inst.name == "exp" || inst.name == "log", "a formula calls a function that Ascend lacks");
    return tiles_.apply("math." + inst.name, a);
  }

  Tile on_floats(const Inst& inst) {
    const Tile& a = arg(inst, 0);
    const Tile& b = arg(inst, inst.args[1] == loop::kNone ? 0 : 1);
    switch (inst.opcode) {
      case Opcode::Neg: return negate(a);
      case Opcode::Abs: return tiles_.apply("math.absf", a);
      case Opcode::Sqrt: return tiles_.apply("math.sqrt", a);
      case Opcode::Floor: return tiles_.apply("math.floor", a);
      case Opcode::Ceil: return tiles_.apply("math.ceil", a);
      case Opcode::Add: return add(a, b);
      case Opcode::Sub:
        // Of a broadcast number the vendor would add 0 - b, and so lose the sign of -0 - 0.
        if (a.constant || b.constant || is_broadcast(b, a)) return add(a, negate(b));
        return tiles_.apply("arith.subf", a, b);
      case Opcode::Mul: return folded(graph::Op::Mul, a, b).value_or(tiles_.apply("arith.mulf", a, b));
      case Opcode::Div:
        // The vendor would turn x * (1 / y) into x / y.
        if (is_constant(a, 1) && !b.constant) return tiles_.apply("arith.divf", negate(a), negate(b));
        return folded(graph::Op::Div, a, b).value_or(tiles_.apply("arith.divf", a, b));
      case Opcode::Min: return select(tiles_.apply("arith.cmpf olt,", a, b), a, b);
      case Opcode::Max: return select(tiles_.apply("arith.cmpf olt,", b, a), a, b);
      case Opcode::Trunc: return emulate(inst, [](auto x) { return emulate_trunc(x[0]); });
      case Opcode::RoundEven: return emulate(inst, [](auto x) { return emulate_round(x[0]); });
      case Opcode::Scale: return emulate(inst, [](auto x) { return emulate_scale(x[0], x[1]); });
      case Opcode::Fma: return emulate(inst, [](auto x) { return emulate_close_fma(x[0], x[1], x[2]); });
      default: internal_error("a formula has an instruction that Ascend lacks");
    }
  }

  /// Folding here keeps the vendor from finding a zero or a one that these rules have not seen.
  static std::optional<Tile> folded(graph::Op op, const Tile& a, const Tile& b) {
    if (!a.constant || !b.constant) return std::nullopt;
    return constant_tile(graph::info(op).eval(std::array{*a.constant, *b.constant}, DType::F32));
  }

  [[nodiscard]] bool is_broadcast(const Tile& tile, const Tile& partner) const {
    return tiles_.joined(std::array{tile, partner}).size() > tile.dims.size();
  }

  Tile negate(const Tile& a) {
    return folded(graph::Op::Mul, a, constant_tile(-1.0F))
        .value_or(tiles_.apply("arith.mulf", a, constant_tile(-1.0F)));
  }

  Tile add(const Tile& a, const Tile& b) {
    if (const std::optional<Tile> sum = folded(graph::Op::Add, a, b)) return *sum;
    if (a.constant) return add(b, a);
    // The vendor would drop the addition, and with it the step from -0 to +0.
    if (is_constant(b, 0)) return select(tiles_.apply("arith.cmpf oeq,", a, b), b, a);
    return tiles_.apply("arith.addf", a, b);
  }

  /// The vendor treats most unsigned ops as signed ones, and divides int32s as floats.
  Tile on_integers(const Inst& inst) {
    const DType dtype = inst.type.dtype;
    const Tile& a = arg(inst, 0);
    const Tile& b = arg(inst, inst.args[1] == loop::kNone ? 0 : 1);
    const auto negative = [&](const Tile& x) { return tiles_.apply("arith.muli", x, integer_like(x, -1)); };
    switch (inst.opcode) {
      case Opcode::And: return tiles_.apply("arith.andi", a, b);
      case Opcode::Or: return tiles_.apply("arith.ori", a, b);
      case Opcode::Xor: return tiles_.apply("arith.xori", a, b);
      case Opcode::Not: return wrap(invert(a), dtype);
      case Opcode::Neg: return wrap(negative(a), dtype);
      case Opcode::Abs:
        return is_signed_int(dtype) ? wrap(tiles_.apply("arith.maxsi", a, negative(a)), dtype) : a;
      case Opcode::Add: return wrap(tiles_.apply("arith.addi", a, b), dtype);
      case Opcode::Sub: return wrap(tiles_.apply("arith.subi", a, b), dtype);
      case Opcode::Mul: return wrap(tiles_.apply("arith.muli", a, b), dtype);
      case Opcode::Shl: return wrap(tiles_.apply("arith.shli", a, b), dtype);
      case Opcode::Shr:
        if (!fills_word(dtype)) return tiles_.apply("arith.shrsi", a, b);
        return emulate(inst, [](auto x) { return emulate_unsigned_shift(x[0], x[1]); });
      case Opcode::Min:
      case Opcode::Max: {
        const bool is_least = inst.opcode == Opcode::Min;
        if (dtype == DType::Bool) return tiles_.apply(is_least ? "arith.andi" : "arith.ori", a, b);
        const Tile extreme =
            tiles_.apply(is_least ? "arith.minsi" : "arith.maxsi", biased(a, dtype), biased(b, dtype));
        return biased(extreme, dtype);
      }
      case Opcode::Div:
        if (dtype != DType::I64) return emulate(inst, [](auto x) { return emulate_quotient(x[0], x[1]); });
        if (a.constant != integer_like(a, 1).constant) return tiles_.apply("arith.divsi", a, b);
        // The vendor would turn x * (1 / y) into x / y for integers too.
        return negative(tiles_.apply("arith.divsi", integer_like(a, -1), b));
      case Opcode::Rem: return emulate(inst, [](auto x) { return x[0] - x[0] / x[1] * x[1]; });
      default: internal_error("a formula has an instruction that Ascend lacks");
    }
  }

  Tile invert(const Tile& a) {
    if (a.constant) return constant_tile(graph::info(graph::Op::Not).eval(std::array{*a.constant}, a.dtype));
    return tiles_.apply("arith.xori", a, integer_like(a, -1));
  }

  /// Flips the top bit of an unsigned integer, so that signed ops put it in order.
  Tile biased(const Tile& a, DType dtype) {
    if (!fills_word(dtype)) return a;
    const std::uint64_t top = loop::top_bit(dtype);
    if (a.constant) return constant_tile(Scalar::from_bits(a.dtype, a.constant->bits() ^ top));
    return tiles_.apply("arith.addi", a, constant_tile(Scalar::from_bits(a.dtype, top)));
  }

  /// Brings an int32 into the range of a narrower dtype.
  Tile wrap(const Tile& a, DType dtype) {
    if (dtype == DType::Bool || size_of(dtype) >= 4) return a;
    const int width = loop::width_of(dtype);
    if (is_unsigned_int(dtype)) return tiles_.apply("arith.andi", a, integer_like(a, (1 << width) - 1));
    const Tile surplus = integer_like(a, 32 - width);
    return tiles_.apply("arith.shrsi", tiles_.apply("arith.shli", a, surplus), surplus);
  }

  Tile compare(Opcode opcode, const Tile& a, const Tile& b, DType dtype) {
    if (dtype == DType::Bool) {
      if (opcode == Opcode::Ne) return tiles_.apply("arith.xori", a, b);
      return tiles_.apply(opcode == Opcode::Eq   ? "arith.xori"
                          : opcode == Opcode::Lt ? "arith.andi"
                                                 : "arith.ori",
                          invert(a), b);
    }
    const bool is_mask = a.narrow && a.narrow->dtype == DType::Bool;
    if (opcode == Opcode::Ne && is_mask && b.constant == Scalar(0)) return *a.narrow;
    const auto [left, right] = std::pair(as_word(a), as_word(b));
    if (dtype == DType::I64 && left && right) return compare(opcode, *left, *right, DType::I32);
    const auto which = static_cast<std::size_t>(opcode) - static_cast<std::size_t>(Opcode::Eq);
    constexpr std::array kOnFloats{"oeq", "une", "olt", "ole"};
    constexpr std::array kOnIntegers{"eq", "ne", "slt", "sle"};
    if (is_float(dtype)) return tiles_.apply(text("arith.cmpf {},", kOnFloats[which]), a, b);
    const DType order = opcode == Opcode::Lt || opcode == Opcode::Le ? dtype : a.dtype;
    const Tile first = biased(a, order);
    return tiles_.apply(text("arith.cmpi {},", kOnIntegers[which]), first, biased(b, order));
  }

  Tile select(const Tile& condition, const Tile& a, const Tile& b) {
    if (condition.constant) return condition.constant->bits() != 0 ? a : b;
    if (a.dtype == DType::I64) {
      // Given a comparison's own mask, the vendor would make it bytes, which the comparison cannot write.
      const Tile mask = tiles_.spread(condition, tiles_.joined(std::array{condition, a, b}));
      const Tile copy = tiles_.apply("arith.andi", mask, integer_like(mask, 1));
      return tiles_.apply("arith.select", a.dtype, std::array{copy, a, b});
    }
    if (a.dtype != DType::Bool) return tiles_.apply("arith.select", a.dtype, std::array{condition, a, b});
    const Tile first = tiles_.apply("arith.andi", condition, a);
    return tiles_.apply("arith.ori", first, tiles_.apply("arith.andi", invert(condition), b));
  }

  /// A tree of selects on the bits of the index, among `count` entries from `first` on.
  Tile look_up(const Inst& inst, std::size_t first, std::size_t count) {
    if (count == 1) return typed_constant(Scalar::from_bits(inst.type.dtype, inst.list[first])).tile;
    const Tile& index = arg(inst, 0);
    const std::size_t half = count / 2;
    const Tile bit = tiles_.apply("arith.andi", index, integer_like(index, static_cast<std::int64_t>(half)));
    const Tile is_low = tiles_.apply("arith.cmpi eq,", bit, integer_like(index, 0));
    const Tile low = look_up(inst, first, half);
    return select(is_low, low, look_up(inst, first + half, half));
  }

  Tile reinterpret(const Tile& a, DType to) {
    if (a.dtype == held_dtype(to)) return wrap(a, to);
    if (a.constant) return constant_tile(Scalar::from_bits(held_dtype(to), a.constant->bits()));
    return tiles_.convert("arith.bitcast", a, held_dtype(to));
  }

  Tile convert(const Inst& inst) {
    const DType from = dtype_of_arg(inst);
    const DType to = inst.type.dtype;
    const Tile& a = arg(inst, 0);
    if (a.constant) return typed_constant(a.constant->cast(from).cast(to)).tile;
    if (from == DType::F64) return emulate(inst, [](auto x) { return emulate_narrowing(x[0]); });
    if (from == DType::Bool && is_float(to)) return tiles_.convert("arith.uitofp", a, to);
    if (is_float(to)) {
      if (fills_word(from)) return emulate(inst, [](auto x) { return emulate_unsigned_to_float(x[0]); });
      return tiles_.convert("arith.sitofp", as_word(a).value_or(a), to);
    }
    if (is_float(from)) {
      if (fills_word(to)) return emulate(inst, [to](auto x) { return emulate_float_to_unsigned(x[0], to); });
      return wrap(tiles_.convert("arith.fptosi", a, held_dtype(to)), to);
    }
    const Tile number = from == DType::Bool ? arithmetic_.widen(a, DType::I32) : a;
    if (size_of(to) == 8) {
      const Tile wide = arithmetic_.widen(number, DType::I64);
      return from == DType::U32 ? tiles_.apply("arith.andi", wide, integer_like(wide, UINT32_MAX)) : wide;
    }
    if (size_of(from) < 8) {
      const bool fits = from == DType::Bool ||
                        (size_of(from) < size_of(to) && (is_signed_int(to) || is_unsigned_int(from)));
      return fits ? number : wrap(number, to);
    }
    // The vendor would drop a truncation that is widened again.
    return wrap(a.narrow ? *a.narrow : tiles_.disguise(tiles_.convert("arith.trunci", a, DType::I32)), to);
  }

  Arithmetic& arithmetic_;
  Tiles& tiles_;
  const loop::Function& function_;
  const std::vector<Typed>& operands_;
  std::vector<Tile> values_;
  Tile result_;
};

Typed Arithmetic::compute(const std::vector<Typed>& operands, const Formula& formula) {
  loop::Builder builder(target_);
  std::vector<Val> values;
  for (const auto& [tile, dtype] : operands) {
    const DType own = loop::register_dtype(dtype);
    const auto load = [&](DType as) {
      return builder.load({as, 1}, static_cast<int>(values.size()), builder.index(0), {}, loop::kReadOnly);
    };
    // The loop IR neither loads nor stores a mask, so one travels as a number that is never computed.
    values.push_back(tile.constant        ? builder.constant(own, own == DType::F64
                                                                      ? Scalar::from_bits(own, tile.constant->bits())
                                                                      : *tile.constant)
                     : own == DType::Bool ? loop::ne(load(DType::I32), 0)
                                          : load(own));
  }
  const Val result = formula(values);
  const DType dtype = result.dtype();
  builder.store(0, builder.index(0), dtype == DType::Bool ? loop::convert(result, DType::I32) : result);
  const loop::Function function = builder.finish();
  const Tile tile = Translation(*this, function, operands).run();
  if (dtype != DType::Bool) return {tile, dtype};
  return {tile.constant ? constant_tile(tile.constant->cast(dtype)) : *tile.narrow, dtype};
}

Typed Arithmetic::apply(graph::Op op, DType result, const std::vector<Typed>& operands) {
  const auto formula = [&](std::span<const Val> x) {
    if (op == graph::Op::Fma) return emulate_fma(x[0], x[1], x[2]);
    return loop::apply(op, result, operands.back().dtype, x);
  };
  return {compute(operands, formula).tile, result};
}

Tile Arithmetic::widen(const Tile& tile, DType to) {
  if (tile.dtype == to) return tile;
  if (tile.constant) return constant_tile(tile.constant->cast(to));
  const char* const op = is_float(to)                ? "arith.extf"
                         : tile.dtype == DType::Bool ? "arith.extui"
                                                     : "arith.extsi";
  Tile wide = tiles_.convert(op, tile, to);
  wide.narrow = std::make_shared<const Tile>(tile);
  return wide;
}

Tile Arithmetic::round_to(const Tile& tile, DType dtype) {
  const Tile narrow = to_memory({tile, dtype});
  if (!follows_product_ || narrow.constant) return widen(narrow, DType::F32);
  // After a matmul, the vendor would drop a rounding that is widened again.
  const auto as = [&](const Tile& bits, DType other) { return tiles_.convert("arith.bitcast", bits, other); };
  Tile wide = widen(
      dtype == DType::F16 ? tiles_.disguise(narrow) : as(tiles_.disguise(as(narrow, DType::I16)), dtype),
      DType::F32);
  wide.narrow = std::make_shared<const Tile>(narrow);
  return wide;
}

Typed Arithmetic::from_memory(const Tile& stored, DType dtype) {
  if (dtype == DType::Bool) return {tiles_.apply("arith.cmpi ne,", stored, integer_like(stored, 0)), dtype};
  Tile value = widen(stored, held_dtype(dtype));
  if (is_unsigned_int(dtype) && size_of(dtype) < 4) {
    value = tiles_.apply("arith.andi", value, integer_like(value, (1 << loop::width_of(dtype)) - 1));
    value.narrow = std::make_shared<const Tile>(stored);
  }
  return {value, dtype};
}

Tile Arithmetic::to_memory(const Typed& value) {
  const Tile& tile = value.tile;
  const DType stored = stored_dtype(value.dtype);
  if (tile.dtype == stored) return tile;
  if (tile.constant) return constant_tile(tile.constant->cast(stored));
  if (tile.narrow && tile.narrow->dtype == stored) return *tile.narrow;
  const char* const op = is_float(stored)            ? "arith.truncf"
                         : tile.dtype == DType::Bool ? "arith.extui"
                                                     : "arith.trunci";
  return tiles_.convert(op, tile, stored);
}

}  // namespace frit::ascend
