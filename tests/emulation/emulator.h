#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "driver/pipeline.h"
#include "protocol.h"

namespace frit::emulation {

/// A runner under qemu-user. Code is compiled and linked here, by frit's own loader, and runs there. If the
/// runner dies, every function throws.
class Emulator {
 public:
  /// `architecture` and `processor` are in qemu's words.
  Emulator(const std::string& architecture, const std::string& processor);
  ~Emulator();
  Emulator(const Emulator&) = delete;
  Emulator& operator=(const Emulator&) = delete;

  /// Runs the lowered graph, on AArch64 with each buffer ending at a guard page. The inputs stay as they
  /// are.
  [[nodiscard]] Tensors run(const Graph& graph, const driver::LoweredProgram& lowered, const Tensors& inputs);

 private:
  void receive(void* message, std::size_t bytes) const;
  Word call(Word function, std::array<Word, 4> arguments);
  Word find(const std::string& name);

  /// Shared memory, as the runner addresses it. It starts as a copy of `contents`, if there are any.
  char* allocate(std::int64_t bytes, std::int64_t alignment, const void* contents = nullptr);
  [[nodiscard]] char* here(const void* there) const;

  void run_section(const driver::LoweredSection& section, const Target& target, const runtime::Frame& frame);

  pid_t runner_ = 0;
  int channel_ = -1;
  char* shared_ = nullptr;
  Word used_ = 0;
  Greeting greeting_{};
  Word protect_ = 0;
  bool has_guards_;
};

}  // namespace frit::emulation
