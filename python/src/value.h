#pragma once

// The type `frit._core.Value`. It is no nanobind class, because nanobind lists every instance in one table,
// and ends the process if that cannot grow. A trace makes millions.

#include <nanobind/nanobind.h>

#include "frit/graph.h"

namespace frit::python {

[[nodiscard]] nanobind::object make_value_type();
/// Null if `object` has another type.
[[nodiscard]] const Value* value_in(PyObject* object) noexcept;
/// A new reference, or null with an exception pending.
[[nodiscard]] PyObject* wrap_value(const Value& value) noexcept;

}  // namespace frit::python

namespace nanobind::detail {

template <>
struct type_caster<frit::Value> {
  using Value = frit::Value;
  static constexpr auto Name = const_name("frit._core.Value");  // NOLINT(readability-identifier-naming)
  template <typename>
  using Cast = const Value&;

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value = frit::python::value_in(source.ptr());
    return value != nullptr;
  }

  static handle from_cpp(const Value& result, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return frit::python::wrap_value(result);
  }

  template <typename>
  static constexpr bool can_cast() {
    return true;
  }

  explicit operator const Value&() const { return *value; }

  const Value* value = nullptr;
};

}  // namespace nanobind::detail
