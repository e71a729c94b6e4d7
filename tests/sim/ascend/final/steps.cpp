#include "steps.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "demand.h"

namespace frit::sim::npu::final_ir {
namespace {

/// An op's operands on one core.
struct Operands {
  const Op& op;
  Core& core;

  const Value& operator[](int i) const { return core.values[op.operands.at(i)]; }

  /// `extents`, with the operands from `next` on in place of those that are dynamic.
  Extents resolve(Extents extents, int& next) const {
    for (std::int64_t& extent : extents) {
      if (extent == kDynamic) extent = (*this)[next++].bits;
    }
    return extents;
  }
};

template <typename F>
Step effect(const Op& op, const F& f) {
  return [&op, f](Core& core) { return f(Operands{op, core}), true; };
}

template <typename F>
Step scalar(const Op& op, const F& f) {
  return effect(op, [f, type = op.type()](Operands in) {
    in.core.values[in.op.results[0]] = {type, type.wrap(f(in, type))};
  });
}

Value holding(View view) {
  if (view.sizes.empty()) view.sizes = view.strides = {1};
  return {view.type, 0, std::make_shared<View>(std::move(view))};
}

template <typename F>
Step memref(const Op& op, const F& f) {
  return effect(op, [f](Operands in) { in.core.values[in.op.results[0]] = holding(f(in)); });
}

Bits constant(std::string_view literal, Type type) {
  if (type.width == 1) return literal == "true";
  Bits bits = 0;
  double x = 0;
  if (literal.starts_with("0x")) {
    std::from_chars(literal.begin() + 2, literal.end(), bits, 16);
  } else if (type.is_float()) {
    std::from_chars(literal.begin(), literal.end(), x);
    bits = encode(x, type);
  } else {
    std::from_chars(literal.begin(), literal.end(), bits);
  }
  return bits;
}

/// Empty unless `name`, which lacks its dialect, is a scalar op with a stand-in.
Step arithmetic_step(const Op& op, std::string_view name) {
  static const std::set<std::string_view> same_bits = {"index_cast", "trunci", "bitcast"};
  static const std::set<std::string_view> conversions = {"extf", "truncf", "sitofp", "fptosi"};
  if (name == "constant") {
    return scalar(op, [bits = constant(op.attribute("value"), op.type())](Operands, Type) { return bits; });
  }
  if (name == "select") {
    return effect(op, [](Operands in) { in.core.values[in.op.results[0]] = in[in[0].bits ? 1 : 2]; });
  }
  if (same_bits.contains(name) || name == "extsi") {
    return scalar(op,
                  [](Operands in, Type) { return Type{Kind::Signed, in[0].type.width}.wrap(in[0].bits); });
  }
  if (name == "extui" || name == "index_castui") {
    return scalar(op, [](Operands in, Type) { return in[0].type.as_unsigned().wrap(in[0].bits); });
  }
  if (conversions.contains(name)) {
    const Rounding rounding = name == "fptosi" ? Rounding::TowardZero : Rounding::NearestEven;
    return scalar(op,
                  [rounding](Operands in, Type to) { return convert(in[0].bits, in[0].type, to, rounding); });
  }
  if (name == "uitofp") {
    return scalar(op, [](Operands in, Type to) {
      demand(in[0].type.width < 64, "there is no stand-in for this conversion of 64 bits");
      return convert(in[0].type.as_unsigned().wrap(in[0].bits), {}, to, Rounding::NearestEven);
    });
  }
  if (name == "cmpi" || name == "cmpf") {
    // In the order of MLIR's numbers for them. Those left out have no stand-in.
    static constexpr std::array kOnIntegers = {"eq", "ne", "slt", "sle", "sgt", "sge", "", "", "", ""};
    static constexpr std::array kOnFloats = {"", "oeq", "ogt", "oge", "olt", "ole", "one",
                                             "", "",    "",    "",    "",    "",    "une"};
    const Bits predicate = constant(op.attribute("predicate"), {});
    name = name == "cmpi" ? kOnIntegers.at(predicate) : kOnFloats.at(predicate);
  }
  const Operation f = operation_named(name);
  if (!f) return nullptr;
  return scalar(
      op, [f](Operands in, Type) { return f(in[0].bits, in[in.op.operands.size() - 1].bits, in[0].type); });
}

/// `view` as a buffer of `sizes` with no gaps.
View dense(View view, const Extents& sizes) {
  view.sizes = view.strides = sizes;
  std::int64_t stride = 1;
  for (int axis = view.rank() - 1; axis >= 0; stride *= sizes[axis--]) view.strides[axis] = stride;
  return view;
}

/// A buffer at the address that the compiler planned for it. It owns the whole of its last block.
View planned_buffer(Operands in) {
  struct Memory {
    bool on_cube;
    std::int64_t bytes, alignment;
  };
  static const std::map<std::string_view, Memory> memories = {
      {"ub", {false, 192 << 10, 32}}, {"cbuf", {true, 512 << 10, 32}}, {"cc", {true, 128 << 10, 512}}};
  const auto found = memories.find(in.op.space());
  demand(found != memories.end() && found->second.on_cube == in.core.is_cube, "the core has no such memory");
  const auto& [name, memory] = *found;
  std::vector<Bits>& words = in.core.memories[name];
  words.resize(memory.bytes / sizeof(Bits), kPoison);

  int next = 1;
  const Extents sizes = in.resolve(in.op.shape(), next);
  std::int64_t bits = in.op.type().width;
  for (const std::int64_t size : sizes) bits *= size;
  const std::int64_t address = in[0].bits, bytes = round_up(bits, kBlockBits) / 8;
  demand(address >= 0 && address % memory.alignment == 0 && address + bytes <= memory.bytes,
         "{} cannot hold a buffer of {} bytes at {}", name, bytes, address);
  return dense({std::as_writable_bytes(std::span(words)).subspan(address, bytes), address, in.op.type()},
               sizes);
}

/// The element that a scalar load or store names, with the memref at operand `first` and its indices after
/// it.
View element(Operands in, int first) {
  const View& view = *in[first].view;
  View result{view.buffer, view.address, view.type, view.offset};
  for (std::size_t i = first + 1; i < in.op.operands.size(); ++i)
    result.offset += in[i].bits * view.strides[i - first - 1];
  // The routines pack bools, but a scalar access is compiled as on any processor, to a whole byte.
  if (view.type.width == 1) result.type.width = 8;
  result.demand_in_bounds();
  return result;
}

Step memory_step(const Op& op) {
  if (op.name == "hivm.hir.pointer_cast") return memref(op, planned_buffer);
  if (op.name == "memref.cast")
    return effect(op, [](Operands in) { in.core.values[in.op.results[0]] = in[0]; });
  if (op.name == "hivm.hir.bitcast") {
    return memref(op, [type = op.type()](Operands in) {
      View view = *in[0].view;
      view.type = type;
      return view;
    });
  }
  if (op.name == "memref.view") {
    return memref(op, [type = op.type(), shape = op.shape()](Operands in) {
      const View& view = *in[0].view;
      const std::int64_t shift = in[1].bits;
      demand(shift >= 0 && shift <= std::ssize(view.buffer), "byte {} is out of bounds", shift);
      int next = 2;
      return dense({view.buffer.subspan(shift), view.address + shift, type}, in.resolve(shape, next));
    });
  }
  if (op.name == "memref.reinterpret_cast") {
    return memref(op, [offset = op.array("static_offsets"), sizes = op.array("static_sizes"),
                       strides = op.array("static_strides")](Operands in) {
      const View& view = *in[0].view;
      int next = 1;
      return View{view.buffer,
                  view.address,
                  view.type,
                  in.resolve(offset, next).at(0),
                  in.resolve(sizes, next),
                  in.resolve(strides, next)};
    });
  }
  if (op.name == "memref.extract_strided_metadata") {
    return effect(op, [](Operands in) {
      const auto result = [&](int i) -> Value& { return in.core.values[in.op.results[i]]; };
      const View& view = *in[0].view;
      const int rank = in.op.results.size() / 2 - 1;
      result(0) = holding({view.buffer, view.address, view.type});
      result(1).bits = view.offset;
      for (int axis = 0; axis < rank; ++axis) {
        result(2 + axis).bits = view.sizes[axis];
        result(2 + rank + axis).bits = view.strides[axis];
      }
    });
  }
  if (op.name == "memref.dim")
    return scalar(op, [](Operands in, Type) { return in[0].view->sizes.at(in[1].bits); });
  if (op.name == "memref.load") {
    return scalar(op, [](Operands in, Type) {
      const View view = element(in, 0);
      return view.get(view.offset);
    });
  }
  if (op.name == "memref.store") {
    return effect(op, [](Operands in) {
      const View view = element(in, 1);
      view.set(view.offset, in[0].bits);
    });
  }
  return nullptr;
}

/// Goes to `label`, passing it the operands from `first` on.
void jump(Operands in, const Function& function, int label, int first) {
  const std::vector<int>& parameters = function.ops[label].results;
  std::vector<Value> passed(parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) passed[i] = in[first + i];
  for (std::size_t i = 0; i < parameters.size(); ++i) in.core.values[parameters[i]] = std::move(passed[i]);
  in.core.next = label + 1;
}

Step control_step(const Op& op, const Function& function) {
  if (op.name == "func.return") return effect(op, [](Operands in) { in.core.next = kReturned; });
  if (op.name == "cf.br") return effect(op, [&](Operands in) { jump(in, function, op.successors[0], 0); });
  if (op.name == "cf.cond_br") {
    return effect(op, [&](Operands in) {
      const int skipped = in[0].bits ? 0 : function.ops[op.successors[0]].results.size();
      jump(in, function, op.successors[!in[0].bits], 1 + skipped);
    });
  }
  if (op.name == "func.call") {
    const std::string_view name = op.attribute("callee").substr(1);
    return effect(op, [name, &stand_in = stand_in_for(name)](Operands in) {
      Call call{name, {}};
      for (const int operand : in.op.operands) call.arguments.push_back(in.core.values[operand]);
      stand_in(call);
    });
  }
  return nullptr;
}

/// A cube core signals to both of its vector cores, and waits for both.
Step flag_step(const Op& op) {
  const bool sets = op.name == "hivm.hir.sync_block_set";
  const std::string_view mode = op.attribute("sync_instr_mode"), id = op.attribute("static_flag_id");
  if (!mode.empty() && mode.find("INTRA_BLOCK") == mode.npos) return nullptr;
  return [&op, sets, id](Core& core) {
    auto& flags = sets == core.is_cube ? core.flags->to_vector : core.flags->to_cube;
    const std::span all = flags[id.empty() ? Operands{op, core}[0].bits : constant(id, {})];
    const std::span<int> counts = core.is_cube ? all : all.subspan(core.sub_block, 1);
    if (!sets && std::ranges::count(counts, 0) > 0) return false;
    for (int& count : counts) count += sets ? 1 : -1;
    return true;
  };
}

}  // namespace

Step step_for(const Op& op, const Function& function) {
  // The queues of one core run here in program order, so what orders them has nothing to do.
  static const std::set<std::string_view> ignored = {kLabel,
                                                     "hivm.hir.set_flag",
                                                     "hivm.hir.wait_flag",
                                                     "hivm.hir.pipe_barrier",
                                                     "hivm.hir.set_mask_norm",
                                                     "hivm.hir.set_ffts_base_addr",
                                                     "annotation.mark"};
  const std::string_view name = op.name;
  if (ignored.contains(name)) return [](Core&) { return true; };
  if (name == "hivm.hir.get_block_idx") return scalar(op, [](Operands in, Type) { return in.core.block; });
  if (name == "hivm.hir.get_sub_block_idx")
    return scalar(op, [](Operands in, Type) { return in.core.sub_block; });
  Step step;
  if (name.starts_with("arith.") || name.starts_with("math.")) {
    step = arithmetic_step(op, name.substr(name.find('.') + 1));
  } else if (name.starts_with("func.") || name.starts_with("cf.")) {
    step = control_step(op, function);
  } else if (name == "hivm.hir.sync_block_set" || name == "hivm.hir.sync_block_wait") {
    step = flag_step(op);
  } else {
    step = memory_step(op);
  }
  demand(step != nullptr, "there is no stand-in for the op in: {}", op.line);
  return step;
}

}  // namespace frit::sim::npu::final_ir
