#include "cuda/translate.h"

#include <algorithm>
#include <utility>

#include "cuda/access.h"
#include "cuda/ranges.h"
#include "cuda/spelling.h"
#include "loop/bits.h"
#include "support/check.h"
#include "support/format.h"

namespace frit::cuda {
namespace {

using loop::Inst;
using loop::InstId;
using loop::kNone;
using loop::Opcode;

constexpr std::size_t kColumns = 110;

class Translator {
 public:
  Translator(const loop::Function& function, std::int64_t tasks, const std::vector<bool>& is_aligned,
             Tables& tables)
      : function_(function),
        is_aligned_(is_aligned),
        tables_(tables),
        ranges_(small_ranges(function, tasks)),
        values_(function.insts.size()) {}

  std::string run() {
    block(0);
    return std::move(text_);
  }

 private:
  [[nodiscard]] DType dtype_of(InstId id) const { return function_.insts[id].type.dtype; }

  /// The type of the variables that hold an instruction's value.
  [[nodiscard]] DType held(InstId id) const { return ranges_[id] ? DType::I32 : dtype_of(id); }

  /// The value of an instruction, as expressions of type `dtype`.
  [[nodiscard]] Lanes value(InstId id, DType dtype) const {
    Lanes lanes = values_[id];
    if (dtype == held(id)) return lanes;
    const bool is_literal = function_.insts[id].opcode == Opcode::Const && ranges_[id];
    for (std::string& lane : lanes)
      lane = is_literal ? literal(dtype, ranges_[id]->low) : text("{}({})", type_name(dtype), lane);
    return lanes;
  }

  [[nodiscard]] Lanes value(InstId id) const { return id == kNone ? Lanes{} : value(id, dtype_of(id)); }

  void line(const std::string& statement) { text_ += margin_ + statement + '\n'; }
  void lines(const std::vector<std::string>& statements) {
    for (const std::string& statement : statements) line(statement);
  }

  /// Names each distinct expression as a constant, or every one as a variable.
  void define(InstId id, const Lanes& expressions) {
    const bool is_constant = function_.insts[id].opcode != Opcode::Variable;
    const bool is_uniform =
        std::equal(expressions.begin() + 1, expressions.end(), expressions.begin()) && is_constant;
    std::string statement = text("{}{}", is_constant ? "const " : "", type_name(held(id)));
    Lanes& names = values_[id];
    for (const std::string& expression : expressions) {
      const auto twin = std::find(expressions.begin(), expressions.end(), expression) - expressions.begin();
      if (is_constant && twin < std::ssize(names)) {
        names.push_back(names[twin]);
        continue;
      }
      const std::size_t lane = names.size();
      names.push_back(is_uniform || expressions.size() == 1 ? text("v{}", id) : text("v{}_{}", id, lane));
      const std::string declarator = text(" {} = {}", names.back(), expression);
      if (lane != 0) statement += ',';
      if (lane != 0 && margin_.size() + statement.size() + declarator.size() >= kColumns)
        line(std::exchange(statement, "   "));
      statement += declarator;
    }
    line(statement + ';');
  }

  /// Takes the next lanes of an instruction's value from an expression that gives the prelude's `Lanes`.
  void split_lanes(InstId id, int count, const std::string& vector) {
    const std::string name = text("v{}_{}", id, values_[id].size());
    line(text("const auto {} = {};", name, vector));
    for (int lane = 0; lane < count; ++lane) values_[id].push_back(text("{}.at[{}]", name, lane));
  }

  void block(std::int64_t number) {
    for (const InstId id : function_.blocks[number]) instruction(id, function_.insts[id]);
  }

  void nested(const std::string& heading, std::int64_t number) {
    line(heading + " {");
    margin_ += "  ";
    block(number);
    margin_.resize(margin_.size() - 2);
    line("}");
  }

  void counted_loop(InstId id, const Inst& inst) {
    const auto bound = [&](int i) { return value(inst.args[i], held(id))[0]; };
    if (function_.insts[inst.args[0]].opcode == Opcode::TaskBegin &&
        function_.insts[inst.args[1]].opcode == Opcode::TaskEnd) {
      values_[id] = {bound(0)};
      return block(inst.imm);
    }
    values_[id] = {text("v{}", id)};
    nested(text("for ({0} v{1} = {2}; v{1} < {3}; v{1} += {4})", type_name(held(id)), id, bound(0), bound(1),
                bound(2)),
           inst.imm);
  }

  void conditional(const Inst& inst) {
    const std::string& condition = values_[inst.args[0]][0];
    const bool is_rare = (inst.flags & loop::kUnlikely) != 0;
    const bool was_rare = std::exchange(is_in_rare_code_, is_in_rare_code_ || is_rare);
    nested(is_rare ? text("if (__builtin_expect({}, 0))", condition) : text("if ({})", condition), inst.imm);
    is_in_rare_code_ = was_rare;
  }

  [[nodiscard]] Access access(const Inst& inst) const {
    const bool is_aligned = inst.imm == loop::kScratch || is_aligned_[inst.imm];
    return {inst, is_aligned ? word_bytes(inst, function_) : size_of(inst.type.dtype),
            value(inst.args[0], DType::I64), value(inst.args[1])};
  }

  void load(InstId id, const Inst& inst) {
    const Access from = access(inst);
    const int count = from.lanes_per_word();
    if (count == 1) return define(id, each_lane(inst, [&](int lane) { return from.load_lane(lane); }));
    for (int first = 0; first < inst.type.lanes; first += count)
      split_lanes(id, count, from.load_word(first));
  }

  template <typename Spell>
  static Lanes each_lane(const Inst& inst, Spell spell) {
    Lanes lanes;
    for (int lane = 0; lane < inst.type.lanes; ++lane) lanes.push_back(spell(lane));
    return lanes;
  }

  /// An op on small integers whose result is small too runs on 32 bits, and cannot overflow.
  void compute(InstId id, const Inst& inst) {
    const int first = inst.opcode == Opcode::Select ? 1 : 0;
    bool fits = ranges_[id] || inst.type.dtype == DType::Bool;
    bool is_natural = true;
    for (int i = first; i < 3 && inst.args[i] != kNone; ++i) {
      fits = fits && ranges_[inst.args[i]];
      is_natural = is_natural && fits && ranges_[inst.args[i]]->low >= 0;
    }
    DType dtype = fits ? DType::I32 : dtype_of(inst.args[first]);
    if (is_natural && (inst.opcode == Opcode::Div || inst.opcode == Opcode::Rem)) dtype = DType::U32;
    if (inst.opcode == Opcode::Convert) dtype = held(inst.args[0]);

    std::vector<Lanes> operands;
    for (int i = 0; i < 3 && inst.args[i] != kNone; ++i)
      operands.push_back(i < first ? value(inst.args[i]) : value(inst.args[i], dtype));
    define(id, each_lane(inst, [&](int lane) {
             Lanes scalars;
             for (const Lanes& operand : operands) scalars.push_back(operand[lane]);
             return operation(inst, dtype, fits, scalars);
           }));
  }

  void call(InstId id, Inst inst) {
    if (is_in_rare_code_) {
      const std::string_view type = type_name(inst.type.dtype);
      const std::string operands = inst.args[1] == kNone ? std::string(type) : text("{0}, {0}", type);
      inst.name = text("out_of_line<{}({}), {}>", type, operands, inst.name);
    }
    compute(id, inst);
  }

  void bitcast(InstId id, const Inst& inst) {
    const loop::Type from = function_.insts[inst.args[0]].type;
    if (from.lanes == inst.type.lanes) return compute(id, inst);
    split_words(id, inst, vector_of(from.dtype, value(inst.args[0])));
  }

  /// Takes all the lanes of an instruction's value from the bits of an expression of the same size.
  void split_words(InstId id, const Inst& inst, const std::string& words) {
    split_lanes(id, inst.type.lanes,
                text("bit_cast<{}>({})", vector_type(inst.type.dtype, inst.type.lanes), words));
  }

  [[nodiscard]] std::string matrix_dot(const Inst& inst) const {
    const auto words = [&](int i) { return join(value(inst.args[i]), ", "); };
    return text("matrix_dot_{}(uint4{{{}}}, uint2{{{}}}, float4{{{}}})",
                name_of(static_cast<DType>(inst.imm)), words(0), words(1), words(2));
  }

  [[nodiscard]] Lanes round_pairs(const Inst& inst) const {
    const Lanes floats = value(inst.args[0]);
    return each_lane(inst, [&](std::size_t lane) {
      return text("pair_of_{}({}, {})", name_of(static_cast<DType>(inst.imm)), floats[2 * lane],
                  floats[2 * lane + 1]);
    });
  }

  void lookup(InstId id, const Inst& inst) {
    const DType dtype = inst.type.dtype;
    const std::string table = tables_.name(inst);
    const Lanes index = value(inst.args[0], DType::U32);
    define(id, each_lane(inst, [&](int lane) {
             return reinterpreted(type_name(dtype), type_name(loop::unsigned_dtype(dtype)),
                                  text("{}[{} & {}]", table, index[lane], inst.list.size() - 1));
           }));
  }

  [[nodiscard]] Lanes shuffle(InstId id, const Inst& inst) const {
    Lanes both = value(inst.args[0], held(id));
    for (std::string& lane : value(inst.args[1], held(id))) both.push_back(std::move(lane));
    return each_lane(inst, [&](int lane) { return both[inst.list[lane]]; });
  }

  [[nodiscard]] static std::string lane_number(DType dtype, int lane) {
    return is_float(dtype) ? text("{}({})", type_name(dtype), lane) : literal(dtype, lane);
  }

  void instruction(InstId id, const Inst& inst) {
    const auto [a, b, c] = inst.args;
    const auto alias = [&](Lanes lanes) { values_[id] = std::move(lanes); };
    switch (inst.opcode) {
      case Opcode::Const: return alias(Lanes(inst.type.lanes, literal(held(id), inst.imm)));
      case Opcode::LaneIndex:
        return alias(each_lane(inst, [&](int lane) { return lane_number(held(id), lane); }));
      case Opcode::Splat: return alias(Lanes(inst.type.lanes, value(a, held(id))[0]));
      case Opcode::Shuffle: return alias(shuffle(id, inst));
      case Opcode::Convert: return held(a) == held(id) ? alias(values_[a]) : compute(id, inst);
      case Opcode::TaskBegin: return define(id, {"task"});
      case Opcode::TaskEnd: return define(id, {"task + 1"});
      case Opcode::Parameter: return define(id, {text("reinterpret_cast<i64>(buffers[{}])", inst.imm)});
      case Opcode::Result: internal_error("only a CPU runs routines");
      case Opcode::Thread: return define(id, {"threadIdx.x"});
      case Opcode::Barrier: return line("__syncthreads();");
      case Opcode::Receive: return define(id, {text("receive({}, {})", value(a)[0], value(b)[0])});
      case Opcode::MatrixDot: return split_words(id, inst, matrix_dot(inst));
      case Opcode::LoadMatrices:
        return split_words(id, inst,
                           text("read_{}{}(2 * {})", inst.imm != 0 ? "transposed" : "matrices",
                                inst.type.lanes, value(a)[0]));
      case Opcode::RoundPairs: return define(id, round_pairs(inst));
      case Opcode::StartCopy: return lines(access(inst).copy(value(c)[0]));
      case Opcode::GroupCopies: return line("group_copies();");
      case Opcode::AwaitCopies: return line(text("await_copies<{}>();", inst.imm));
      case Opcode::Atomic: return line(access(inst).atomic(value(c)[0]));
      case Opcode::Bitcast: return bitcast(id, inst);
      case Opcode::Any: return define(id, {join(values_[a], " | ")});
      case Opcode::Lookup: return lookup(id, inst);
      case Opcode::Call: return call(id, inst);
      case Opcode::Load: return load(id, inst);
      case Opcode::Store: return lines(access(inst).store(value(c)));
      case Opcode::Prefetch: return;  // Other warps run while one waits.
      case Opcode::Variable:
      case Opcode::Read: return define(id, value(a));
      case Opcode::Assign: return assign(values_[a], value(b));
      case Opcode::Loop: return counted_loop(id, inst);
      case Opcode::If: return conditional(inst);
      default: return compute(id, inst);
    }
  }

  void assign(const Lanes& variables, const Lanes& lanes) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane)
      line(text("{} = {};", variables[lane], lanes[lane]));
  }

  const loop::Function& function_;
  const std::vector<bool>& is_aligned_;
  Tables& tables_;
  std::vector<std::optional<Range>> ranges_;
  std::vector<Lanes> values_;  ///< Each is a name, a literal or a cast of one, of the type that is `held`.
  bool is_in_rare_code_ = false;
  std::string margin_ = "  ";
  std::string text_;
};

}  // namespace

std::string Tables::name(const loop::Inst& lookup) {
  const Table table{loop::unsigned_dtype(lookup.type.dtype), lookup.list};
  const auto number = std::find(tables_.begin(), tables_.end(), table) - tables_.begin();
  if (number == std::ssize(tables_)) tables_.push_back(table);
  return text("table{}", number);
}

std::string Tables::definitions() const {
  std::string result;
  for (std::size_t number = 0; number < tables_.size(); ++number) {
    const Table& table = tables_[number];
    result += text("\n__device__ const {} table{}[] = {{{}}};\n", type_name(table.dtype), number,
                   join(table.entries, ", ", [&](std::int64_t bits) { return literal(table.dtype, bits); }));
  }
  return result;
}

std::string translate(const loop::Function& function, std::int64_t tasks, const std::vector<bool>& is_aligned,
                      Tables& tables) {
  return Translator(function, tasks, is_aligned, tables).run();
}

}  // namespace frit::cuda
