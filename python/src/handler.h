#pragma once

#include <memory>
#include <span>
#include <vector>

#include "array_inputs.h"
#include "bindings.h"
#include "driver/family.h"
#include "lengths.h"

namespace frit::python {

/// The executables of a graph. The GIL guards them.
class Compiled {
 public:
  /// The executable for one call, and its numbers.
  struct Chosen {
    /// Compiles it, with the GIL released, if there is none for these lengths yet.
    Chosen(const Compiled& compiled, CallLengths lengths);

    /// The graph's outputs, less the last ones, which are updates.
    [[nodiscard]] std::span<const runtime::Result> results() const {
      return std::span(executable->results).first(executable->results.size() - num_updates);
    }
    [[nodiscard]] bool has_overlap(std::span<const void* const> inputs) const {
      return num_updates > 0 && executable->overlaps.find(inputs, slots) >= 0;
    }
    [[nodiscard]] bool is_worth_releasing_gil() const;
    /// Allocates the results on the GPU, and queues the program there.
    [[nodiscard]] Tensors run_on_gpu(std::span<const void* const> inputs, Stream stream) const;

    runtime::Slots slots;
    driver::Family::Member executable;
    std::size_t num_updates;
  };

  Compiled(const Graph& graph, const CompileOptions& options);

  Device device;
  std::vector<std::size_t> updated;  ///< The positions of the arguments that it updates in place.

 private:
  mutable driver::Family family_;
};

/// How to answer calls of one signature: the native view of a `frit._calls.dispatch.Handler`.
class Handler {
 public:
  explicit Handler(nb::object handler);

  /// Adds the next of the arrays that `run` will be given.
  void add_input(ArrayInputs& given, nb::handle array) const {
    const std::size_t place = given.arrays().size();
    given.add_any(array, place < is_raw_.size() && is_raw_[place] == Py_True);
  }
  [[nodiscard]] nb::object run(const ArrayInputs& given, CallLengths lengths = {}) const;

  /// The Python `Handler`. This class owns no other reference: that object keeps the handles below alive.
  [[nodiscard]] nb::handle object() const { return self_; }

 private:
  [[nodiscard]] nb::object run_on_gpu(const ArrayInputs& given, CallLengths lengths) const;
  /// Calls `visit(array, is_constant)` for each input of the program: the call's arrays, and the constants.
  template <typename Visit>
  void for_each_input(const ArrayInputs& given, Visit visit) const;
  /// Whether the program would find each array that it updates where the caller has it, and writable.
  [[nodiscard]] bool can_write(const ArrayInputs& given) const;
  /// Runs the fallback program, which computes new contents for Python to copy into the arguments.
  [[nodiscard]] nb::object run_copying(const ArrayInputs& given, CallLengths lengths) const;

  nb::object self_;
  nb::handle answer_;
  const Compiled* compiled_;  ///< Null if the answer is a Python function.
  /// For each input of the program, its constant ndarray or None. Empty if the call gives them all.
  std::span<PyObject* const> constants_;
  std::span<PyObject* const> is_raw_;
  nb::handle recipe_;
  bool returns_numpy_;
  /// The copy on the GPU of each constant that is an ndarray. The GIL guards it.
  mutable std::vector<std::shared_ptr<void>> uploads_;
};

}  // namespace frit::python
