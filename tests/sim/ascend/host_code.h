#pragma once

// A kernel as machine code for the host, compiled in this process by LLVM.

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "lowering.h"

namespace llvm::orc {
class LLJIT;
}  // namespace llvm::orc

namespace frit::sim::npu {

class HostCode {
 public:
  HostCode(const std::string& source, bool optimises);
  ~HostCode();
  HostCode(const HostCode&) = delete;
  HostCode& operator=(const HostCode&) = delete;

  [[nodiscard]] const Signature& signature() const { return signature_; }

  /// Runs one block, given a word for each parameter of the lowered function. A `Core` must exist, and its
  /// faults are thrown through the code.
  void call(std::span<const std::int64_t> words) const { entry_(words.data()); }

 private:
  Signature signature_;
  std::unique_ptr<llvm::orc::LLJIT> jit_;
  void (*entry_)(const std::int64_t*) = nullptr;
};

}  // namespace frit::sim::npu
