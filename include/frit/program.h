#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "frit/graph.h"
#include "frit/schedule.h"
#include "frit/tensor.h"

namespace frit {

enum class Fusion : std::uint8_t {
  None,   ///< A kernel for each op.
  Basic,  ///< Elementwise chains, into and out of reductions.
  Full,   ///< Also stitched across reductions, with independent small kernels packed together.
};

/// Sends a result into the memory of an argument, whose old contents are what the whole graph reads.
struct Update {
  std::size_t result;
  std::size_t argument;
  Shape corner{};  ///< Where in the argument the result starts. Empty means at zero.
};

struct CompileOptions {
  Fusion fusion = Fusion::Full;
  /// Allows FMA contraction, reciprocals and unrounded 16-bit intermediates. NaN and infinity still hold.
  bool fast_math = false;
  /// A CPU level such as "x86-64-v3". Empty means FRIT_CPU_TARGET if that is set, and otherwise the host.
  std::string target{};
  /// Where the program runs. `target` must be empty for a GPU.
  Device device{};
  /// At most one for each argument. A run that throws on the CPU has updated nothing.
  std::vector<Update> updates{};
  /// Packs independent kernels into one launch whatever their size.
  bool packs_large = false;

  /// A kernel takes the first of these three that applies to it.
  Schedule schedule{};
  Hint hint{};
  Scheduler scheduler = Scheduler::Auto;
  Tuning tuning{};
};

/// One launch. The wording of the texts may change between releases.
struct KernelReport {
  std::vector<std::string> ops;   ///< The primitives that it computes.
  std::string stages;             ///< What it computes, over its axes.
  Schedule schedule;              ///< Its loops.
  std::string source;             ///< Its generated code.
  std::vector<std::string> cuts;  ///< Why it is apart from each kernel whose results it reads.
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
  std::string library{};  ///< The library call that runs in place of `source` whenever it can, if any.
  std::vector<std::string> notes{};  ///< What a hint, isl or the tuner did with it.
};

/// A value of the graph that the kernels compute, in which composed ops have become primitives.
struct NodeReport {
  int id;  ///< If it is in memory, the stages call it b<id>.
  std::string op;
  std::string name;  ///< Of an input. For a constant, its value.
  DType dtype;
  Shape shape;
  std::vector<int> operands;
  std::vector<int> kernels{};  ///< Those that compute it.
  bool is_output = false;
};

struct Report {
  std::string target;
  std::vector<KernelReport> kernels;  ///< In launch order.
  std::int64_t temporary_bytes = 0;   ///< What one run needs besides its arguments and results.
  std::vector<NodeReport> nodes{};    ///< Operands first.
  std::vector<std::string> notes{};   ///< The parts of a hint or a schedule that apply to no kernel.
};

[[nodiscard]] std::string to_string(const Report& report);

namespace runtime {
struct Executable;
}  // namespace runtime

/// A compiled graph. It is immutable, and any number of threads may run it at once.
///
/// On a GPU a run only queues work on `stream`, and an index out of range is reported by the next
/// `synchronize` or copy to the CPU.
class Program {
 public:
  /// Results at least this large must be 64-byte aligned when the caller provides them.
  static constexpr std::size_t kAlignedResultBytes = std::size_t{1} << 16;

  explicit Program(std::shared_ptr<const runtime::Executable> executable);

  /// Checks `inputs` against the graph's dtypes, shapes and strides and the program's device, and computes
  /// the results. That of an update is a view of its argument, which must overlap no other.
  [[nodiscard]] Tensors run(const Tensors& inputs, Stream stream = nullptr) const;

  /// Runs on bare addresses, with no checks. `outputs` are dense and overlap nothing else; that of an update
  /// is unused.
  void run_unchecked(std::span<const void* const> inputs, std::span<void* const> outputs,
                     Stream stream = nullptr) const;

  [[nodiscard]] Device device() const;
  [[nodiscard]] std::size_t num_launches() const;
  /// A rough count of the processor cycles in one run, to tell a tiny program from a long one.
  [[nodiscard]] std::int64_t estimated_cycles() const;

 private:
  std::shared_ptr<const runtime::Executable> executable_;
};

[[nodiscard]] Program compile(const Graph& graph, const CompileOptions& options = {});

/// What `compile` would make of the graph in a new process, before any kernel is generalised. Produces no
/// machine code, and needs no GPU.
[[nodiscard]] Report explain(const Graph& graph, const CompileOptions& options = {});

}  // namespace frit
