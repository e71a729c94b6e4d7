#include "lowering.h"

#include <llvm/IR/Module.h>
#include <mlir/Conversion/Passes.h>
#include <mlir/Dialect/Affine/IR/AffineOps.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Arith/Transforms/Passes.h>
#include <mlir/Dialect/Bufferization/IR/Bufferization.h>
#include <mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h>
#include <mlir/Dialect/Bufferization/Transforms/Passes.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/Dialect/Linalg/Passes.h>
#include <mlir/Dialect/Linalg/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Linalg/Transforms/Transforms.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/MemRef/Transforms/Passes.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/SCF/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Tensor/IR/Tensor.h>
#include <mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h>
#include <mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h>
#include <mlir/Dialect/Tensor/Transforms/SubsetInsertionOpInterfaceImpl.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h>
#include <mlir/Target/LLVMIR/Export.h>
#include <mlir/Transforms/DialectConversion.h>

#include <numeric>

#include "checks.h"
#include "fault.h"

namespace frit::sim::npu {
namespace {

using namespace mlir;  // NOLINT(google-build-using-namespace)

constexpr unsigned kLeadingParameters = 2;  ///< The lock and the workspace.
constexpr unsigned kGridParameters = 6;
/// A context keeps every type and location that it has seen.
constexpr int kKernelsPerContext = 200;

std::unique_ptr<MLIRContext> make_context() {
  DialectRegistry registry;
  registry.insert<arith::ArithDialect, bufferization::BufferizationDialect, func::FuncDialect,
                  linalg::LinalgDialect, math::MathDialect, memref::MemRefDialect, scf::SCFDialect,
                  tensor::TensorDialect>();
  arith::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerBufferizableOpInterfaceExternalModels(registry);
  scf::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerInferTypeOpInterfaceExternalModels(registry);
  tensor::registerSubsetOpInterfaceExternalModels(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  auto context = std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  context->loadAllAvailableDialects();
  return context;
}

MLIRContext& shared_context() {
  static auto& context = *new std::unique_ptr<MLIRContext>;
  static int uses = 0;
  if (uses++ % kKernelsPerContext == 0) context = make_context();
  return *context;
}

void require(bool holds, const char* what) {
  if (!holds) fail(Code::InvalidParameter, "the kernel is not in the vendor's form: {}", what);
}

Signature read_signature(ModuleOp module) {
  require(llvm::hasSingleElement(*module.getBody()) && isa<func::FuncOp>(module.getBody()->front()),
          "a module is one function");
  auto function = cast<func::FuncOp>(module.getBody()->front());
  const auto mode = function->getAttrOfType<StringAttr>("mix_mode");
  require(mode && function->hasAttr("global_kernel") && function->hasAttr("SyncBlockLockArgIdx") &&
              function->hasAttr("WorkspaceArgIdx"),
          "it needs mix_mode, global_kernel, SyncBlockLockArgIdx and WorkspaceArgIdx");
  function.walk([&](Operation* op) {
    require(mode != "aiv" || !isa<linalg::ContractionOpInterface>(op), "a vector kernel has no matmul");
    for (const Type type : op->getResultTypes())
      require(!getElementTypeOrSelf(type).isF64(), "there is no f64");
  });
  const ArrayRef<Type> types = function.getArgumentTypes();
  require(types.size() >= kLeadingParameters + kGridParameters &&
              llvm::all_of(types.take_back(kGridParameters), [](Type type) { return type.isInteger(32); }),
          "the last six parameters are i32");
  Signature signature{function.getName().str()};
  for (const auto [position, type] : llvm::enumerate(types.drop_back(kGridParameters))) {
    const auto array = dyn_cast<MemRefType>(type);
    require(array && array.getRank() == 1 && array.isDynamicDim(0) && array.getLayout().isIdentity() &&
                array.getElementType().isIntOrFloat() && array.getElementTypeBitWidth() % 8 == 0,
            "an array is a memref<?xT> of whole bytes");
    if (position >= kLeadingParameters) signature.element_bytes.push_back(array.getElementTypeBitWidth() / 8);
  }
  return signature;
}

/// Makes a matmul's columns its innermost loop, which LLVM can vectorise. Each sum keeps its order.
void reorder_matmuls(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  module.walk([&](linalg::LinalgOp op) {
    if (!isa<linalg::MatmulOp, linalg::BatchMatmulOp>(op)) return;
    std::vector<unsigned> order(op.getNumLoops());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[order.size() - 2], order.back());
    rewriter.setInsertionPoint(op);
    const FailureOr<linalg::GenericOp> generic = linalg::generalizeNamedOp(rewriter, op);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
    if (succeeded(generic)) static_cast<void>(linalg::interchangeGenericOp(rewriter, *generic, order));
  });
}

/// The device adds floats in a tree. A loop would be far less accurate than that, unless it added doubles.
void widen_sums(ModuleOp module) {
  module.walk([](linalg::ReduceOp op) {
    Operation& sum = op.getBody()->front();
    if (!isa<arith::AddFOp>(sum) || !op.hasPureTensorSemantics()) return;
    OpBuilder builder(op);
    const auto wide = [&](Value value) {
      return cast<ShapedType>(value.getType()).clone(builder.getF64Type());
    };
    for (OpOperand& operand : op->getOpOperands())
      operand.set(builder.create<arith::ExtFOp>(op.getLoc(), wide(operand.get()), operand.get()));
    for (BlockArgument argument : op.getBody()->getArguments()) argument.setType(builder.getF64Type());
    sum.getResult(0).setType(builder.getF64Type());
    Value total = op->getResult(0);
    const Type type = total.getType();
    total.setType(wide(total));
    builder.setInsertionPointAfter(op);
    auto rounded = builder.create<arith::TruncFOp>(op.getLoc(), type, total);
    total.replaceAllUsesExcept(rounded, rounded);
  });
}

/// Computes each op of 16-bit floats in f32 and rounds its result, so that nothing depends on which of them
/// the host's instructions or LLVM's back end have.
void widen_halves(ModuleOp module) {
  const auto is_half = [](Type type) { return type.isF16() || type.isBF16(); };
  module.walk([&](Operation* op) {
    if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
        isa<arith::ConstantOp, arith::BitcastOp, arith::SelectOp, arith::ExtFOp, arith::TruncFOp>(op))
      return;
    OpBuilder builder(op);
    for (OpOperand& operand : op->getOpOperands()) {
      if (is_half(operand.get().getType()))
        operand.set(builder.create<arith::ExtFOp>(op->getLoc(), builder.getF32Type(), operand.get()));
    }
    builder.setInsertionPointAfter(op);
    for (OpResult result : op->getResults()) {
      const Type type = result.getType();
      if (!is_half(type)) continue;
      result.setType(builder.getF32Type());
      auto rounded = builder.create<arith::TruncFOp>(op->getLoc(), type, result);
      result.replaceAllUsesExcept(rounded, rounded);
    }
  });
}

/// The arith dialect's own expansion would also take `maximumf`, and lose the order of signed zeros.
LogicalResult expand_divisions(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  ConversionTarget target(*module.getContext());
  target.addLegalDialect<arith::ArithDialect>();
  target.addIllegalOp<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>();
  return applyPartialConversion(module, target, std::move(patterns));
}

template <typename... Passes>
bool run_passes(ModuleOp module, Passes... passes) {
  PassManager manager(module.getContext());
  manager.enableVerifier(false);
  (manager.addPass(std::move(passes)), ...);
  return succeeded(manager.run(module));
}

bool lower_to_llvm_dialect(ModuleOp module) {
  widen_sums(module);
  bufferization::OneShotBufferizationOptions bufferizing;
  bufferizing.allowReturnAllocsFromLoops = true;
  bufferizing.opFilter.denyDialect<func::FuncDialect>();
  if (!run_passes(module, createConvertElementwiseToLinalgPass(),
                  bufferization::createEmptyTensorToAllocTensorPass(),
                  bufferization::createOneShotBufferizePass(bufferizing)))
    return false;
  add_checks(module);
  reorder_matmuls(module);
  if (!run_passes(module, createConvertLinalgToLoopsPass(), memref::createExpandStridedMetadataPass(),
                  createLowerAffinePass()) ||
      failed(expand_divisions(module)))
    return false;
  widen_halves(module);
  // The C library comes first, since the conversion to LLVM has naive formulas for expm1 and log1p.
  return run_passes(module, createConvertSCFToCFPass(), createConvertMathToLibmPass(),
                    createConvertMathToLLVMPass(),
                    createFinalizeMemRefToLLVMConversionPass({.useGenericFunctions = true}),
                    createArithToLLVMConversionPass(), createConvertFuncToLLVMPass(),
                    createConvertControlFlowToLLVMPass(), createReconcileUnrealizedCastsPass());
}

}  // namespace

std::unique_ptr<llvm::Module> lower(const std::string& source, llvm::LLVMContext& context,
                                    Signature& signature) {
  MLIRContext& mlir_context = shared_context();
  std::string diagnostics;
  const ScopedDiagnosticHandler handler(&mlir_context, [&](Diagnostic& diagnostic) {
    const auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
    diagnostics += text("\nline {}: {}", place ? place.getLine() : 0, diagnostic.str());
  });
  const OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(source, &mlir_context);
  if (!module) fail(Code::InvalidParameter, "the kernel is not valid MLIR:{}", diagnostics);
  signature = read_signature(*module);
  cast<func::FuncOp>(module.get().getBody()->front()).setName(kLoweredName);
  std::unique_ptr<llvm::Module> lowered =
      lower_to_llvm_dialect(*module) ? translateModuleToLLVMIR(*module, context) : nullptr;
  if (!lowered)
    fail(Code::InvalidParameter, "kernel {} cannot be lowered for the host:{}", signature.name, diagnostics);
  return lowered;
}

}  // namespace frit::sim::npu
