#pragma once

// The executables of one graph. If its lengths vary, each serves a range of them, and is compiled when a call
// first falls into that range.

#include <memory>
#include <span>
#include <vector>

#include "frit/program.h"
#include "length/rebinding.h"
#include "runtime/executable.h"

namespace frit::driver {

/// `lengths` are always the values of the symbols of the graph's trace, and pass that trace's guards.
class Family {
 public:
  using Member = std::shared_ptr<const runtime::Executable>;

  /// Compiles for the samples. It keeps nothing that the trace can still change.
  Family(const Graph& graph, CompileOptions options);

  /// The member that serves these lengths, whose numbers are then in `slots`. Null if there is none yet.
  [[nodiscard]] Member find(std::span<const std::int64_t> lengths, runtime::Slots& slots);
  /// A new member for them. Only this may be called from several threads at once.
  [[nodiscard]] Member compile(std::span<const std::int64_t> lengths, runtime::Slots& slots) const;
  void add(Member member);

 private:
  Graph graph_;  ///< Empty unless its lengths vary.
  CompileOptions options_;
  std::vector<Member> members_;  ///< The most recently used first.
};

/// The graph and the options with the lengths of one call. In the `mode` Fix, they are plain numbers.
struct Instance {
  Instance(const Graph& original, CompileOptions given, std::span<const std::int64_t> lengths,
           length::Rebinding::Mode mode);

  Graph graph;
  CompileOptions options;
};

}  // namespace frit::driver
