#pragma once

// Running compiled programs.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "frit/length.h"
#include "frit/tensor.h"

namespace frit {

/// Writes a result into an argument's memory. Every read in the graph still sees the old contents.
struct Update {
  std::size_t result;
  std::size_t argument;
  Lengths corner{};  ///< Where in the argument the result starts. Empty means at zero.
};

namespace runtime {
struct Executable;
}  // namespace runtime

/// How a run fits in with a library that has its own streams and memory.
struct RunOptions {
  Stream stream = nullptr;
  /// `Program::scratch_bytes` of a GPU's memory, aligned to 256 bytes, which the run's work on `stream` may
  /// overwrite. If it is null, the run takes them from frit's pool.
  void* scratch = nullptr;
  /// Makes a run on a GPU wait for its index checks, if it has any, and throw `IndexError` if one fails. It
  /// does not wait for the kernels after those, nor while a CUDA graph captures `stream`.
  bool awaits_checks = false;
};

/// A compiled graph. It is immutable, and any number of threads may run it at once.
///
/// On a GPU a run only queues work on `stream`, and an index out of range is reported by the next
/// `synchronize` or copy to the CPU. A CUDA graph can capture a run that is like an earlier one.
class Program {
 public:
  /// Results at least this large must be 64-byte aligned when the caller provides them.
  static constexpr std::size_t kAlignedResultBytes = std::size_t{1} << 16;

  explicit Program(std::shared_ptr<const runtime::Executable> executable);

  /// Checks `inputs` against the graph's dtypes, shapes and strides and the program's device, and computes
  /// the results. An update's result is a view of its argument, which must overlap no other argument.
  [[nodiscard]] Tensors run(const Tensors& inputs, Stream stream = nullptr) const;

  /// Runs on bare addresses, with no checks. `outputs` are dense and overlap nothing; an update's is unused.
  void run_unchecked(std::span<const void* const> inputs, std::span<void* const> outputs,
                     Stream stream = nullptr) const;
  void run_unchecked(std::span<const void* const> inputs, std::span<void* const> outputs,
                     const RunOptions& options) const;

  [[nodiscard]] Device device() const;
  /// The size of `RunOptions::scratch`. It is 0 on any device but a GPU.
  [[nodiscard]] std::size_t scratch_bytes() const;
  [[nodiscard]] std::size_t num_launches() const;
  /// A rough count of the processor cycles in one run, to tell a tiny program from a long one.
  [[nodiscard]] std::int64_t estimated_cycles() const;

 private:
  std::shared_ptr<const runtime::Executable> executable_;
};

/// Sets how many threads run a kernel, the caller's included. Results do not depend on it.
void set_num_threads(int count);

/// Unless set: FRIT_NUM_THREADS, or else what the affinity mask and the cgroup's CPU quota allow.
[[nodiscard]] int get_num_threads();

struct CacheInfo {
  std::int64_t compiles = 0;      ///< Kernels that this process has turned into machine code.
  std::int64_t hits = 0;          ///< Kernels that it found in memory.
  std::int64_t kernels = 0;       ///< Kernels in memory now.
  std::int64_t pooled_bytes = 0;  ///< Freed memory that is kept for reuse, on all devices.
  std::int64_t disk_hits = 0;     ///< Kernels that it loaded from the disk cache.
  std::string disk_folder{};      ///< Empty if the disk cache is turned off or unusable.
  std::int64_t disk_bytes = 0;
};

// These two are part of the compiler, so a program that links the runtime library alone does not have them.

[[nodiscard]] CacheInfo cache_info();

/// Drops cached kernels and pooled memory. Existing programs keep working, and the disk cache stays.
void clear_caches();

}  // namespace frit
