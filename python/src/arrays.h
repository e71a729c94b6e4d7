#pragma once

// NumPy arrays as the memory that programs read and write, through NumPy's C API.

#include "bindings.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL frit_numpy_api
#ifndef FRIT_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <optional>
#include <span>

#include "frit/scalar.h"
#include "frit/tensor.h"

namespace frit::python {

[[nodiscard]] inline PyArrayObject* as_array(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

/// The dtype of a descriptor of either byte order. Empty for a dtype that frit lacks.
[[nodiscard]] std::optional<DType> dtype_of(const PyArray_Descr* descr);
[[nodiscard]] nb::handle numpy_dtype(DType dtype);

/// Whether the address of each element is a multiple of its size.
[[nodiscard]] bool is_element_aligned(PyArrayObject* array);

/// Whether its elements are aligned, and in the machine's byte order.
[[nodiscard]] inline bool is_readable(PyArrayObject* array) {
  return PyArray_ISNOTSWAPPED(array) && is_element_aligned(array);
}

/// The ndarray itself if it `is_readable`, and otherwise a dense copy. Throws `TypeError` for a dtype that
/// frit lacks.
[[nodiscard]] nb::object readable(nb::handle array);

/// A tensor over a `readable` array. An axis of extent 1 gets its dense stride, so equal layouts match.
[[nodiscard]] Tensor view_of(nb::handle array);

/// The value of a NumPy scalar. Empty for any other object.
[[nodiscard]] std::optional<Scalar> scalar_of(nb::handle object);

/// An ndarray that keeps a dense tensor of the CPU alive.
[[nodiscard]] nb::object array_over(Tensor tensor);

/// A dense, writable, uninitialised ndarray, aligned as `Program::run_unchecked` needs.
[[nodiscard]] nb::object new_result(DType dtype, std::span<const std::int64_t> shape);

}  // namespace frit::python
