#pragma once

// The CPU back end: loop IR to machine code through LLVM. No LLVM type shows here.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loop/ir.h"
#include "target/target.h"

namespace frit::cpu {

/// The target called `name`. An empty name means FRIT_CPU_TARGET if that is set, and otherwise the host.
/// Throws `ValueError`, listing the names, for an unknown one.
[[nodiscard]] Target find_target(std::string_view name = {});

[[nodiscard]] bool runs_here(const Target& target);

/// Every level that this machine can run, best first.
[[nodiscard]] std::vector<Target> runnable_targets();

/// Runs tasks `begin` to `end`. `scratch` is aligned to 64 bytes and belongs to the calling thread.
using Entry = void (*)(void* const* buffers, void* scratch, std::int64_t begin, std::int64_t end);

/// The functions as LLVM IR, for people to read. Unlike the two below, this runs LLVM's verifier.
[[nodiscard]] std::string llvm_source(std::span<const loop::Function> functions, const Target& target);
[[nodiscard]] std::string assembly(std::span<const loop::Function> functions, const Target& target);

/// An object file that holds the functions. Any number of threads may compile at once.
[[nodiscard]] std::string compile_object(std::span<const loop::Function> functions, const Target& target);

/// An object file of `compile_object`, ready to run. Its memory is freed with it.
/// Throws `ValueError` if this machine cannot run the object's target.
class Code {
 public:
  Code(const std::string& object, std::size_t num_functions);
  /// For another process, such as an emulator, that copies `bytes` to the start of a page. `find` gives the
  /// address that a function of the C library has there, or null.
  Code(const std::string& object, std::size_t num_functions,
       const std::function<void*(const std::string&)>& find);
  ~Code();
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  [[nodiscard]] Entry entry(std::size_t function) const { return entries_[function]; }
  [[nodiscard]] std::string_view bytes() const;

 private:
  struct Memory;
  std::unique_ptr<Memory> memory_;
  std::vector<Entry> entries_;
};

}  // namespace frit::cpu
