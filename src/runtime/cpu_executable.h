#pragma once

#include <memory>
#include <vector>

#include "cpu/backend.h"
#include "runtime/executable.h"

namespace frit::runtime {

/// One nest of one section.
struct Job {
  cpu::Entry entry;
  std::size_t buffers;  ///< Where its buffers start in `CpuExecutable::buffers`.
  std::int64_t begin;   ///< Its tasks, in the numbering of its wave.
  std::int64_t end;
};

/// Jobs that may run at once. A launch is one wave, or several with barriers between.
struct Wave {
  std::vector<Job> jobs;
  std::int64_t cycles = 0;
};

struct CpuExecutable final : Executable {
  void run(std::span<const void* const> inputs, std::span<void* const> outputs, Stream stream) const override;

  std::vector<Location> buffers;
  std::vector<Wave> waves;
  std::vector<std::shared_ptr<const cpu::Code>> code;  ///< Keeps the jobs' entries alive.
  std::int64_t scratch_bytes = 0;
};

/// Equal for functions that share their machine code.
[[nodiscard]] std::size_t code_hash(std::span<const loop::Function> functions, const Target& target);

/// Machine code for each list of functions, from the cache if it is there.
[[nodiscard]] std::vector<std::shared_ptr<const cpu::Code>> cpu_code(
    const std::vector<std::span<const loop::Function>>& units, const Target& target);

}  // namespace frit::runtime
