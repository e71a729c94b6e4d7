#include "cpu/routine.h"

#include <llvm/IR/MDBuilder.h>

#include <algorithm>
#include <cstddef>
#include <map>

#include "cpu/emitter.h"
#include "cpu/symbols.h"
#include "cpu/translate.h"
#include "loop/ops/elementwise.h"
#include "runtime/abi/routine_context.h"
#include "support/check.h"

namespace frit::cpu {
namespace {

using llvm::BasicBlock;
using llvm::Value;
using loop::RoutineInst;
using loop::RoutineOp;
using runtime::kTripsPerPoll;
using runtime::RoutineContext;

graph::Op op_named(const std::string& name) {
  const auto rows = graph::op_table();
  const auto row = std::ranges::find(rows, name, &graph::OpInfo::name);
  check(row != rows.end(), "a routine names an unknown op");
  return row->op;
}

/// Metadata that tells LLVM which accesses cannot meet. There is a scope for each bit of their numbers.
class AliasScopes {
 public:
  AliasScopes(const loop::Routine& routine, llvm::LLVMContext& context) : context_(context) {
    std::uint64_t used = 0;
    for (const auto& function : routine) {
      for (const RoutineInst& inst : function)
        used |= inst.op == RoutineOp::Load || inst.op == RoutineOp::Store ? inst.number : 0;
    }
    llvm::MDBuilder builder(context);
    llvm::MDNode* const domain = builder.createAnonymousAliasScopeDomain();
    for (; used != 0; used >>= 1U) scopes_.push_back(builder.createAnonymousAliasScope(domain));
  }

  void mark(llvm::Instruction* access, std::uint64_t bits) const {
    std::array<llvm::SmallVector<llvm::Metadata*>, 2> sides;
    for (std::size_t i = 0; i < scopes_.size(); ++i) sides[(bits >> i) & 1U].push_back(scopes_[i]);
    access->setMetadata(llvm::LLVMContext::MD_noalias, llvm::MDNode::get(context_, sides[0]));
    access->setMetadata(llvm::LLVMContext::MD_alias_scope, llvm::MDNode::get(context_, sides[1]));
  }

 private:
  llvm::LLVMContext& context_;
  std::vector<llvm::Metadata*> scopes_;
};

class RoutineTranslator {
 public:
  RoutineTranslator(const std::vector<RoutineInst>& source, llvm::Function& function, const Target& target,
                    const AliasScopes& scopes)
      : source_(source), function_(function), target_(target), scopes_(scopes), ir_(function, target) {}

  void run() {
    std::int64_t num_passed = 1;
    for (const RoutineInst& inst : source_)
      num_passed = std::max(num_passed, inst.op == RoutineOp::Hand ? inst.number + 1 : 0);
    passed_ = on_stack(llvm::ArrayType::get(ir_.getInt64Ty(), num_passed));
    trips_left_ = on_stack(ir_.getInt64Ty(), ir_.getInt64(kTripsPerPoll));
    for (const RoutineInst& inst : source_) values_.push_back(instruction(inst));
    count_trips();
    ir_.CreateRetVoid();
  }

 private:
  [[nodiscard]] Value* context() const { return function_.getArg(kScratchMemory); }

  llvm::Type* type_of(const RoutineInst& inst) {
    return inst.is_pointer ? ir_.getPtrTy() : ir_.type_of({loop::register_dtype(inst.dtype), 1});
  }

  llvm::Type* stored_type_of(const RoutineInst& inst) {
    return inst.is_pointer ? ir_.getPtrTy() : ir_.type_of({loop::memory_dtype(inst.dtype), 1});
  }

  llvm::AllocaInst* on_stack(llvm::Type* type, Value* initial = nullptr) {
    llvm::IRBuilder<> entry(&function_.getEntryBlock(), function_.getEntryBlock().begin());
    llvm::AllocaInst* const memory = entry.CreateAlloca(type);
    if (initial != nullptr) entry.CreateStore(initial, memory);
    return memory;
  }

  /// Inlines the loop IR that `build` makes from scalars of these dtypes, which are those of registers.
  template <typename Build>
  Value* inlined(const std::vector<Value*>& operands, const std::vector<DType>& dtypes, Build build) {
    loop::Builder builder(target_);
    std::vector<loop::Val> inputs;
    inputs.reserve(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      // A constant stays one, since some ops have shorter code for it.
      const auto* const known = llvm::dyn_cast<llvm::ConstantInt>(operands[i]);
      inputs.push_back(
          known != nullptr
              ? builder.constant(dtypes[i], Scalar::from_bits(dtypes[i], known->getZExtValue()))
              : builder.emit(
                    {loop::Opcode::Parameter, {dtypes[i], 1}, kNoArgs, static_cast<std::int64_t>(i)}));
    }
    builder.emit(
        {.opcode = loop::Opcode::Result, .args = {build(builder, inputs).id(), loop::kNone, loop::kNone}});
    return translate_in_place(builder.finish(), ir_, operands);
  }

  Value* from_memory(Value* stored, const RoutineInst& inst) {
    if (stored->getType() == type_of(inst)) return stored;
    return inlined({stored}, {loop::memory_dtype(inst.dtype)},
                   [&](loop::Builder&, const auto& x) { return loop::from_memory(x[0], inst.dtype); });
  }

  Value* to_memory(std::int32_t id) {
    const RoutineInst& inst = source_[id];
    if (values_[id]->getType() == stored_type_of(inst)) return values_[id];
    return inlined({values_[id]}, {loop::register_dtype(inst.dtype)},
                   [&](loop::Builder&, const auto& x) { return loop::to_memory(x[0], inst.dtype); });
  }

  Value* apply(const RoutineInst& inst, const std::vector<Value*>& operands) {
    std::vector<DType> dtypes;
    dtypes.reserve(operands.size());
    for (const std::int32_t id : inst.operands) dtypes.push_back(loop::register_dtype(source_[id].dtype));
    return inlined(operands, dtypes, [&](loop::Builder&, const auto& x) {
      return loop::apply(op_named(inst.name), inst.dtype, source_[inst.operands.back()].dtype, x);
    });
  }

  Value* library(const RoutineInst& inst, const std::vector<Value*>& operands) {
    auto* const call = llvm::cast<llvm::CallInst>(ir_.call(inst.name, operands));
    call->addFnAttr(llvm::Attribute::NoBuiltin);  // Or pow(2, x) would get the bits of exp2(x).
    call->addFnAttr(llvm::Attribute::WillReturn);
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    return call;
  }

  Value* word(Value* words, std::int64_t number) {
    return ir_.CreateConstInBoundsGEP1_64(ir_.getInt64Ty(), words, number);
  }

  llvm::CallInst* call(Value* callee, llvm::Type* result, llvm::ArrayRef<Value*> operands) {
    std::vector<llvm::Type*> types;
    types.reserve(operands.size());
    for (const Value* const operand : operands) types.push_back(operand->getType());
    llvm::CallInst* const call =
        ir_.CreateCall(llvm::FunctionType::get(result, types, false), callee, operands);
    call->setDoesNotThrow();
    return call;
  }

  Value* draw(const RoutineInst& inst, llvm::ArrayRef<Value*> x) {
    llvm::CallInst* const number =
        call(ir_.CreateIntToPtr(x[0], ir_.getPtrTy()), type_of(inst), x.drop_front());
    number->setOnlyAccessesInaccessibleMemory();
    return number;
  }

  /// Calls the member of the context at `offset`.
  llvm::CallInst* ask(std::size_t offset, llvm::Type* result, std::vector<Value*> operands) {
    operands.insert(operands.begin(), context());
    Value* const member = word(context(), static_cast<std::int64_t>(offset / 8));
    return call(ir_.CreateLoad(ir_.getPtrTy(), member), result, operands);
  }

  template <typename Body>
  void rarely(Value* condition, Body body) {
    BasicBlock* const inside = ir_.new_block();
    BasicBlock* const after = ir_.new_block();
    ir_.branch_rarely(condition, inside, after);
    ir_.SetInsertPoint(inside);
    body();
    ir_.CreateBr(after);
    ir_.SetInsertPoint(after);
  }

  void count_trips() {
    llvm::Type* const word = ir_.getInt64Ty();
    Value* const total = ir_.CreateConstGEP1_64(ir_.getInt8Ty(), context(), offsetof(RoutineContext, trips));
    Value* const made = ir_.CreateSub(ir_.getInt64(kTripsPerPoll), ir_.CreateLoad(word, trips_left_));
    ir_.CreateStore(ir_.CreateAdd(ir_.CreateLoad(word, total), made), total);
  }

  void leave() {
    ir_.CreateRetVoid();
    ir_.SetInsertPoint(ir_.new_block());
  }

  void leave_if(Value* flag) {
    rarely(ir_.CreateIsNotNull(flag), [&] { leave(); });
  }

  void fail_if(Value* condition, std::int64_t failure, std::span<const std::int32_t> words) {
    rarely(condition, [&] {
      ir_.CreateStore(ir_.getInt64(failure), context());
      for (int i = 0; i < std::ssize(words); ++i)
        ir_.CreateStore(to_memory(words[i]), word(context(), i + 1));
      leave();
    });
  }

  Value* index(const RoutineInst& inst, Value* given, Value* extent) {
    Value* const result = on_stack(ir_.getInt64Ty());
    ir_.CreateStore(given, result);
    rarely(ir_.CreateICmpUGE(given, extent), [&] {
      Value* const wrapped = ir_.CreateAdd(given, extent);
      fail_if(ir_.CreateICmpUGE(wrapped, extent), inst.number, inst.operands);
      ir_.CreateStore(wrapped, result);
    });
    return ir_.CreateLoad(ir_.getInt64Ty(), result);
  }

  void poll(Value* trips) {
    Value* const left = ir_.CreateSub(ir_.CreateLoad(ir_.getInt64Ty(), trips_left_), trips);
    ir_.CreateStore(left, trips_left_);
    rarely(ir_.CreateICmpSLT(left, ir_.getInt64(0)), [&] {
      llvm::CallInst* const stops = ask(offsetof(RoutineContext, poll), ir_.getInt8Ty(), {});
      stops->setOnlyAccessesInaccessibleMemory();
      leave_if(stops);
      ir_.CreateStore(ir_.getInt64(kTripsPerPoll), trips_left_);
    });
  }

  /// Asks for twice what is needed, so that a growing array is allocated seldom.
  Value* reserve(const RoutineInst& inst, Value* bytes) {
    Value* const capacity = on_stack(ir_.getInt64Ty(), ir_.getInt64(-1));
    Value* const memory = on_stack(ir_.getPtrTy(), llvm::ConstantPointerNull::get(ir_.getPtrTy()));
    rarely(ir_.CreateICmpSGT(bytes, ir_.CreateLoad(ir_.getInt64Ty(), capacity)), [&] {
      Value* const doubled = ir_.CreateShl(bytes, 1);
      Value* const block =
          ask(offsetof(RoutineContext, reserve), ir_.getPtrTy(), {ir_.getInt64(inst.number), doubled});
      rarely(ir_.CreateIsNull(block), [&] { leave(); });
      ir_.CreateStore(doubled, capacity);
      ir_.CreateStore(block, memory);
    });
    return ir_.CreateLoad(ir_.getPtrTy(), memory);
  }

  BasicBlock* labelled(std::int64_t number) {
    BasicBlock*& block = labels_[number];
    return block = block != nullptr ? block : ir_.new_block();
  }

  Value* integer_op(const RoutineInst& inst, Value* a, Value* b) {
    namespace id = llvm::Intrinsic;
    const bool adds = inst.name == "add";
    const bool subtracts = inst.name == "subtract";
    if (inst.op == RoutineOp::Exact)
      return adds ? ir_.CreateNSWAdd(a, b) : subtracts ? ir_.CreateNSWSub(a, b) : ir_.CreateNSWMul(a, b);
    const id::ID checked = adds        ? id::sadd_with_overflow
                           : subtracts ? id::ssub_with_overflow
                                       : id::smul_with_overflow;
    return ir_.CreateExtractValue(ir_.CreateBinaryIntrinsic(checked, a, b), 1);
  }

  Value* access(const RoutineInst& inst, const std::vector<Value*>& x) {
    llvm::Type* const type = stored_type_of(inst);
    Value* const address = ir_.CreateInBoundsGEP(type, x[0], x[1]);
    if (inst.op == RoutineOp::Remember)
      return ask(offsetof(RoutineContext, remember), ir_.getVoidTy(),
                 {address, ir_.getInt64(size_of(inst.dtype))});
    if (inst.op == RoutineOp::Store) {
      scopes_.mark(ir_.CreateStore(to_memory(inst.operands[2]), address), inst.number);
      return nullptr;
    }
    llvm::LoadInst* const load = ir_.CreateLoad(type, address);
    scopes_.mark(load, inst.number);
    return from_memory(load, inst);
  }

  Value* instruction(const RoutineInst& inst) {
    std::vector<Value*> x;
    x.reserve(inst.operands.size());
    for (const std::int32_t id : inst.operands) x.push_back(values_.at(id));
    Value* const words = function_.getArg(kBuffers);

    switch (inst.op) {
      case RoutineOp::Constant: {
        if (inst.is_pointer) return llvm::ConstantPointerNull::get(ir_.getPtrTy());
        const Scalar value =
            Scalar::from_bits(inst.dtype, inst.number).cast(loop::register_dtype(inst.dtype));
        return ir_.constant({value.dtype(), 1}, static_cast<std::int64_t>(value.bits()));
      }
      case RoutineOp::Argument:
        return from_memory(ir_.CreateLoad(stored_type_of(inst), word(words, inst.number)), inst);
      case RoutineOp::Result: return ir_.CreateStore(to_memory(inst.operands[0]), word(words, inst.number));
      case RoutineOp::Begin: return function_.getArg(kBegin);
      case RoutineOp::End: return function_.getArg(kEnd);
      case RoutineOp::Apply: return apply(inst, x);
      case RoutineOp::Exact:
      case RoutineOp::Overflows: return integer_op(inst, x[0], x[1]);
      case RoutineOp::Total: {
        llvm::Instruction* const sum = ir_.Insert(llvm::BinaryOperator::CreateFAdd(x[0], x[1]));
        sum->setHasAllowReassoc(true);
        return sum;
      }
      case RoutineOp::Library: return library(inst, x);
      case RoutineOp::Draw: return draw(inst, x);
      case RoutineOp::Choose: return ir_.CreateSelect(x[0], x[1], x[2]);
      case RoutineOp::Same: return ir_.CreateICmpEQ(x[0], x[1]);
      case RoutineOp::Load:
      case RoutineOp::Store:
      case RoutineOp::Remember: return access(inst, x);
      case RoutineOp::Stack: {
        llvm::AllocaInst* const memory = on_stack(llvm::ArrayType::get(ir_.getInt8Ty(), inst.number));
        memory->setAlignment(llvm::Align(16));
        return memory;
      }
      case RoutineOp::Reserve: return reserve(inst, x[0]);
      case RoutineOp::Record: return ask(offsetof(RoutineContext, record), ir_.getInt64Ty(), x);
      case RoutineOp::Variable: return on_stack(type_of(inst), llvm::Constant::getNullValue(type_of(inst)));
      case RoutineOp::Get: return ir_.CreateLoad(type_of(inst), x[0]);
      case RoutineOp::Set: return ir_.CreateStore(x[1], x[0]);
      case RoutineOp::Label:
        ir_.CreateBr(labelled(inst.number));
        labelled(inst.number)->moveAfter(ir_.GetInsertBlock());
        ir_.SetInsertPoint(labelled(inst.number));
        break;
      case RoutineOp::Jump: {
        BasicBlock* const next = ir_.new_block();
        if (x.empty()) ir_.CreateBr(labelled(inst.number));
        if (!x.empty()) ir_.CreateCondBr(x[0], labelled(inst.number), next);
        ir_.SetInsertPoint(next);
        break;
      }
      case RoutineOp::Leave:
        count_trips();
        leave();
        break;
      case RoutineOp::Check: fail_if(x[0], inst.number, std::span(inst.operands).subspan(1)); break;
      case RoutineOp::Wrap: return index(inst, x[0], x[1]);
      case RoutineOp::Poll: poll(x[0]); break;
      case RoutineOp::Hand: return ir_.CreateStore(to_memory(inst.operands[0]), word(passed_, inst.number));
      case RoutineOp::Spread:
        leave_if(ask(offsetof(RoutineContext, spread), ir_.getInt8Ty(),
                     {ir_.getInt64(inst.number), passed_, x[0]}));
        break;
    }
    return nullptr;
  }

  static constexpr std::array<loop::InstId, 3> kNoArgs{loop::kNone, loop::kNone, loop::kNone};

  const std::vector<RoutineInst>& source_;
  llvm::Function& function_;
  const Target& target_;
  const AliasScopes& scopes_;
  Emitter ir_;
  std::vector<Value*> values_;
  std::map<std::int64_t, BasicBlock*> labels_;
  Value* passed_ = nullptr;
  Value* trips_left_ = nullptr;
};

}  // namespace

void translate(const loop::Routine& routine, const Target& target, llvm::Module& module) {
  const AliasScopes scopes(routine, module.getContext());
  for (std::size_t i = 0; i < routine.size(); ++i) {
    llvm::Function& function = add_entry_point(function_symbol(i), target, module);
    function.addParamAttr(kBuffers, llvm::Attribute::NoAlias);
    RoutineTranslator(routine[i], function, target, scopes).run();
  }
}

}  // namespace frit::cpu
