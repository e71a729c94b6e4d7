#pragma once

// The native form of a recording. The Python objects that it was made from keep everything here alive.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "bindings.h"
#include "handler.h"
#include "small_vector.h"

namespace frit::python {

enum class StepKind : std::uint8_t { Call, Launch, Return, Measure, Same, Type, Layout, Lengths };

/// The values of the symbols that the checks of layouts have found so far in a call.
using FoundLengths = SmallVector<std::int64_t, 16>;

/// A constant, or else the number of a register.
struct Operand {
  PyObject* constant;
  std::size_t index;
};

/// A read of a global, a cell, a class's attribute or a function's code, together with the check that
/// follows. Most steps of most recordings are such pairs, so they have a test of their own.
class Binding {
 public:
  Binding() = default;
  Binding(PyObject* holder, PyObject* key, PyObject* expected);

  [[nodiscard]] PyObject* expected() const { return expected_; }

  /// True only if the read would give the very object that the check expects. Otherwise both steps have to
  /// run.
  [[nodiscard]] bool is_unchanged() const {
    if (kind_ == Kind::Code) return PyFunction_GET_CODE(holder_) == expected_;
    if (kind_ == Kind::Cell) return PyCell_GET(holder_) == expected_;
    if (kind_ != Kind::Entry) return kind_ == Kind::Lookup && is_found_again();
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    Py_ssize_t position = position_;
    return PyDict_Next(holder_, &position, &key, &value) != 0 && key == key_ && value == expected_;
  }

 private:
  enum class Kind : std::uint8_t { None, Code, Cell, Entry, Lookup };

  [[nodiscard]] bool is_found_again() const;

  Kind kind_ = Kind::None;
  PyObject* holder_ = nullptr;
  PyObject* key_ = nullptr;
  PyObject* expected_ = nullptr;
  Py_ssize_t position_ = 0;  ///< Of an entry in its dict. Looking there is quicker than hashing.
};

class Steps;

/// A `frit._recording.tape.Step`.
struct Step {
  /// The C function of a built-in one, such as an accessor, which a replay can call without Python's
  /// dispatch.
  using Direct = PyObject* (*)(PyObject* module, PyObject* const* operands, Py_ssize_t count);
  static constexpr std::size_t kMostDirectOperands = 8;

  explicit Step(nb::handle step);

  /// For a check of a value: whether that passes. A layout then adds its symbols to `lengths`.
  [[nodiscard]] bool holds(PyObject* value, FoundLengths& lengths) const {
    if (kind == StepKind::Same) return value == subject || is_equal(value);
    return kind == StepKind::Type ? reinterpret_cast<PyObject*>(Py_TYPE(value)) == subject
                                  : has_layout(value, lengths);
  }

  StepKind kind;
  PyObject* subject;
  PyObject* keywords;
  PyObject* resumes;
  Direct direct = nullptr;
  Binding binding;
  std::vector<Operand> operands;
  std::vector<std::size_t> frees;
  std::shared_ptr<const Handler> handler;
  const Measure* measure = nullptr;
  const Steps* otherwise = nullptr;  ///< Where a failed check goes on.

 private:
  [[nodiscard]] bool is_equal(PyObject* value) const;
  [[nodiscard]] bool has_layout(PyObject* value, FoundLengths& lengths) const;
  [[nodiscard]] bool matches(std::span<const std::int64_t> words, std::size_t first,
                             FoundLengths& lengths) const;

  std::vector<std::int64_t> layout_;
  /// For each word of that: 0 if it is fixed, and otherwise the unit in which it is a symbol.
  std::vector<std::int64_t> units_;
  const void* dense_dtype_ = nullptr;
};

/// One straight run of steps. Python's subclass owns the steps and the runs that are attached to it.
class Steps {
 public:
  /// `count` registers have been filled before the first step.
  Steps(const nb::tuple& given, std::size_t count);

  std::vector<Step> steps;
  std::size_t num_registers;
  std::uint64_t last_use = ++clock;
  static inline std::uint64_t clock = 0;
};

}  // namespace frit::python
