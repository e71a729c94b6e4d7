#pragma once

// Translates the loop IR into LLVM IR.

#include <string>

#include "loop/ir.h"
#include "target/target.h"

namespace llvm {
class Module;
}  // namespace llvm

namespace frit::cpu {

[[nodiscard]] inline bool is_x86(const Target& target) { return target.triple.starts_with("x86"); }

/// Adds `function` to `module` under `name`, with the signature of `runtime::EntryPoint`. The result is in
/// SSA form and ready for instruction selection: it needs no optimisation passes.
void translate(const loop::Function& function, const std::string& name, const Target& target,
               llvm::Module& module);

}  // namespace frit::cpu
