#pragma once

// Lengths in Python. One that varies is a `frit._core.Length`, and any other is an int.

#include <nanobind/stl/vector.h>

#include <span>
#include <vector>

#include "bindings.h"
#include "frit/length.h"
#include "runtime/abi/formula.h"

namespace frit::python {

/// The values of a trace's symbols in one call.
using CallLengths = std::span<const std::int64_t>;

/// `frit._core.Formula`: some lengths as functions of the symbols, and perhaps guards.
struct Measure {
  runtime::Formula formula;
  std::vector<runtime::Number> numbers;

  [[nodiscard]] bool holds(CallLengths lengths) const { return runtime::Slots().fill(formula, lengths); }
  /// The first of the numbers.
  [[nodiscard]] nb::object first(CallLengths lengths) const;
};

[[nodiscard]] bool length_from_python(nb::handle source, Length& length) noexcept;
[[nodiscard]] nb::object length_to_python(Length length);

}  // namespace frit::python

namespace nanobind::detail {

template <>
struct type_caster<frit::Length> {
  NB_TYPE_CASTER(frit::Length, const_name("int"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return frit::python::length_from_python(source, value);
  }

  static handle from_cpp(frit::Length length, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      return frit::python::length_to_python(length).release();
    } catch (...) {
      frit::python::raise_current_exception();
      return {};
    }
  }
};

template <>
struct type_caster<frit::Lengths> : list_caster<frit::Lengths, frit::Length> {};

}  // namespace nanobind::detail
