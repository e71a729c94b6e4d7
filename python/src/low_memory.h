#pragma once

// Running out of memory must raise `MemoryError`. But nanobind converts arguments in functions that may not
// throw, and CPython loops for ever if it has no memory to unwind with. So a trace stops while some is left,
// and a `new` that fails gets a reserve.

namespace frit::python {

/// Makes a failing `new` in this module free the pooled memory, and then the reserve.
void handle_low_memory();

/// Throws `MemoryError` if memory is about to run out. Call it with the GIL, for each object that a trace
/// makes.
void check_spare_memory();

}  // namespace frit::python
