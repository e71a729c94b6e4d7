#pragma once

// A compiled program as plain data: its signature, its machine code, and the order in which to launch that.
// The driver makes one, and the runtime runs it with no help from the compiler.

#include <atomic>
#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "runtime/abi/entry_point.h"
#include "runtime/abi/formula.h"
#include "runtime/arguments.h"
#include "runtime/cuda/wave.h"

namespace frit::ascend {
class Binary;
}  // namespace frit::ascend

namespace frit::cuda {
class Matmuls;
class Module;
}  // namespace frit::cuda

namespace frit::runtime {

/// Where a kernel finds one of its buffers. A generalised kernel's numbers are passed in buffer slots too.
struct Location {
  enum class Kind : std::uint8_t { Input, Output, Temporary, Status, Number };

  Kind kind;
  Number at = 0;  ///< An input's or output's position, a temporary's offset, or the number itself.
};

/// The memory of one run.
struct Frame {
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  void* temporaries;
  void* status;
  const Slots& slots;

  [[nodiscard]] void* operator[](Location location) const {
    const std::int64_t at = slots[location.at];
    switch (location.kind) {
      case Location::Kind::Input: return const_cast<void*>(inputs[at]);
      case Location::Kind::Output: return outputs[at];
      case Location::Kind::Temporary: return static_cast<char*>(temporaries) + at;
      case Location::Kind::Number: return std::bit_cast<void*>(at);
      case Location::Kind::Status: break;
    }
    return status;
  }
};

struct CpuWork {
  /// The tasks of one loop nest of one section.
  struct Job {
    EntryPoint entry;
    std::size_t buffers;  ///< Where its buffers start in `CpuWork::buffers`.
    Number begin;         ///< Its tasks, in the numbering of its wave.
    Number end;
  };

  /// Jobs that may run at once. Each wave finishes on every thread before the next starts.
  struct Wave {
    std::vector<Job> jobs;
    Number cycles = 0;
    bool writes_argument = false;  ///< From the first such wave on, a run cannot be stopped.
  };

  std::vector<Location> buffers;
  std::vector<Wave> waves;
  Number scratch_bytes = 0;
  std::vector<std::shared_ptr<const void>> owners{};  ///< Of the memory that the jobs' entries point into.
  /// Up to this estimate, runs have been too quick to need interrupting. No result depends on it.
  std::shared_ptr<std::atomic<std::int64_t>> quick_cycles = std::make_shared<std::atomic<std::int64_t>>(0);
};

/// The kernels of one launch, loaded on a GPU.
struct CudaCode {
  struct Buffer {
    Location location;
    int alignment;  ///< The alignment in bytes that the code assumes.
  };

  std::shared_ptr<const cuda::Module> module;
  std::vector<cuda::Wave> waves;
  std::vector<Buffer> buffers;
};

/// Which of the caller's buffers are aligned only to their elements, and so rule out wide accesses.
struct Misaligned {
  bool inputs = false;
  bool outputs = false;
};

struct CudaLaunch {
  /// For aligned buffers. Its module may be null if there is a `library`.
  CudaCode code;
  /// Optional. It runs in place of the kernels wherever cuBLASLt accepts the buffers.
  std::shared_ptr<const cuda::Matmuls> library{};
  std::vector<Location> matrices{};  ///< In the order of `LibraryMatmul::matrices`.
  /// Optional. Supplies code for the rare run whose buffers neither of the above can serve, so that the
  /// driver need not compile every variant in advance. Without it such a run throws `ValueError`.
  std::function<const CudaCode&(Misaligned)> variant{};
};

struct CudaWork {
  std::vector<CudaLaunch> launches;
  /// Where among the temporaries a run keeps a status of its own, which it clears first.
  std::optional<Location> own_status{};
  /// A run's memory holds the temporaries, and from `workspace_offset` on, what one launch at a time needs:
  /// the library's workspace, or a table of addresses.
  Number workspace_offset = 0;
  Number scratch_bytes = 0;
  /// Once this many launches are done, no other can report a bad index. 0 if none can.
  std::size_t checking_launches = 0;
};

struct AscendLaunch {
  /// A place within an input, an output or a temporary.
  struct Array {
    Location location;
    std::int64_t offset = 0;  ///< In bytes.
  };

  /// `count` int64s that the launch leaves: zeros, or else indices that lay outside an axis of this `extent`.
  struct Check {
    Array record;
    std::int64_t count;
    std::int64_t extent;
  };

  std::shared_ptr<const ascend::Binary> binary;
  int blocks = 1;
  std::vector<Array> arrays{};  ///< In the order of its parameters.
  std::vector<Check> checks{};
};

struct AscendWork {
  std::vector<AscendLaunch> launches;
};

/// The part of an executable that differs between devices.
using Work = std::variant<CpuWork, CudaWork, AscendWork>;

struct Result {
  DType dtype;
  std::vector<Number> shape;
  std::optional<std::size_t> argument{};  ///< The one that it is written into, if it is an update...
  Number offset = 0;                      ///< ...and from which element on.

  [[nodiscard]] Shape shape_in(const Slots& slots) const;
};

struct Executable {
  /// Gives the numbers that vary, for the lengths that the executable serves. Empty if it has fixed shapes.
  Formula formula{};
  Device device{};
  std::vector<Parameter> parameters{};
  std::vector<Result> results{};
  OverlapCheck overlaps{};
  std::size_t num_launches = 0;
  Number temporary_bytes = 0;
  Number cycles = 0;
  Work work{};
};

/// One call: an executable, and the slots that its formula has filled.
struct Call {
  const Executable& executable;
  const Slots& slots;
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  const RunOptions& options;
};

/// `Program::run_unchecked`, and the same for each kind of `Executable::work`.
void run(const Call& call);
void run(const CpuWork& work, const Call& call);
void run(const CudaWork& work, const Call& call);
void run(const AscendWork& work, const Call& call);

/// `Program::run`, for inputs that are known to be what the executable takes.
[[nodiscard]] Tensors run(const Executable& executable, const Slots& slots, const Tensors& inputs,
                          Stream stream);

}  // namespace frit::runtime
