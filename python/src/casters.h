#pragma once

// How nanobind passes frit's small value types.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "lengths.h"
#include "value.h"

namespace nanobind::detail {

/// A `DType` is a `numpy.dtype`.
template <>
struct type_caster<frit::DType> {
  NB_TYPE_CASTER(frit::DType, const_name("numpy.dtype"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (!PyArray_DescrCheck(source.ptr())) return false;
    try {
      value = frit::python::dtype_of(reinterpret_cast<PyArray_Descr*>(source.ptr())).value();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  static handle from_cpp(frit::DType dtype, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      return frit::python::numpy_dtype(dtype).inc_ref();
    } catch (...) {
      frit::python::raise_current_exception();
      return {};
    }
  }
};

/// A `Scalar` is a NumPy scalar.
template <>
struct type_caster<frit::Scalar> {
  NB_TYPE_CASTER(frit::Scalar, const_name("numpy.generic"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      value = frit::python::scalar_of(source).value();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }
};

}  // namespace nanobind::detail
