#pragma once

// The loop IR: structured SSA with explicit vectors and masks. It is what every back end translates.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "frit/dtype.h"

namespace frit::loop {

/// One lane is a scalar. F16 and BF16 never appear: their bits travel as U16. Bool is a mask, never stored.
struct Type {
  DType dtype = DType::Bool;
  int lanes = 1;

  bool operator==(const Type&) const = default;
};

inline constexpr Type kIndex{DType::I64, 1};

using InstId = std::int32_t;
inline constexpr InstId kNone = -1;

/// The buffer number of the running task's scratch memory, which the threads of its team share.
inline constexpr int kScratch = -1;

/// Threads that can exchange values without going through memory.
inline constexpr int kWarpSize = 32;

/// Operands are `a`, `b`, `c`, and have the instruction's type unless noted. Integers wrap, and their dtype
/// says whether an op is signed. Floating-point ops are IEEE 754 and are never contracted or reordered.
enum class Opcode : std::uint8_t {
  Const,      ///< `imm`, as bits, in every lane.
  LaneIndex,  ///< 0, 1, 2, ...
  TaskBegin,  ///< int64 bounds of the tasks that this call runs; never an empty range.
  TaskEnd,
  /// An int64 that is passed at launch, in the slot of buffer `imm`. In a function that is inlined into a
  /// routine, its operand number `imm`, of any dtype.
  Parameter,
  Result,  ///< Makes `a` the value of a function that is inlined into a routine.

  // Where `Target::team_size` threads run each task together. All of them reach every Barrier, and all of
  // a warp every Exchange, Receive and Match.
  Thread,    ///< This thread's int32 number in its team.
  Exchange,  ///< The scalar `a` of the thread numbered this one's xor `imm`; `imm` is below `kWarpSize`.
  Receive,   ///< The scalar `a` of the thread of this warp whose number within it is the int32 `b`.
  Match,     ///< A U32 with a bit for each thread of this warp whose 32-bit integer `a` equals this one's.
  Barrier,   ///< Waits for the team, and makes its writes to scratch visible.

  // For `Target::atoms`, whose header says which thread holds what. A whole warp reaches the first two.
  /// The four F32 of `c` plus a product of matrices. `a` has four U32 and `b` two. They hold the dtype `imm`.
  MatrixDot,
  /// One 8 by 8 matrix of 16-bit elements from scratch for each of its two or four U32 lanes. Thread 8 i + r
  /// of the warp gives the offset `a` of row r of matrix i. Thread t gets elements 2 (t mod 4) and the next
  /// of row t / 4, or if `imm` is set of that column.
  LoadMatrices,
  RoundPairs,  ///< Each two lanes of the F32 `a`, rounded to the dtype `imm`, in one U32. The first is low.

  // For `Target::has_async_copies`.
  /// Starts to copy what an aligned Load of `a` and a scalar mask `b` gives, to scratch at offset `c`.
  StartCopy,
  GroupCopies,  ///< Closes the group of the copies that this thread has started since the last one.
  AwaitCopies,  ///< Waits until only this thread's latest `imm` groups are under way.

  Splat,    ///< The scalar `a` in every lane.
  Shuffle,  ///< Lane i is lane `list[i]` of `a` followed by `b`, which have one type of any length.
  Bitcast,  ///< May change the number of lanes. Not for Bool.
  /// Integers extend by the source's sign or wrap; Bool gives 0 or 1; floats round to nearest. Float to
  /// integer truncates, and is an arbitrary value when out of range. Never to Bool.
  Convert,
  HalfToFloat,  ///< U16 to F32, and back with rounding. Only if `Target::has_half_conversion`.
  FloatToHalf,

  Neg,
  Abs,
  Sqrt,
  Floor,
  Ceil,
  Trunc,
  RoundEven,
  Add,
  Sub,
  Mul,
  Div,  ///< Integer Div and Rem truncate; the divisor must be neither 0 nor, for the least integer, -1.
  Rem,  ///< Integers only.
  Fma,
  /// `c` plus the products of the parts of `a` and `b`, on one whole vector. On F32, if
  /// `Target::has_pair_dot`, the parts are the high halves and then the low ones, as bfloat16, and subnormals
  /// are flushed. On I32, if `Target::has_quad_dot`, they are the unsigned bytes of `a` and the signed ones
  /// of `b`.
  Dot,
  Min,  ///< `a < b ? a : b`, so `b` if either is NaN.
  Max,  ///< `a > b ? a : b`.
  /// `a * 2^b`, rounded once. `b` is a float that holds an integer of at most 252 (F32) or 2044 (F64) in
  /// size, and `a` is within [1/4, 4] in size. If `a` is NaN so is the result, unless `b` is infinite.
  Scale,
  And,
  Or,
  Xor,
  Not,
  Shl,  ///< The count must be less than the width.
  Shr,
  CountBits,  ///< How many bits of a U32 are set. Only with teams.

  Eq,  ///< Comparisons give Bool. Only Ne is true of a NaN.
  Ne,
  Lt,
  Le,
  Select,  ///< `a ? b : c`, with `a` Bool.
  Any,     ///< The scalar Bool "some lane of `a` is set".
  /// The constant with bits `list[a mod list.size()]`, for an integer `a`. The size is a power of 2.
  Lookup,
  Call,  ///< The function `name` of the C library or of cuda/prelude.h on each lane of `a` (and `b`).

  /// From buffer `imm` at offset `a`, counted in elements of the type accessed. A scalar int64 offset means
  /// consecutive elements, and a vector of int32 or int64 offsets one element each. Lanes that are off in the
  /// optional mask `b` touch no memory and give zero.
  Load,
  Store,  ///< Writes `c`; otherwise as Load.
  /// Combines the scalar `c`, an integer of 32 or 64 bits, with the element that a Store would write, in one
  /// indivisible step. `name` is "add", "min" or "max", so the order makes no difference. Only with teams.
  Atomic,
  Prefetch,  ///< Hints that the element at scalar offset `a` of buffer `imm` is read soon. It need not exist.

  Variable,  ///< A register that can be assigned, starting as `a`.
  Read,      ///< The present value of variable `a`.
  Assign,    ///< Sets variable `a` to `b`.

  /// Runs block `imm` with this instruction's int64 value at `a`, `a + c`, ... while it is below `b`.
  Loop,
  If,  ///< Runs block `imm` if the scalar `a` is set.
};

/// What the producer of an instruction promises or expects. They never change a result.
enum Flag : std::uint8_t {
  kReadOnly = 1,   ///< Load: nothing writes this memory during the call.
  kStreaming = 2,  ///< Store: aligned to its whole size, unmasked, and better kept out of the caches.
  kUnlikely = 4,   ///< If: rarely taken.
  kAligned = 8,    ///< Load, Store: the scalar offset is a multiple of the lanes.
  kLong = 16,      ///< Loop: the call may end after any trip, if the first word of the status is not zero.
  kFar = 32,       ///< Prefetch: into the second-level cache only.
  kHot = 64,       ///< Loop: most of the time goes here, so it has the first claim on the registers.
};

struct Inst {
  Opcode opcode;
  Type type{};
  std::array<InstId, 3> args{kNone, kNone, kNone};
  std::int64_t imm = 0;
  std::uint8_t flags = 0;
  std::vector<std::int64_t> list{};
  std::string name{};

  bool operator==(const Inst&) const = default;
};

/// The code of one loop nest of a schedule. A call runs a range of its tasks.
struct Function {
  std::vector<Inst> insts;
  /// Instructions in the order that they run. Block 0 is the body; the others belong to a Loop or an If.
  std::vector<std::vector<InstId>> blocks;
};

/// Whether the instruction matters even if nothing uses its value.
[[nodiscard]] constexpr bool has_effect(Opcode opcode) {
  return opcode == Opcode::Store || opcode == Opcode::Atomic || opcode == Opcode::Prefetch ||
         opcode == Opcode::Barrier || opcode == Opcode::Result ||
         (opcode >= Opcode::StartCopy && opcode <= Opcode::AwaitCopies);
}

/// Drops the instructions, loops and variables that no effect depends on, and renumbers the rest.
[[nodiscard]] Function prune(Function function);

[[nodiscard]] std::string_view mnemonic(Opcode opcode);
[[nodiscard]] std::string to_string(Type type);
[[nodiscard]] std::string to_string(const Function& function);

}  // namespace frit::loop
