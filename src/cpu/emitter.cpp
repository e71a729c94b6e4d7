#include "cpu/emitter.h"

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "cpu/translate.h"

namespace frit::cpu {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::Value;

/// Beyond this many permutes and the blends between them, loading a table's entries is as fast.
constexpr std::size_t kMaxPermutes = 4;

llvm::Type* vector_of(llvm::Type* element, int lanes) {
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

int lanes_of(llvm::Type* type) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return vector == nullptr ? 1 : static_cast<int>(vector->getNumElements());
}

llvm::Align alignment_of(llvm::Type* type) { return llvm::Align(type->getScalarSizeInBits() / 8); }

bool is_scattered(const Access& access) { return access.offset->getType()->isVectorTy(); }

/// How many lanes a constant mask sets, if they are the first ones; otherwise 0.
int prefix_length(Value* mask) {
  const int lanes = lanes_of(mask->getType());
  const auto* known = llvm::dyn_cast<llvm::Constant>(mask);
  if (known == nullptr || lanes == 1) return 0;
  int length = 0;
  for (int i = 0; i < lanes; ++i) {
    if (!known->getAggregateElement(i)->isOneValue()) continue;
    if (length++ != i) return 0;
  }
  return length;
}

}  // namespace

Emitter::Emitter(llvm::Function& function, const Target& target)
    : IRBuilder(function.getContext(), llvm::TargetFolder(function.getParent()->getDataLayout())),
      function_(function),
      target_(target) {
  SetInsertPoint(new_block());
}

llvm::Type* Emitter::type_of(loop::Type type) {
  switch (type.dtype) {
    case DType::Bool: return vector_of(getInt1Ty(), type.lanes);
    case DType::F16: return vector_of(getHalfTy(), type.lanes);
    case DType::F32: return vector_of(getFloatTy(), type.lanes);
    case DType::F64: return vector_of(getDoubleTy(), type.lanes);
    default: return vector_of(getIntNTy(8 * size_of(type.dtype)), type.lanes);
  }
}

llvm::Constant* Emitter::constant(loop::Type type, std::int64_t bits) {
  llvm::Type* const result = type_of(type);
  const llvm::APInt pattern = llvm::APInt(64, bits).trunc(result->getScalarSizeInBits());
  if (!is_float(type.dtype)) return llvm::ConstantInt::get(result, pattern);
  return llvm::ConstantFP::get(result, llvm::APFloat(result->getScalarType()->getFltSemantics(), pattern));
}

llvm::Constant* Emitter::constants(DType dtype, llvm::ArrayRef<std::int64_t> bits) {
  llvm::SmallVector<llvm::Constant*, 32> elements;
  for (const std::int64_t entry : bits) elements.push_back(constant({dtype, 1}, entry));
  return llvm::ConstantVector::get(elements);
}

llvm::BasicBlock* Emitter::new_block() { return llvm::BasicBlock::Create(getContext(), "", &function_); }

void Emitter::branch_rarely(Value* condition, llvm::BasicBlock* taken, llvm::BasicBlock* otherwise) {
  CreateCondBr(condition, taken, otherwise, llvm::MDBuilder(getContext()).createUnlikelyBranchWeights());
}

Value* Emitter::shuffle(Value* a, Value* b, llvm::ArrayRef<int> lanes) {
  if (!a->getType()->isVectorTy()) {
    a = CreateVectorSplat(1, a);
    b = CreateVectorSplat(1, b);
  }
  const int width = lanes_of(a->getType());
  if (lanes.size() == 1) return CreateExtractElement(lanes[0] < width ? a : b, lanes[0] % width);
  return CreateShuffleVector(a, b, lanes);
}

Value* Emitter::pin(Value* shuffled) {
  llvm::Type* const type = shuffled->getType();
  const auto bytes = static_cast<int>(type->getPrimitiveSizeInBits() / 8);
  if (llvm::isa<llvm::Constant>(shuffled) || type->isIntOrIntVectorTy(1) || bytes % target_.vector_bytes != 0)
    return shuffled;
  llvm::Type* const floats = type_of({DType::F32, bytes / 4});  // The fence takes nothing else.
  return CreateBitCast(CreateArithmeticFence(CreateBitCast(shuffled, floats), floats), type);
}

Value* Emitter::slice(Value* value, int first, int count) {
  const int lanes = lanes_of(value->getType());
  if (count == lanes) return value;
  llvm::SmallVector<int, 64> picks;
  for (int i = first; i < first + count; ++i) picks.push_back(i < lanes ? i : llvm::PoisonMaskElem);
  return shuffle(value, llvm::PoisonValue::get(value->getType()), picks);
}

Value* Emitter::in_pieces(Values operands, int width, llvm::function_ref<Value*(Values)> op) {
  const int lanes = lanes_of(operands[0]->getType());
  llvm::SmallVector<Value*> results;
  for (int first = 0; first < lanes; first += width) {
    llvm::SmallVector<Value*> pieces;
    for (Value* operand : operands) pieces.push_back(slice(operand, first, width));
    results.push_back(op(pieces));
  }
  for (int joined = 2 * width; results.size() > 1; joined *= 2) {
    if (results.size() % 2 != 0) results.push_back(llvm::PoisonValue::get(results[0]->getType()));
    llvm::SmallVector<int, 64> picks(joined);
    std::iota(picks.begin(), picks.end(), 0);
    for (std::size_t i = 0; i < results.size(); i += 2)
      results[i / 2] = shuffle(results[i], results[i + 1], picks);
    results.truncate(results.size() / 2);
  }
  return slice(results[0], 0, lanes);
}

Value* Emitter::select(Value* mask, Value* a, Value* b) {
  llvm::Type* const type = a->getType();
  if (is_x86(target_) || !type->isFPOrFPVectorTy()) return CreateSelect(mask, a, b);
  // On AArch64, LLVM would turn `x > 0 ? x : 0` into an instruction that gives NaN for a signalling NaN.
  llvm::Type* const bits = type->getWithNewType(getIntNTy(type->getScalarSizeInBits()));
  return CreateBitCast(CreateSelect(mask, CreateBitCast(a, bits), CreateBitCast(b, bits)), type);
}

Value* Emitter::any(Value* mask) {
  return CreateIsNotNull(CreateBitCast(mask, getIntNTy(lanes_of(mask->getType()))));
}

Value* Emitter::divide(Value* a, Value* b) {
  // Without the fence, LLVM folds 0 / 0 to 0 in lanes that a masked load leaves zero, and then drops masks.
  Value* const quotient = CreateFDiv(a, b);
  const bool is_safe = lanes_of(a->getType()) == 1 || llvm::isa<llvm::Constant>(quotient);
  return is_safe ? quotient : CreateArithmeticFence(quotient, quotient->getType());
}

Value* Emitter::scale(Value* a, Value* exponent) {
  llvm::Type* const type = a->getType();
  const int bits = static_cast<int>(type->getScalarSizeInBits());
  const bool single = bits == 32;
  if (has_avx512()) {
    const int vector_bits =
        std::clamp<int>(static_cast<int>(std::bit_ceil<unsigned>(lanes_of(type))) * bits, 128, 512);
    const int width = vector_bits / bits;
    const std::array<intrinsic::ID, 3> forms =
        single ? std::array<intrinsic::ID, 3>{intrinsic::x86_avx512_mask_scalef_ps_128,
                                              intrinsic::x86_avx512_mask_scalef_ps_256,
                                              intrinsic::x86_avx512_mask_scalef_ps_512}
               : std::array<intrinsic::ID, 3>{intrinsic::x86_avx512_mask_scalef_pd_128,
                                              intrinsic::x86_avx512_mask_scalef_pd_256,
                                              intrinsic::x86_avx512_mask_scalef_pd_512};
    return in_pieces({a, exponent}, width, [&](Values x) {
      constexpr int kCurrentRounding = 4;
      Value* const every_lane = llvm::Constant::getAllOnesValue(getIntNTy(std::max(width, 8)));
      llvm::SmallVector<Value*> args{x[0], x[1], x[0], every_lane};
      if (vector_bits == 512) args.push_back(getInt32(kCurrentRounding));
      return CreateIntrinsic(forms[vector_bits / 256], {}, args);
    });
  }
  // The addition leaves the exponent plus twice the bias in the low bits. Each half of that is the exponent
  // field of a normal power of two, and the first product is exact unless the result is 0 or infinite.
  const int fraction = single ? 23 : 52;
  const double shifter = single ? 0x1.8p23 + 2 * 127 : 0x1.8p52 + 2 * 1023;
  Value* const biased = CreateBitCast(CreateFAdd(exponent, llvm::ConstantFP::get(type, shifter)),
                                      type->getWithNewType(getIntNTy(bits)));
  Value* const first = CreateShl(CreateLShr(biased, 1), fraction);
  Value* const second = CreateSub(CreateShl(biased, fraction), first);
  return CreateFMul(CreateFMul(a, CreateBitCast(first, type)), CreateBitCast(second, type));
}

Value* Emitter::dot(Value* a, Value* b, Value* sum) {
  const intrinsic::ID id = sum->getType()->isFPOrFPVectorTy() ? intrinsic::x86_avx512bf16_dpbf16ps_512
                           : lanes_of(sum->getType()) == 16   ? intrinsic::x86_avx512_vpdpbusd_512
                                                              : intrinsic::x86_avx512_vpdpbusd_256;
  llvm::Type* const parts = intrinsic::getType(getContext(), id)->getParamType(1);
  return CreateIntrinsic(id, {}, {sum, CreateBitCast(a, parts), CreateBitCast(b, parts)});
}

/// Looks up one register of indices, which are as wide as the entries.
Value* Emitter::permute(DType dtype, llvm::ArrayRef<std::int64_t> table, Value* index) {
  const std::size_t width = lanes_of(index->getType());
  const std::size_t half = table.size() / 2;
  const bool single = dtype == DType::F32;
  if (table.size() <= width) {
    llvm::SmallVector<std::int64_t, 16> repeated;
    for (std::size_t i = 0; i < width; ++i) repeated.push_back(table[i % table.size()]);
    intrinsic::ID id = single ? intrinsic::x86_avx512_permvar_sf_512 : intrinsic::x86_avx512_permvar_df_512;
    if (!has_avx512()) id = intrinsic::x86_avx2_permps;
    return CreateIntrinsic(id, {}, {constants(dtype, repeated), index});
  }
  if (half == width && has_avx512()) {
    return CreateIntrinsic(
        single ? intrinsic::x86_avx512_vpermi2var_ps_512 : intrinsic::x86_avx512_vpermi2var_pd_512, {},
        {constants(dtype, table.take_front(half)), index, constants(dtype, table.drop_front(half))});
  }
  Value* const low = permute(dtype, table.take_front(half), index);
  Value* const high = permute(dtype, table.drop_front(half), index);
  return CreateSelect(CreateIsNeg(CreateShl(index, 8 * size_of(dtype) - 1 - std::countr_zero(half))), high,
                      low);
}

Value* Emitter::lookup_in_memory(DType dtype, llvm::ArrayRef<std::int64_t> table, Value* index) {
  llvm::Constant* const entries = constants(dtype, table);
  auto* const global =
      new llvm::GlobalVariable(*function_.getParent(), entries->getType(), /*isConstant=*/true,
                               llvm::GlobalValue::PrivateLinkage, entries);
  global->setAlignment(llvm::Align(size_of(dtype)));
  const int lanes = lanes_of(index->getType());
  Value* const offset = CreateAnd(CreateZExtOrTrunc(index, type_of({DType::I32, lanes})), table.size() - 1);
  return load({.type = type_of({dtype, lanes}), .base = global, .offset = offset, .flags = loop::kReadOnly});
}

Value* Emitter::lookup(DType dtype, llvm::ArrayRef<std::int64_t> table, Value* index) {
  const int lanes = lanes_of(index->getType());
  const int size = size_of(dtype);
  const std::size_t bytes_a_permute = has_avx512() ? 128 : 32;
  if (lanes == 1 || !has_avx2() || size < 4 || table.size() * size > kMaxPermutes * bytes_a_permute) {
    return lookup_in_memory(dtype, table, index);
  }
  llvm::Type* const result = type_of({dtype, lanes});
  index = CreateZExtOrTrunc(index, result->getWithNewType(getIntNTy(8 * size)));
  if (size == 8 && !has_avx512()) {
    // AVX2 permutes only 32-bit lanes by a variable, so entry i is fetched as the halves 2i and 2i + 1.
    llvm::SmallVector<std::int64_t, 32> halves;
    for (const std::int64_t entry : table) halves.append({entry, entry >> 32});
    llvm::SmallVector<int, 32> low_words;
    llvm::SmallVector<std::int64_t, 32> parity;
    for (int i = 0; i < 2 * lanes; ++i) {
      low_words.push_back(i - i % 2);
      parity.push_back(i % 2);
    }
    Value* const words =
        CreateShuffleVector(CreateBitCast(index, type_of({DType::I32, 2 * lanes})), low_words);
    Value* const doubled = CreateOr(CreateShl(words, 1), constants(DType::I32, parity));
    return CreateBitCast(lookup(DType::F32, halves, doubled), result);
  }
  const DType moved_as = size == 4 ? DType::F32 : DType::F64;
  const auto piece = [&](Values x) { return permute(moved_as, table, x[0]); };
  return CreateBitCast(in_pieces({index}, target_.vector_bytes / size, piece), result);
}

Value* Emitter::spill(Value* value, int slot) {
  Value*& memory = slots_[{value->getType(), slot}];
  // More alignment than the stack has would take a register for a frame pointer.
  const llvm::Align alignment(16);
  if (memory == nullptr) {
    const InsertPointGuard guard(*this);
    SetInsertPoint(&function_.getEntryBlock(), function_.getEntryBlock().begin());
    llvm::AllocaInst* const allocation = CreateAlloca(value->getType());
    allocation->setAlignment(alignment);
    memory = allocation;
  }
  CreateAlignedStore(value, memory, alignment);
  return memory;
}

Value* Emitter::lane_address(llvm::Type* type, Value* base, Value* lane) {
  return CreateGEP(type->getScalarType(), base, lane);
}

Value* Emitter::load_lane(llvm::Type* type, Value* base, Value* lane) {
  return CreateLoad(type->getScalarType(), lane_address(type, base, lane));
}

void Emitter::for_each_lane(Value* mask, PerLane body) {
  Value* const bits = CreateBitCast(mask, getIntNTy(lanes_of(mask->getType())));
  Value* const wide = CreateZExt(bits, getIntNTy(std::max(lanes_of(mask->getType()), 64)));
  llvm::BasicBlock* const before = GetInsertBlock();
  llvm::BasicBlock* const each = new_block();
  llvm::BasicBlock* const after = new_block();
  CreateCondBr(CreateIsNotNull(wide), each, after);

  SetInsertPoint(each);
  llvm::PHINode* const left = CreatePHI(wide->getType(), 2);
  body(CreateTrunc(CreateBinaryIntrinsic(intrinsic::cttz, left, getTrue()), getInt64Ty()));
  Value* const rest = CreateAnd(left, CreateSub(left, llvm::ConstantInt::get(wide->getType(), 1)));
  left->addIncoming(wide, before);
  left->addIncoming(rest, each);
  CreateCondBr(CreateIsNotNull(rest), each, after);
  SetInsertPoint(after);
}

Value* Emitter::call(llvm::StringRef name, Values operands) {
  llvm::Type* const type = operands[0]->getType();
  llvm::Type* const element = type->getScalarType();
  const llvm::SmallVector<llvm::Type*> parameters(operands.size(), element);
  const llvm::FunctionCallee callee =
      function_.getParent()->getOrInsertFunction(name, llvm::FunctionType::get(element, parameters, false));
  if (type == element) return CreateCall(callee, operands);

  llvm::SmallVector<Value*> slots;
  for (Value* operand : operands) slots.push_back(spill(operand, static_cast<int>(slots.size())));
  for_each_lane(constant({DType::Bool, lanes_of(type)}, 1), [&](Value* lane) {
    llvm::SmallVector<Value*> args;
    for (Value* slot : slots) args.push_back(load_lane(type, slot, lane));
    CreateStore(CreateCall(callee, args), lane_address(type, slots[0], lane));
  });
  return CreateAlignedLoad(type, slots[0], alignment_of(type));
}

bool Emitter::has_masked_form(const Access& access) const {
  if (!access.type->isVectorTy()) return false;
  // LLVM expands a constant mask into straight code.
  if (llvm::isa<llvm::Constant>(access.mask)) return true;
  const bool wide = access.type->getScalarSizeInBits() >= 32;
  if (is_scattered(access)) return wide && has_avx512();
  return has_avx512() || (wide && has_avx2());
}

Value* Emitter::address(const Access& access) {
  return lane_address(access.type, access.base, access.offset);
}

Value* Emitter::load_directly(const Access& access) {
  // An argument that is only read may start at any byte.
  const llvm::Align alignment =
      (access.flags & loop::kReadOnly) != 0 ? llvm::Align(1) : alignment_of(access.type);
  Value* const zero = llvm::Constant::getNullValue(access.type);
  if (is_scattered(access))
    return CreateMaskedGather(access.type, address(access), alignment, access.mask, zero);
  if (access.mask != nullptr)
    return CreateMaskedLoad(access.type, address(access), alignment, access.mask, zero);
  llvm::LoadInst* const result = CreateAlignedLoad(access.type, address(access), alignment);
  if ((access.flags & loop::kReadOnly) != 0) {
    result->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(getContext(), {}));
  }
  return result;
}

void Emitter::store_directly(const Access& access, Value* value) {
  const llvm::Align alignment = alignment_of(access.type);
  const std::uint64_t bytes = alignment.value() * lanes_of(access.type);
  if (is_scattered(access)) {
    CreateMaskedScatter(value, address(access), alignment, access.mask);
  } else if (access.mask != nullptr) {
    CreateMaskedStore(value, address(access), alignment, access.mask);
  } else if ((access.flags & loop::kStreaming) != 0 && std::has_single_bit(bytes)) {
    CreateAlignedStore(value, address(access), llvm::Align(std::min<std::uint64_t>(bytes, kLineBytes)))
        ->setMetadata(llvm::LLVMContext::MD_nontemporal,
                      llvm::MDNode::get(getContext(), llvm::ConstantAsMetadata::get(getInt32(1))));
    streams_ = true;
  } else {
    CreateAlignedStore(value, address(access), alignment);
  }
}

Value* Emitter::access_by_lanes(const Access& access, Value* value) {
  llvm::Type* const type = access.type;
  const bool loading = value == nullptr;
  llvm::BasicBlock* const whole = new_block();
  llvm::BasicBlock* const partial = new_block();
  llvm::BasicBlock* const after = new_block();
  Value* const bits = CreateBitCast(access.mask, getIntNTy(lanes_of(type)));
  branch_rarely(CreateIsNotNull(CreateNot(bits)), partial, whole);

  SetInsertPoint(whole);
  Access unmasked = access;
  unmasked.mask = nullptr;
  Value* const all = loading ? load_directly(unmasked) : nullptr;
  if (!loading) store_directly(unmasked, value);
  CreateBr(after);

  SetInsertPoint(partial);
  Value* some = llvm::Constant::getNullValue(type);
  if (type->isVectorTy()) {
    Value* const slot = spill(loading ? some : value, 0);
    Value* const offsets = is_scattered(access) ? spill(access.offset, 1) : nullptr;
    for_each_lane(access.mask, [&](Value* lane) {
      Value* const offset = offsets != nullptr ? load_lane(access.offset->getType(), offsets, lane)
                                               : CreateAdd(access.offset, lane);
      if (loading) {
        CreateStore(load_lane(type, access.base, offset), lane_address(type, slot, lane));
      } else {
        CreateStore(load_lane(type, slot, lane), lane_address(type, access.base, offset));
      }
    });
    if (loading) some = CreateAlignedLoad(type, slot, alignment_of(type));
  }
  llvm::BasicBlock* const partial_end = GetInsertBlock();
  CreateBr(after);

  SetInsertPoint(after);
  if (!loading) return nullptr;
  llvm::PHINode* const result = CreatePHI(type, 2);
  result->addIncoming(all, whole);
  result->addIncoming(some, partial_end);
  return result;
}

Value* Emitter::load(const Access& access) {
  if (access.mask == nullptr) return load_directly(access);
  const int lanes = lanes_of(access.type);
  const int length = prefix_length(access.mask);
  if (length == 0 || is_scattered(access) || has_avx512()) {
    return has_masked_form(access) ? load_directly(access) : access_by_lanes(access, nullptr);
  }
  llvm::Type* const type = vector_of(access.type->getScalarType(), length);
  Value* const prefix = load_directly({type, access.base, access.offset, nullptr, access.flags});
  llvm::SmallVector<int, 64> picks;
  for (int i = 0; i < lanes; ++i) picks.push_back(std::min(i, length));
  return shuffle(prefix, llvm::Constant::getNullValue(type), picks);
}

void Emitter::store(const Access& access, Value* value) {
  if (access.mask == nullptr) return store_directly(access, value);
  const int length = prefix_length(access.mask);
  if (length != 0 && !is_scattered(access) && !has_avx512()) {
    Value* const prefix = slice(value, 0, length);
    store_directly({prefix->getType(), access.base, access.offset}, prefix);
  } else if (has_masked_form(access)) {
    store_directly(access, value);
  } else {
    access_by_lanes(access, value);
  }
}

void Emitter::finish() {
  if (streams_ && is_x86(target_)) CreateIntrinsic(intrinsic::x86_sse_sfence, {}, {});
  CreateRetVoid();
}

}  // namespace frit::cpu
