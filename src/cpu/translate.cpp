#include "cpu/translate.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "cpu/emitter.h"
#include "cpu/offsets.h"
#include "loop/lowered.h"
#include "support/check.h"

namespace frit::cpu {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::BasicBlock;
using llvm::Value;
using loop::Inst;
using loop::InstId;
using loop::Opcode;

/// Whichever of three things suits the dtype. Bool counts as unsigned.
template <typename T>
T by_kind(DType dtype, T for_float, T for_signed, T for_unsigned) {
  if (is_float(dtype)) return for_float;
  return is_signed_int(dtype) ? for_signed : for_unsigned;
}

class Translator {
 public:
  Translator(const loop::Function& source, Emitter& ir, std::span<Value* const> operands)
      : source_(source),
        function_(*ir.GetInsertBlock()->getParent()),
        ir_(ir),
        operands_(operands),
        values_(source.insts.size()),
        forms_(linear_forms(source)),
        depths_(source.insts.size()) {}

  Value* run() {
    load_buffer_addresses();
    block(0);
    return result_;
  }

 private:
  /// The variables that a block may change, with their values at some point.
  struct Snapshot {
    std::vector<InstId> variables;
    std::vector<Value*> values{};
    BasicBlock* at = nullptr;
  };

  using Terms = std::vector<LinearForm::Term>;

  /// A loop that is being translated, and the pointers that have been computed just before it.
  struct OpenLoop {
    llvm::Instruction* entry = nullptr;
    std::map<std::tuple<Value*, llvm::Type*, Terms>, Value*> pointers{};
  };

  void load_buffer_addresses() {
    for (const Inst& inst : source_.insts) {
      const bool accesses =
          inst.opcode == Opcode::Load || inst.opcode == Opcode::Store || inst.opcode == Opcode::Prefetch;
      if (!accesses || buffers_.contains(inst.imm)) continue;
      Value*& address = buffers_[inst.imm] = function_.getArg(kScratchMemory);
      if (inst.imm == loop::kScratch) continue;
      llvm::Type* const pointer = ir_.getPtrTy();
      address =
          ir_.CreateLoad(pointer, ir_.CreateConstGEP1_64(pointer, function_.getArg(kBuffers), inst.imm));
    }
  }

  void block(std::int64_t number) {
    for (const InstId id : source_.blocks[number]) {
      const Inst& inst = source_.insts[id];
      if (inst.opcode == Opcode::Loop) {
        counted_loop(id);
      } else if (inst.opcode == Opcode::If) {
        guarded(arg(inst, 0), inst, [&] { block(inst.imm); });
      } else {
        values_[id] = instruction(inst);
        depths_[id] = loops_.size();
      }
    }
  }

  [[nodiscard]] Value* arg(const Inst& inst, std::size_t i) const {
    return inst.args[i] == loop::kNone ? nullptr : values_[inst.args[i]];
  }

  /// The variables, already defined, that the block or one inside it assigns.
  [[nodiscard]] std::vector<InstId> assigned_in(std::int64_t number) const {
    std::vector<InstId> variables;
    for (std::vector<std::int64_t> pending{number}; !pending.empty();) {
      const std::vector<InstId>& ids = source_.blocks[pending.back()];
      pending.pop_back();
      for (const InstId id : ids) {
        const Inst& inst = source_.insts[id];
        if (inst.opcode == Opcode::Loop || inst.opcode == Opcode::If) pending.push_back(inst.imm);
        if (inst.opcode == Opcode::Assign && arg(inst, 0) != nullptr) variables.push_back(inst.args[0]);
      }
    }
    std::sort(variables.begin(), variables.end());
    variables.erase(std::unique(variables.begin(), variables.end()), variables.end());
    return variables;
  }

  [[nodiscard]] Snapshot snapshot(std::vector<InstId> variables) const {
    Snapshot result{.variables = std::move(variables), .at = ir_.GetInsertBlock()};
    for (const InstId variable : result.variables) result.values.push_back(values_[variable]);
    return result;
  }

  /// Gives each variable a phi in the present block, which control can enter from where `from` was taken.
  void open_phis(const Snapshot& from) {
    for (std::size_t i = 0; i < from.variables.size(); ++i) {
      llvm::PHINode* const phi = ir_.CreatePHI(from.values[i]->getType(), 2);
      phi->addIncoming(from.values[i], from.at);
      values_[from.variables[i]] = phi;
    }
  }

  static void close_phis(const Snapshot& phis, const Snapshot& from) {
    for (std::size_t i = 0; i < phis.values.size(); ++i) {
      llvm::cast<llvm::PHINode>(phis.values[i])->addIncoming(from.values[i], from.at);
    }
  }

  /// Continues in `after`, which is entered both from `skipped` and from the present block.
  void rejoin(const Snapshot& skipped, BasicBlock* after) {
    const Snapshot taken = snapshot(skipped.variables);
    ir_.CreateBr(after);
    if (after != &function_.back()) after->moveAfter(&function_.back());
    ir_.SetInsertPoint(after);
    open_phis(skipped);
    close_phis(snapshot(skipped.variables), taken);
  }

  template <typename Body>
  void guarded(Value* condition, const Inst& inst, Body body) {
    const Snapshot skipped = snapshot(assigned_in(inst.imm));
    BasicBlock* const inside = ir_.new_block();
    BasicBlock* const after = ir_.new_block();
    if ((inst.flags & loop::kUnlikely) != 0) {
      ir_.branch_rarely(condition, inside, after);
    } else {
      ir_.CreateCondBr(condition, inside, after);
    }
    ir_.SetInsertPoint(inside);
    body();
    rejoin(skipped, after);
  }

  void counted_loop(InstId id) {
    const Inst& inst = source_.insts[id];
    Value* const begin = arg(inst, 0);
    Value* const end = arg(inst, 1);
    if (begin == function_.getArg(kBegin) && end == function_.getArg(kEnd)) return nonempty_loop(id);
    Value* const runs = ir_.CreateICmpSLT(begin, end);
    if (runs == ir_.getTrue()) return nonempty_loop(id);
    guarded(runs, inst, [&] { nonempty_loop(id); });
  }

  void nonempty_loop(InstId id) {
    const Inst& inst = source_.insts[id];
    const Snapshot before = snapshot(assigned_in(inst.imm));
    BasicBlock* const body = ir_.new_block();
    loops_.push_back({ir_.CreateBr(body)});
    depths_[id] = loops_.size();
    ir_.SetInsertPoint(body);
    llvm::PHINode* const counter = ir_.CreatePHI(ir_.getInt64Ty(), 2);
    values_[id] = counter;
    open_phis(before);
    const Snapshot phis = snapshot(before.variables);

    block(inst.imm);
    if ((inst.flags & loop::kLong) != 0) return_if_stopped();

    loops_.pop_back();
    Value* const next = ir_.CreateNSWAdd(counter, arg(inst, 2));
    counter->addIncoming(arg(inst, 0), before.at);
    counter->addIncoming(next, ir_.GetInsertBlock());
    close_phis(phis, snapshot(before.variables));
    BasicBlock* const after = ir_.new_block();
    if ((inst.flags & loop::kHot) != 0) {
      // Otherwise LLVM keeps the constants of a long epilogue in registers, and spills the accumulators.
      ir_.branch_rarely(ir_.CreateICmpSGE(next, arg(inst, 1)), after, body);
    } else {
      ir_.CreateCondBr(ir_.CreateICmpSLT(next, arg(inst, 1)), body, after);
    }
    ir_.SetInsertPoint(after);
  }

  void return_if_stopped() {
    Value* const slot = ir_.CreateConstGEP1_64(ir_.getPtrTy(), function_.getArg(kBuffers), loop::kStatus);
    Value* const status =
        ir_.CreateLoad(ir_.getInt64Ty(), ir_.CreateLoad(ir_.getPtrTy(), slot), /*isVolatile=*/true);
    BasicBlock* const stopped = ir_.new_block();
    BasicBlock* const going_on = ir_.new_block();
    ir_.branch_rarely(ir_.CreateIsNotNull(status), stopped, going_on);
    ir_.SetInsertPoint(stopped);
    ir_.finish();
    ir_.SetInsertPoint(going_on);
  }

  Value* advance(Value* pointer, llvm::Type* element, const Terms& terms) {
    Value* sum = nullptr;
    for (const auto& [id, factor] : terms) {
      Value* const term = factor == 1 ? values_[id] : ir_.CreateMul(values_[id], ir_.getInt64(factor));
      sum = sum == nullptr ? term : ir_.CreateAdd(sum, term);
    }
    return ir_.CreateGEP(element, pointer, sum);
  }

  /// Adds each part of a scalar offset to the buffer's address in the outermost loop that knows it.
  Access locate(const Inst& inst) {
    Access access{ir_.type_of(inst.type), buffers_[inst.imm], arg(inst, 0), arg(inst, 1), inst.flags};
    if (source_.insts[inst.args[0]].type != loop::Type{DType::I64, 1}) return access;
    const LinearForm& form = forms_[inst.args[0]];
    llvm::Type* const element = access.type->getScalarType();
    std::map<std::size_t, Terms> by_depth;
    for (const LinearForm::Term& term : form.terms) by_depth[depths_[term.first]].push_back(term);
    for (const auto& [depth, terms] : by_depth) {
      if (depth == loops_.size()) {
        access.base = advance(access.base, element, terms);
        continue;
      }
      Value*& pointer = loops_[depth].pointers[{access.base, element, terms}];
      if (pointer == nullptr) {
        const Emitter::InsertPointGuard guard(ir_);
        ir_.SetInsertPoint(loops_[depth].entry);
        pointer = advance(access.base, element, terms);
      }
      access.base = pointer;
    }
    access.offset = ir_.getInt64(form.constant);
    return access;
  }

  Value* lane_index(loop::Type type) {
    std::vector<llvm::Constant*> lanes;
    lanes.reserve(type.lanes);
    for (int i = 0; i < type.lanes; ++i) lanes.push_back(ir_.getInt32(i));
    return convert(llvm::ConstantVector::get(lanes), DType::I32, type);
  }

  Value* convert(Value* value, DType from, loop::Type to) {
    llvm::Type* const type = ir_.type_of(to);
    if (is_float(from)) {
      if (is_float(to.dtype)) return ir_.CreateFPCast(value, type);
      // Out of range these give poison, which must not spread.
      return ir_.CreateFreeze(is_signed_int(to.dtype) ? ir_.CreateFPToSI(value, type)
                                                      : ir_.CreateFPToUI(value, type));
    }
    if (!is_float(to.dtype)) return ir_.CreateIntCast(value, type, is_signed_int(from));
    if (from == DType::Bool) {
      return ir_.CreateSelect(value, llvm::ConstantFP::get(type, 1.0), llvm::ConstantFP::get(type, 0.0));
    }
    return is_signed_int(from) ? ir_.CreateSIToFP(value, type) : ir_.CreateUIToFP(value, type);
  }

  Value* extremum(Opcode opcode, DType dtype, Value* a, Value* b) {
    const bool least = opcode == Opcode::Min;
    if (is_float(dtype)) return ir_.select(least ? ir_.CreateFCmpOLT(a, b) : ir_.CreateFCmpOGT(a, b), a, b);
    if (is_signed_int(dtype))
      return ir_.CreateBinaryIntrinsic(least ? intrinsic::smin : intrinsic::smax, a, b);
    return ir_.CreateBinaryIntrinsic(least ? intrinsic::umin : intrinsic::umax, a, b);
  }

  Value* absolute(DType dtype, Value* a) {
    if (is_float(dtype)) return ir_.CreateUnaryIntrinsic(intrinsic::fabs, a);
    return is_signed_int(dtype) ? ir_.CreateBinaryIntrinsic(intrinsic::abs, a, ir_.getFalse()) : a;
  }

  Value* prefetch(const Inst& inst) {
    Value* const address = ir_.address(locate(inst));
    Value* const for_reading = ir_.getInt32(0);
    Value* const locality = ir_.getInt32((inst.flags & loop::kFar) != 0 ? 2 : 3);
    Value* const as_data = ir_.getInt32(1);
    return ir_.CreateIntrinsic(intrinsic::prefetch, {ir_.getPtrTy()},
                               {address, for_reading, locality, as_data});
  }

  Value* instruction(const Inst& inst) {
    using Binary = llvm::Instruction;
    using Compare = llvm::CmpInst;
    Value* const a = arg(inst, 0);
    Value* const b = arg(inst, 1);
    Value* const c = arg(inst, 2);
    llvm::Type* const type = ir_.type_of(inst.type);
    const DType dtype = a == nullptr ? inst.type.dtype : source_.insts[inst.args[0]].type.dtype;
    const auto binary = [&](auto... forms) { return ir_.CreateBinOp(by_kind(dtype, forms...), a, b); };
    const auto compare = [&](auto... forms) { return ir_.CreateCmp(by_kind(dtype, forms...), a, b); };
    const auto halves = [&] { return ir_.type_of({DType::F16, inst.type.lanes}); };

    switch (inst.opcode) {
      case Opcode::Const: return ir_.constant(inst.type, inst.imm);
      case Opcode::LaneIndex: return lane_index(inst.type);
      case Opcode::TaskBegin: return function_.getArg(kBegin);
      case Opcode::TaskEnd: return function_.getArg(kEnd);
      case Opcode::Result: return result_ = a;
      case Opcode::Parameter:
        if (!operands_.empty()) return operands_[inst.imm];
        return ir_.CreateLoad(type, ir_.CreateConstGEP1_64(type, function_.getArg(kBuffers), inst.imm));
      case Opcode::Splat: return ir_.CreateVectorSplat(inst.type.lanes, a);
      case Opcode::Shuffle:
        return ir_.pin(ir_.shuffle(a, b, std::vector<int>(inst.list.begin(), inst.list.end())));
      case Opcode::Bitcast: return ir_.CreateBitCast(a, type);
      case Opcode::Convert: return convert(a, dtype, inst.type);
      case Opcode::HalfToFloat: return ir_.CreateFPExt(ir_.CreateBitCast(a, halves()), type);
      case Opcode::FloatToHalf: return ir_.CreateBitCast(ir_.CreateFPTrunc(a, halves()), type);
      case Opcode::Neg: return is_float(dtype) ? ir_.CreateFNeg(a) : ir_.CreateNeg(a);
      case Opcode::Abs: return absolute(dtype, a);
      case Opcode::Sqrt: return ir_.CreateUnaryIntrinsic(intrinsic::sqrt, a);
      case Opcode::Floor: return ir_.CreateUnaryIntrinsic(intrinsic::floor, a);
      case Opcode::Ceil: return ir_.CreateUnaryIntrinsic(intrinsic::ceil, a);
      case Opcode::Trunc: return ir_.CreateUnaryIntrinsic(intrinsic::trunc, a);
      case Opcode::RoundEven: return ir_.CreateUnaryIntrinsic(intrinsic::roundeven, a);
      case Opcode::Add: return binary(Binary::FAdd, Binary::Add, Binary::Add);
      case Opcode::Sub: return binary(Binary::FSub, Binary::Sub, Binary::Sub);
      case Opcode::Mul: return binary(Binary::FMul, Binary::Mul, Binary::Mul);
      case Opcode::Div:
        if (is_float(dtype)) return ir_.divide(a, b);
        return is_signed_int(dtype) ? ir_.CreateSDiv(a, b) : ir_.CreateUDiv(a, b);
      case Opcode::Rem: return is_signed_int(dtype) ? ir_.CreateSRem(a, b) : ir_.CreateURem(a, b);
      case Opcode::Fma: return ir_.CreateIntrinsic(intrinsic::fma, {type}, {a, b, c});
      case Opcode::Dot: return ir_.dot(a, b, c);
      case Opcode::Min:
      case Opcode::Max: return extremum(inst.opcode, dtype, a, b);
      case Opcode::Scale: return ir_.scale(a, b);
      case Opcode::And: return ir_.CreateAnd(a, b);
      case Opcode::Or: return ir_.CreateOr(a, b);
      case Opcode::Xor: return ir_.CreateXor(a, b);
      case Opcode::Not: return ir_.CreateNot(a);
      case Opcode::Shl: return ir_.CreateShl(a, b);
      case Opcode::Shr: return is_signed_int(dtype) ? ir_.CreateAShr(a, b) : ir_.CreateLShr(a, b);
      case Opcode::Eq: return compare(Compare::FCMP_OEQ, Compare::ICMP_EQ, Compare::ICMP_EQ);
      case Opcode::Ne: return compare(Compare::FCMP_UNE, Compare::ICMP_NE, Compare::ICMP_NE);
      case Opcode::Lt: return compare(Compare::FCMP_OLT, Compare::ICMP_SLT, Compare::ICMP_ULT);
      case Opcode::Le: return compare(Compare::FCMP_OLE, Compare::ICMP_SLE, Compare::ICMP_ULE);
      case Opcode::Select: return ir_.select(a, b, c);
      case Opcode::Any: return ir_.any(a);
      case Opcode::Lookup: return ir_.lookup(inst.type.dtype, inst.list, a);
      case Opcode::Call: return b == nullptr ? ir_.call(inst.name, {a}) : ir_.call(inst.name, {a, b});
      case Opcode::Load: return ir_.load(locate(inst));
      case Opcode::Store: ir_.store(locate(inst), c); return nullptr;
      case Opcode::Prefetch: return prefetch(inst);
      case Opcode::Variable:
      case Opcode::Read: return a;
      case Opcode::Assign: return values_[inst.args[0]] = b;
      case Opcode::Thread:
      case Opcode::Exchange:
      case Opcode::Receive:
      case Opcode::Match:
      case Opcode::Barrier:
      case Opcode::MatrixDot:
      case Opcode::LoadMatrices:
      case Opcode::RoundPairs:
      case Opcode::StartCopy:
      case Opcode::GroupCopies:
      case Opcode::AwaitCopies:
      case Opcode::CountBits:
      case Opcode::Atomic:
      case Opcode::Loop:
      case Opcode::If: break;
    }
    internal_error("an instruction has no value on a CPU");
  }

  const loop::Function& source_;
  llvm::Function& function_;
  Emitter& ir_;
  std::span<Value* const> operands_;
  Value* result_ = nullptr;
  /// For each instruction its value, and for a variable its value at the point being translated.
  std::vector<Value*> values_;
  std::map<std::int64_t, Value*> buffers_;
  std::vector<LinearForm> forms_;
  std::vector<std::size_t> depths_;  ///< How many loops enclose each instruction.
  std::vector<OpenLoop> loops_;
};

}  // namespace

llvm::Function& add_entry_point(const std::string& name, const Target& target, llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Type* const pointer = llvm::PointerType::getUnqual(context);
  llvm::Type* const index = llvm::Type::getInt64Ty(context);
  auto* const signature =
      llvm::FunctionType::get(llvm::Type::getVoidTy(context), {pointer, pointer, index, index}, false);
  auto* const result = llvm::Function::Create(signature, llvm::GlobalValue::ExternalLinkage, name, module);
  result->setDoesNotThrow();
  result->addFnAttr("tune-cpu", target.cpu);
  const std::string vector_bits = std::to_string(8 * target.vector_bytes);
  result->addFnAttr("prefer-vector-width", vector_bits);
  result->addFnAttr("min-legal-vector-width", vector_bits);
  return *result;
}

Value* translate_in_place(const loop::Function& function, Emitter& ir, std::span<Value* const> operands) {
  return Translator(function, ir, operands).run();
}

void translate(const loop::Function& function, const std::string& name, const Target& target,
               llvm::Module& module) {
  Emitter ir(add_entry_point(name, target, module), target);
  Translator(function, ir, {}).run();
  ir.finish();
}

}  // namespace frit::cpu
