#pragma once

// The loop IR's type checker.

#include "loop/builder.h"

namespace frit::loop {

/// Throws `InternalError` unless `inst` and its operands have the types that its opcode asks for.
void check_types(const Builder& builder, const Inst& inst);

}  // namespace frit::loop
