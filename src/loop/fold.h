#pragma once

// Constant folding and algebraic identities, which the builder applies to each new instruction.

#include "loop/builder.h"

namespace frit::loop {

/// A simpler value with the same bits as the well-typed `inst`, or an absent one if there is none.
/// `inst` has no effects. It may be left in a canonical form, with a constant as its second operand.
[[nodiscard]] Val fold(Builder& builder, Inst& inst);

}  // namespace frit::loop
