#pragma once

// Loop IR to machine code through LLVM. No LLVM type shows here.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loop/ir.h"
#include "loop/routine.h"
#include "runtime/executable.h"
#include "target/target.h"

namespace frit::cpu {

/// The functions as LLVM IR, for people to read. Unlike the two below, this runs LLVM's verifier.
[[nodiscard]] std::string llvm_source(std::span<const loop::Function> functions, const Target& target);
[[nodiscard]] std::string assembly(std::span<const loop::Function> functions, const Target& target);

/// An object file that holds the functions. Any number of threads may compile at once.
[[nodiscard]] std::string compile_object(std::span<const loop::Function> functions, const Target& target);

[[nodiscard]] std::string llvm_source(const loop::Routine& routine, const Target& target);
[[nodiscard]] std::string compile_object(const loop::Routine& routine, const Target& target);

/// An object file of `compile_object`, ready to run. Its memory is freed with it.
/// Throws `ValueError` if this machine cannot run the object's target.
class Code {
 public:
  /// With `find`, relocates the code for another process, such as an emulator, that copies `bytes` to the
  /// start of a page. `find` gives the address that a function of the C library has there, or null.
  Code(const std::string& object, std::size_t num_functions,
       const std::function<void*(const std::string&)>& find = {});
  ~Code();
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  [[nodiscard]] runtime::EntryPoint entry(std::size_t function) const { return entries_[function]; }
  [[nodiscard]] std::string_view bytes() const;

 private:
  struct Memory;
  std::unique_ptr<Memory> memory_;
  std::vector<runtime::EntryPoint> entries_;
};

}  // namespace frit::cpu
