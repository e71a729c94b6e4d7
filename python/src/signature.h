#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "array_inputs.h"
#include "bindings.h"
#include "small_vector.h"

namespace frit::python {

class GpuArray;

/// How a function takes its arguments: the native view of a `frit._calls.dispatch.Policy`.
struct Policy {
  explicit Policy(nb::object policy);

  nb::object self;
  nb::object static_arguments;  ///< A frozenset of positions and keywords. Null if there are none.
  bool run_time_floats;
};

/// The arguments of a vectorcall.
struct Arguments {
  PyObject* const* values;
  Py_ssize_t num_positional;
  PyObject* keywords;  ///< A tuple, or null.

  [[nodiscard]] Py_ssize_t num_keywords() const {
    return keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0;
  }
};

/// The arguments of one call, split into the arrays that a program reads and a key of everything else that
/// tracing could see. Containers are walked depth first, in the order of `frit._base.trees`.
class Signature {
 public:
  Signature(const Policy& policy, const Arguments& arguments);

  /// Two calls have the same key if their words match and their objects compare equal.
  [[nodiscard]] std::span<const std::uint64_t> words() const { return words_.items(); }
  [[nodiscard]] std::span<PyObject* const> objects() const { return objects_.items(); }
  [[nodiscard]] std::size_t hash() const;

  [[nodiscard]] const ArrayInputs& inputs() const { return inputs_; }

 private:
  enum class Tag : std::uint8_t;

  void add_argument(nb::handle value, Py_ssize_t position, nb::handle keyword);
  void add(nb::handle value, int depth);
  bool add_if_array(nb::handle value, int depth);
  void add_array(Tag tag, nb::handle original, nb::handle array);
  void add_gpu_array(Tag tag, const GpuArray& array);
  void add_container(nb::handle container, int depth);
  void add_adapted(nb::handle value, int depth);
  void add_by_equality(nb::handle value);
  void add_type(nb::handle value);
  void add_word(Tag tag, std::uint64_t payload = 0);

  const Policy& policy_;
  SmallVector<std::uint64_t, 256> words_;
  References objects_;
  ArrayInputs inputs_;

  // The argument being walked.
  Py_ssize_t position_ = 0;
  nb::handle keyword_;
  bool is_static_ = false;
};

}  // namespace frit::python
