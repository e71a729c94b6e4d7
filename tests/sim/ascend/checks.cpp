#include "checks.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Arith/Utils/Utils.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/ImplicitLocOpBuilder.h>

#include <vector>

namespace frit::sim::npu {
namespace {

using namespace mlir;  // NOLINT(google-build-using-namespace)

/// Whether the types and the checks of slices keep every element of a view inside its buffer.
bool is_surely_in_bounds(Value view) {
  while (auto parent = view.getDefiningOp<ViewLikeOpInterface>()) {
    if (isa<memref::ReinterpretCastOp, memref::ViewOp>(parent)) return false;
    view = parent.getViewSource();
  }
  return !isa<func::FuncOp>(view.getParentBlock()->getParentOp()) || !isa<BlockArgument>(view);
}

/// Writes calls just before one op.
class Calls {
 public:
  Calls(ModuleOp module, Operation* op) : module_(module), builder_(op->getLoc(), op) {}

  /// Every argument and result is an index.
  func::CallOp call(StringRef name, ValueRange arguments, int results = 0) {
    auto callee = module_.lookupSymbol<func::FuncOp>(name);
    if (!callee) {
      const std::vector<Type> result_types(results, builder_.getIndexType());
      callee = OpBuilder::atBlockEnd(module_.getBody())
                   .create<func::FuncOp>(module_.getLoc(), name,
                                         builder_.getFunctionType(arguments.getTypes(), result_types));
      callee.setPrivate();
    }
    return builder_.create<func::CallOp>(callee, arguments);
  }

  Value number(std::int64_t value) { return builder_.create<arith::ConstantIndexOp>(value); }

  Value line() {
    const auto place = builder_.getLoc()->findInstanceOf<FileLineColLoc>();
    return number(place ? place.getLine() : 0);
  }

  Value base_of(Value view) { return builder_.create<memref::ExtractAlignedPointerAsIndexOp>(view); }

  /// Describes the whole view, or its one element at `indices`.
  void describe(Value view, ValueRange indices = {}) {
    auto layout = builder_.create<memref::ExtractStridedMetadataOp>(view);
    Value offset = layout.getOffset();
    for (const auto [index, stride] : llvm::zip(indices, layout.getStrides()))
      offset = builder_.create<arith::AddIOp>(offset, builder_.create<arith::MulIOp>(index, stride));
    const Type element = cast<MemRefType>(view.getType()).getElementType();
    const unsigned bits = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
    call("sim_view", {base_of(view), offset, number((bits + 7) / 8)});
    if (!indices.empty()) return;
    for (const auto [extent, stride] : llvm::zip(layout.getSizes(), layout.getStrides()))
      call("sim_axis", {extent, stride});
  }

  void check_slice(Value parent, unsigned axis, OpFoldResult first, OpFoldResult count, OpFoldResult step) {
    const std::int64_t extent = cast<MemRefType>(parent.getType()).getDimSize(axis);
    if (isConstantIntValue(first, 0) && isConstantIntValue(count, extent) && isConstantIntValue(step, 1))
      return;
    const auto value = [&](OpFoldResult x) {
      return getValueOrCreateConstantIndexOp(builder_, builder_.getLoc(), x);
    };
    call("sim_slice", {value(first), value(count), value(step),
                       builder_.createOrFold<memref::DimOp>(parent, axis), line()});
  }

  /// Of the whole view, or of its one element at `indices`.
  void check_access(Value view, ValueRange indices = {}) {
    const OpFoldResult one = builder_.getIndexAttr(1);
    for (unsigned axis = 0; axis < indices.size(); ++axis) check_slice(view, axis, indices[axis], one, one);
    if (is_surely_in_bounds(view)) return;
    describe(view, indices);
    call("sim_access", {line()});
  }

 private:
  ModuleOp module_;
  ImplicitLocOpBuilder builder_;
};

/// Of the buffers that a trip has allocated, only those that it yields can be used again.
void free_after_each_trip(ModuleOp module, scf::ForOp loop) {
  if (!loop.walk([](memref::AllocOp) { return WalkResult::interrupt(); }).wasInterrupted()) return;
  const Value mark = Calls(module, loop).call("sim_mark", {}, 1).getResult(0);
  Calls at_end(module, loop.getBody()->getTerminator());
  for (const Value value : loop.getYieldedValues()) {
    if (isa<MemRefType>(value.getType())) at_end.call("sim_keep", {at_end.base_of(value)});
  }
  at_end.call("sim_sweep", {mark});
}

}  // namespace

void add_checks(ModuleOp module) {
  std::vector<Operation*> ops;
  module.walk([&](Operation* op) { ops.push_back(op); });
  for (Operation* const op : ops) {
    if (op == module) continue;
    Calls calls(module, op);
    if (auto copy = dyn_cast<memref::CopyOp>(op)) {
      calls.describe(copy.getSource());
      calls.describe(copy.getTarget());
      calls.call("sim_copy", {calls.line()});
      copy.erase();
    } else if (auto slice = dyn_cast<memref::SubViewOp>(op)) {
      for (unsigned axis = 0; axis < slice.getSourceType().getRank(); ++axis) {
        calls.check_slice(slice.getSource(), axis, slice.getMixedOffsets()[axis], slice.getMixedSizes()[axis],
                          slice.getMixedStrides()[axis]);
      }
    } else if (auto load = dyn_cast<memref::LoadOp>(op)) {
      calls.check_access(load.getMemRef(), load.getIndices());
    } else if (auto store = dyn_cast<memref::StoreOp>(op)) {
      calls.check_access(store.getMemRef(), store.getIndices());
    } else if (auto buffer = dyn_cast<memref::AllocOp>(op)) {
      // `Core` knows a buffer by the address that it gave.
      buffer.removeAlignmentAttr();
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      free_after_each_trip(module, loop);
    } else if (op->getName().getDialectNamespace() == "linalg") {
      for (const Value operand : op->getOperands()) {
        if (isa<MemRefType>(operand.getType())) calls.check_access(operand);
      }
    }
  }
}

}  // namespace frit::sim::npu
