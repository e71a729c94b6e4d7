#pragma once

// Emits LLVM IR for those loop IR ops that LLVM lacks, or does not compile well on every target.

#include <llvm/Analysis/TargetFolder.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <map>
#include <utility>

#include "loop/ir.h"
#include "target/target.h"

namespace frit::cpu {

/// Where a Load or a Store goes.
struct Access {
  llvm::Type* type = nullptr;
  llvm::Value* base = nullptr;
  llvm::Value* offset = nullptr;  ///< A vector for a gather or a scatter.
  llvm::Value* mask = nullptr;    ///< Null if every lane is on.
  std::uint8_t flags = 0;
};

/// Writes one LLVM function. Values of one lane are LLVM scalars.
class Emitter : public llvm::IRBuilder<llvm::TargetFolder> {
 public:
  using Value = llvm::Value;
  using Values = llvm::ArrayRef<Value*>;

  Emitter(llvm::Function& function, const Target& target);

  [[nodiscard]] llvm::Type* type_of(loop::Type type);
  [[nodiscard]] llvm::Constant* constant(loop::Type type, std::int64_t bits);
  [[nodiscard]] llvm::BasicBlock* new_block();
  /// A branch that is expected to go to `otherwise`.
  void branch_rarely(Value* condition, llvm::BasicBlock* taken, llvm::BasicBlock* otherwise);

  Value* shuffle(Value* a, Value* b, llvm::ArrayRef<int> lanes);
  /// Fences a shuffle of whole registers off from LLVM's shuffle combiner. That gains little on shuffles that
  /// were chosen for the target, and would take most of a transpose's compile time.
  Value* pin(Value* shuffled);
  Value* select(Value* mask, Value* a, Value* b);
  Value* any(Value* mask);
  Value* divide(Value* a, Value* b);
  Value* scale(Value* a, Value* exponent);
  Value* dot(Value* a, Value* b, Value* sum);
  Value* lookup(DType dtype, llvm::ArrayRef<std::int64_t> table, Value* index);
  Value* call(llvm::StringRef name, Values operands);

  Value* address(const Access& access);
  Value* load(const Access& access);
  void store(const Access& access, Value* value);
  /// Emits the function's return, after a fence that makes streaming stores visible to other threads.
  void finish();

 private:
  using PerLane = llvm::function_ref<void(Value* lane)>;

  [[nodiscard]] bool has_avx2() const { return target_.vector_bytes >= 32; }
  [[nodiscard]] bool has_avx512() const { return target_.vector_bytes == 64; }

  /// `count` lanes from `first` on. Those past the end of `value` are poison.
  Value* slice(Value* value, int first, int count);
  /// Applies `op` to pieces of `width` lanes, and joins the results.
  Value* in_pieces(Values operands, int width, llvm::function_ref<Value*(Values)> op);
  Value* permute(DType dtype, llvm::ArrayRef<std::int64_t> table, Value* index);
  Value* lookup_in_memory(DType dtype, llvm::ArrayRef<std::int64_t> table, Value* index);
  llvm::Constant* constants(DType dtype, llvm::ArrayRef<std::int64_t> bits);

  /// Copies `value` to the stack. Calls with the same type and `slot` reuse the same memory.
  Value* spill(Value* value, int slot);
  Value* lane_address(llvm::Type* type, Value* base, Value* lane);
  Value* load_lane(llvm::Type* type, Value* base, Value* lane);
  /// A loop over the lanes that are set in `mask`, in rising order.
  void for_each_lane(Value* mask, PerLane body);

  [[nodiscard]] bool has_masked_form(const Access& access) const;
  Value* load_directly(const Access& access);
  void store_directly(const Access& access, Value* value);
  /// Loads, or stores `value` if there is one, where the target has no instruction that takes the mask.
  Value* access_by_lanes(const Access& access, Value* value);

  llvm::Function& function_;
  const Target& target_;
  std::map<std::pair<llvm::Type*, int>, Value*> slots_;
  bool streams_ = false;
};

}  // namespace frit::cpu
