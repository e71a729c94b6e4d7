#pragma once

// A kernel's MLIR to LLVM IR for the host, by MLIR's own passes.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace frit::sim::npu {

/// What the kernel is called once lowered. Its own name might be that of a function of the C library.
inline constexpr const char* kLoweredName = "sim_kernel";

struct Signature {
  std::string name;
  std::vector<std::int64_t> element_bytes{};  ///< Of each array.
};

/// Fails, with MLIR's diagnostics, unless `source` is one valid function in the form that the vendor's
/// compiler takes. Fills in `signature`.
[[nodiscard]] std::unique_ptr<llvm::Module> lower(const std::string& source, llvm::LLVMContext& context,
                                                  Signature& signature);

}  // namespace frit::sim::npu
