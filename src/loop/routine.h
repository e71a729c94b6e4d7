#pragma once

// A routine is a nest of the user's own loops as scalar code, with jumps and pointers. Unlike a kernel it has
// no schedule: the Python package writes it (frit/_routines), and LLVM optimises and vectorises it.

#include <cstdint>
#include <string>
#include <vector>

#include "frit/dtype.h"

namespace frit::loop {

/// Operands are `a`, `b`, `c` and `d`. A word is 8 bytes that hold a pointer, or an element in their low
/// bytes.
enum class RoutineOp : std::uint8_t {
  Constant,  ///< `number`, as bits.
  Argument,  ///< Word `number` of the function.
  Result,    ///< Writes `a` to word `number`.
  Begin,     ///< The first trip that this call runs, and the one after its last.
  End,

  Apply,      ///< The graph's elementwise op `name`.
  Exact,      ///< The same for the "add", "subtract" or "multiply" of int64s, which does not overflow.
  Overflows,  ///< Whether it would.
  Total,      ///< A sum of two floats, which may be reordered with others of its kind.
  Library,    ///< The C library's function `name` of doubles.
  Draw,       ///< Calls the C function at the int64 address `a` on the other operands.
  Choose,     ///< `a ? b : c`, for pointers too.
  Same,       ///< Whether two pointers are equal.

  /// The element `b` of pointer `a`. Two accesses touch different memory unless their `number`s share a bit.
  Load,
  Store,     ///< Writes `c`; otherwise as Load.
  Remember,  ///< Has the element that a Load would read put back if the run fails.
  Stack,     ///< `number` bytes that last as long as the call.
  Reserve,   ///< `a` bytes. Each run of the instruction may reuse or free those of the last.
  Record,    ///< See `RoutineContext::record`.

  Variable,  ///< It starts as zero.
  Get,       ///< The value of variable `a`.
  Set,       ///< Sets variable `a` to `b`.

  Label,   ///< Starts the block `number`, into which the one before it runs on.
  Jump,    ///< To the block `number`, if `a` is set or absent.
  Leave,   ///< Ends the function.
  Check,   ///< If `a` is set, ends the run with the failure `number` and the words `b` and `c`.
  Wrap,    ///< `a`, plus `b` if negative. Fails as a Check of `a` and `b` does, unless that is in [0, `b`).
  Poll,    ///< Counts `a` trips, and every so many asks whether the run is to stop.
  Hand,    ///< Sets word `number` of the next Spread to `a`.
  Spread,  ///< Runs `a` trips of the function `number`.
};

struct RoutineInst {
  RoutineOp op = RoutineOp::Leave;
  DType dtype = DType::Bool;
  bool is_pointer = false;
  std::vector<std::int32_t> operands;  ///< The places of earlier instructions.
  std::int64_t number = 0;
  std::string name;
};

/// The first function is the entry. Each has the signature `runtime::EntryPoint`.
using Routine = std::vector<std::vector<RoutineInst>>;

}  // namespace frit::loop
