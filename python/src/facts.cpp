#include "facts.h"

#include <bit>
#include <optional>

#include "array_inputs.h"
#include "arrays.h"
#include "gpu_array.h"

namespace frit::python {
namespace {

bool has_same_bits(double a, double b) {
  return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b);
}

bool add_layout_on_cpu(PyArrayObject* array, Layout& layout) {
  const std::optional<DType> dtype = dtype_of(PyArray_DESCR(array));
  if (!dtype) return false;
  const bool is_dense = PyArray_IS_C_CONTIGUOUS(array);
  layout.push_back((static_cast<std::int64_t>(*dtype) << 3) | (is_dense ? 4 : 0) |
                   (PyArray_ISNOTSWAPPED(array) ? 2 : 0) | (is_element_aligned(array) ? 1 : 0));
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) layout.push_back(PyArray_DIM(array, axis));
  for (int axis = 0; axis < PyArray_NDIM(array) && !is_dense; ++axis)
    layout.push_back(PyArray_DIM(array, axis) > 1 ? PyArray_STRIDE(array, axis) : 0);
  return true;
}

void add_layout_on_gpu(const Tensor& tensor, Layout& layout) {
  layout.push_back(-1 - (tensor.device().index() * kNumDTypes + static_cast<std::int64_t>(tensor.dtype())));
  for (const std::int64_t extent : tensor.shape()) layout.push_back(extent);
  for (std::size_t axis = 0; axis < tensor.shape().size(); ++axis)
    layout.push_back(tensor.shape()[axis] > 1 ? tensor.strides()[axis] * size_of(tensor.dtype()) : 0);
}

}  // namespace

bool is_same(PyObject* a, PyObject* b) {
  if (a == b) return true;
  if (Py_TYPE(a) != Py_TYPE(b)) return false;
  if (PyFloat_CheckExact(a)) return has_same_bits(PyFloat_AS_DOUBLE(a), PyFloat_AS_DOUBLE(b));
  if (PyLong_CheckExact(a) || PyUnicode_CheckExact(a) || PyBytes_CheckExact(a) || PyArray_DescrCheck(a))
    return nb::handle(a).equal(nb::handle(b));
  if (PyComplex_CheckExact(a)) {
    return has_same_bits(PyComplex_RealAsDouble(a), PyComplex_RealAsDouble(b)) &&
           has_same_bits(PyComplex_ImagAsDouble(a), PyComplex_ImagAsDouble(b));
  }
  if (PyTuple_CheckExact(a)) {
    if (PyTuple_GET_SIZE(a) != PyTuple_GET_SIZE(b)) return false;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(a); ++i) {
      if (!is_same(PyTuple_GET_ITEM(a, i), PyTuple_GET_ITEM(b, i))) return false;
    }
    return true;
  }
  const std::optional<Scalar> first = scalar_of(a);
  const std::optional<Scalar> second = scalar_of(b);
  return first && second && first->bits() == second->bits();
}

const void* dtype_if_dense(std::span<const std::int64_t> layout) {
  const bool is_dense = layout[0] == reinterpret_cast<std::int64_t>(&PyArray_Type) && (layout[1] & 7) == 7;
  return is_dense ? numpy_dtype(static_cast<DType>(layout[1] >> 3)).ptr() : nullptr;
}

bool add_layout(PyObject* value, Layout& layout) {
  layout.push_back(reinterpret_cast<std::int64_t>(Py_TYPE(value)));
  if (PyArray_CheckExact(value)) return add_layout_on_cpu(as_array(value), layout);
  if (!PyObject_TypeCheck(value, ArrayClass::type)) return false;
  const nb::handle memory = ArrayClass::memory_of(value);
  if (PyArray_Check(memory.ptr())) return add_layout_on_cpu(as_array(memory), layout);
  const GpuArray* const on_gpu = GpuArray::from(memory);
  if (on_gpu != nullptr) add_layout_on_gpu(on_gpu->tensor(), layout);
  return on_gpu != nullptr;
}

}  // namespace frit::python
