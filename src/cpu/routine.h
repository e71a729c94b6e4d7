#pragma once

// Translates a routine into LLVM IR, and optimises that.

#include "loop/routine.h"
#include "target/target.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace frit::cpu {

/// Adds each function of the routine under its `function_symbol`.
void translate(const loop::Routine& routine, const Target& target, llvm::Module& module);

/// Does for a routine what a schedule and the builder do for a kernel.
void optimise(llvm::Module& module, llvm::TargetMachine& machine);

}  // namespace frit::cpu
