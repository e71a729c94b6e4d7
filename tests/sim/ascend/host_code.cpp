#include "host_code.h"

#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

#include <utility>
#include <vector>

#include "core.h"
#include "fault.h"

namespace frit::sim::npu {
namespace {

constexpr const char* kEntry = "sim_entry";
constexpr const char* kQuick = "function(instsimplify,adce)";
/// Enough to vectorise the loops of tile ops, in a fraction of the time of a whole pipeline.
constexpr const char* kOptimising =
    "function(instsimplify,adce,simplifycfg,early-cse,loop-mssa(loop-rotate,licm),simplifycfg,loop-vectorize,"
    "instsimplify,simplifycfg)";

void expect_success(llvm::Error error) {
  if (error) fail(Code::InvalidParameter, "LLVM: {}", llvm::toString(std::move(error)));
}

template <typename T>
T expect(llvm::Expected<T> result) {
  expect_success(result.takeError());
  return std::move(*result);
}

/// Not the host's own level: with AVX-512, LLVM rounds to bfloat16 by an instruction that flushes subnormals.
llvm::orc::JITTargetMachineBuilder describe_host(bool optimises) {
  static const bool has_avx2 = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
    return features.lookup("avx2") && features.lookup("f16c");
  }();
  llvm::orc::JITTargetMachineBuilder host{llvm::Triple(llvm::sys::getProcessTriple())};
  if (has_avx2) host.addFeatures({"+avx2", "+f16c"});
  host.setCodeGenOptLevel(optimises ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None);
  host.getOptions().AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return host;
}

/// Gives the kernel a caller that takes its parameters from an array of words.
void add_entry(llvm::Function& kernel) {
  llvm::IRBuilder<> builder(kernel.getContext());
  llvm::Function* const entry =
      llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), {builder.getPtrTy()}, false),
                             llvm::Function::ExternalLinkage, kEntry, kernel.getParent());
  builder.SetInsertPoint(llvm::BasicBlock::Create(kernel.getContext(), "", entry));
  std::vector<llvm::Value*> arguments;
  for (const llvm::Argument& parameter : kernel.args()) {
    llvm::Value* const word =
        builder.CreateConstGEP1_64(builder.getInt64Ty(), entry->getArg(0), parameter.getArgNo());
    arguments.push_back(builder.CreateLoad(parameter.getType(), word));
  }
  builder.CreateCall(&kernel, arguments);
  builder.CreateRetVoid();
}

/// The host traps where a device gives some number, as it must for the unused elements of a short tile.
void guard_divisions(llvm::Function& kernel) {
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    if (!instruction.isIntDivRem()) continue;
    llvm::IRBuilder<> builder(&instruction);
    llvm::Value* const dividend = builder.CreateFreeze(instruction.getOperand(0));
    llvm::Value* const divisor = builder.CreateFreeze(instruction.getOperand(1));
    llvm::Type* const type = divisor->getType();
    llvm::Value* traps = builder.CreateIsNull(divisor);
    if (instruction.getOpcode() == llvm::Instruction::SDiv ||
        instruction.getOpcode() == llvm::Instruction::SRem) {
      llvm::Value* const least = builder.getInt(llvm::APInt::getSignedMinValue(type->getIntegerBitWidth()));
      traps = builder.CreateOr(
          traps, builder.CreateAnd(builder.CreateICmpEQ(dividend, least),
                                   builder.CreateICmpEQ(divisor, llvm::Constant::getAllOnesValue(type))));
    }
    instruction.setOperand(0, dividend);
    instruction.setOperand(1, builder.CreateSelect(traps, llvm::ConstantInt::get(type, 1), divisor));
  }
}

/// Even unoptimised code has its memref descriptors folded away, since LLVM's quick instruction selector
/// gives up at a struct.
void simplify(llvm::Module& module, llvm::TargetMachine& machine, bool optimises) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  expect_success(builder.parsePassPipeline(passes, optimises ? kOptimising : kQuick));
  passes.run(module, modules);
}

}  // namespace

HostCode::HostCode(const std::string& source, bool optimises) {
  auto context = std::make_unique<llvm::LLVMContext>();
  context->setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> module = lower(source, *context, signature_);
  llvm::orc::JITTargetMachineBuilder host = describe_host(optimises);
  const std::unique_ptr<llvm::TargetMachine> machine = expect(host.createTargetMachine());
  module->setDataLayout(machine->createDataLayout());
  module->setTargetTriple(machine->getTargetTriple().str());
  llvm::Function& kernel = *module->getFunction(kLoweredName);
  add_entry(kernel);
  guard_divisions(kernel);
  if (llvm::Function* const allocator = module->getFunction("_mlir_memref_to_llvm_alloc"))
    allocator->setReturnDoesNotAlias();
  simplify(*module, *machine, optimises);

  jit_ = expect(llvm::orc::LLJITBuilder()
                    .setJITTargetMachineBuilder(std::move(host))
                    .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
                    .create());
  llvm::orc::SymbolMap symbols;
  for (const auto& [name, address] : Core::symbols())
    symbols[jit_->mangleAndIntern(name)] = {llvm::orc::ExecutorAddr::fromPtr(address),
                                            llvm::JITSymbolFlags::Exported};
  expect_success(jit_->getMainJITDylib().define(llvm::orc::absoluteSymbols(std::move(symbols))));
  expect_success(jit_->addIRModule({std::move(module), std::move(context)}));
  entry_ = expect(jit_->lookup(kEntry)).toPtr<decltype(entry_)>();
}

HostCode::~HostCode() = default;

}  // namespace frit::sim::npu
