#include "array_inputs.h"

#include <utility>

#include "arrays.h"
#include "frit/error.h"
#include "gpu_array.h"

namespace frit::python {

nb::handle ArrayInputs::add(nb::handle original, nb::handle array, bool is_raw) {
  const bool is_on_gpu = !PyArray_Check(array.ptr());
  if (is_on_gpu && GpuArray::from(array) == nullptr)
    throw TypeError("an Array holds no memory; make arrays with asarray");
  nb::object input = is_on_gpu || is_raw ? nb::borrow(array) : readable(array);
  has_gpu_arrays_ = has_gpu_arrays_ || is_on_gpu;
  has_copies_ = has_copies_ || !input.is(array);
  originals_.push_back(nb::borrow(original));
  arrays_.push_back(std::move(input));
  return arrays().back();
}

void ArrayInputs::add_any(nb::handle original, bool is_raw) {
  PyObject* const object = original.ptr();
  if (PyArray_Check(object)) {
    add(original, original, is_raw);
  } else if (PyFloat_CheckExact(object)) {
    add(original, checked(PyArray_FROM_OT(object, NPY_DOUBLE)));
  } else if (PyObject_TypeCheck(object, ArrayClass::type)) {
    add(original, ArrayClass::memory_of(object), is_raw);
  } else if (PyArray_IsScalar(object, Generic)) {
    add(original, checked(PyArray_FromScalar(object, nullptr)));
  } else {
    throw TypeError("a program was given something other than an array");
  }
}

}  // namespace frit::python
