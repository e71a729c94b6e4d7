#pragma once

// Translates the loop IR into LLVM IR.

#include <cstdint>
#include <span>
#include <string>

#include "loop/ir.h"
#include "target/target.h"

namespace llvm {
class Function;
class Module;
class Value;
}  // namespace llvm

namespace frit::cpu {

class Emitter;

/// The parameters of `runtime::EntryPoint`.
enum Parameter : std::uint8_t { kBuffers, kScratchMemory, kBegin, kEnd };

[[nodiscard]] inline bool is_x86(const Target& target) { return target.triple.starts_with("x86"); }

/// Adds an empty function with the signature of `runtime::EntryPoint`.
[[nodiscard]] llvm::Function& add_entry_point(const std::string& name, const Target& target,
                                              llvm::Module& module);

/// Emits a function of Parameters where `ir` stands, and gives its Result.
[[nodiscard]] llvm::Value* translate_in_place(const loop::Function& function, Emitter& ir,
                                              std::span<llvm::Value* const> operands);

/// Adds `function` to `module` under `name`, with the signature of `runtime::EntryPoint`. The result is in
/// SSA form and ready for instruction selection: it needs no optimisation passes.
void translate(const loop::Function& function, const std::string& name, const Target& target,
               llvm::Module& module);

}  // namespace frit::cpu
