#define FRIT_DEFINE_NUMPY_API
#include "arrays.h"

#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "frit/error.h"
#include "frit/program.h"
#include "support/allocator.h"
#include "support/format.h"

namespace frit::python {
namespace {

static_assert(std::is_same_v<npy_intp, std::int64_t>, "a Shape is passed to NumPy as it is");

/// NumPy's descriptor of a dtype. Each is looked up at its first use, so that ml_dtypes, which defines
/// bfloat16 and is slow to import, is loaded only by a program that needs it.
PyArray_Descr* descriptor(DType dtype) {
  static std::array<PyArray_Descr*, kNumDTypes> descriptors;  // Never released.
  PyArray_Descr*& found = descriptors[static_cast<int>(dtype)];
  if (found == nullptr) [[unlikely]] {
    if (dtype == DType::BF16) nb::module_::import_("ml_dtypes");
    const nb::str name(std::string(name_of(dtype)).c_str());
    if (PyArray_DescrConverter(name.ptr(), &found) == NPY_FAIL) throw nb::python_error();
  }
  return found;
}

/// The descriptor with a new reference, for the NumPy functions that steal one.
PyArray_Descr* new_reference(DType dtype) {
  Py_INCREF(descriptor(dtype));
  return descriptor(dtype);
}

DType integer_of_size(DType narrowest, npy_intp bytes) {
  return static_cast<DType>(static_cast<int>(narrowest) + std::countr_zero(static_cast<unsigned>(bytes)));
}

nb::object new_array(DType dtype, std::span<const std::int64_t> shape, void* data) {
  return checked(PyArray_NewFromDescr(&PyArray_Type, new_reference(dtype), static_cast<int>(shape.size()),
                                      shape.data(), nullptr, data, data != nullptr ? NPY_ARRAY_CARRAY : 0,
                                      nullptr));
}

template <typename Owner>
nb::object owning_array(DType dtype, std::span<const std::int64_t> shape, void* data,
                        std::unique_ptr<Owner> owner) {
  nb::object array = new_array(dtype, shape, data);
  nb::capsule base(owner.release(), [](void* held) noexcept { delete static_cast<Owner*>(held); });
  if (PyArray_SetBaseObject(as_array(array), base.release().ptr()) < 0) throw nb::python_error();
  return array;
}

}  // namespace

std::optional<DType> dtype_of(const PyArray_Descr* descr) {
  const int type = descr->type_num;
  if (type == NPY_FLOAT) return DType::F32;
  if (type == NPY_DOUBLE) return DType::F64;
  if (type == NPY_HALF) return DType::F16;
  if (type == NPY_BOOL) return DType::Bool;
  if (PyTypeNum_ISSIGNED(type)) return integer_of_size(DType::I8, PyDataType_ELSIZE(descr));
  if (PyTypeNum_ISUNSIGNED(type)) return integer_of_size(DType::U8, PyDataType_ELSIZE(descr));
  if (PyDataType_ELSIZE(descr) == 2 && type == descriptor(DType::BF16)->type_num) return DType::BF16;
  return std::nullopt;
}

nb::handle numpy_dtype(DType dtype) { return reinterpret_cast<PyObject*>(descriptor(dtype)); }

bool is_element_aligned(PyArrayObject* array) {
  if (PyArray_IS_C_CONTIGUOUS(array))
    return (reinterpret_cast<npy_intp>(PyArray_DATA(array)) & (PyArray_ITEMSIZE(array) - 1)) == 0;
  auto offsets = reinterpret_cast<npy_intp>(PyArray_DATA(array));
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_DIM(array, axis) > 1) offsets |= PyArray_STRIDE(array, axis);
  }
  return (offsets & (PyArray_ITEMSIZE(array) - 1)) == 0;
}

nb::object readable(nb::handle array) {
  PyArrayObject* source = as_array(array);
  const std::optional<DType> dtype = dtype_of(PyArray_DESCR(source));
  if (!dtype) {
    throw TypeError(
        text("arrays of dtype {} are not supported; convert to a bool, integer or real float dtype",
             nb::str(nb::object(array.attr("dtype"))).c_str()));
  }
  if (is_readable(source)) return nb::borrow(array);
  // NumPy releases the GIL while it copies.
  return checked(sleeping_at_exit([&] {
    return PyArray_FromArray(source, new_reference(*dtype), NPY_ARRAY_CARRAY | NPY_ARRAY_ENSURECOPY);
  }));
}

Tensor view_of(nb::handle array) {
  PyArrayObject* source = as_array(array);
  const Shape shape(PyArray_DIMS(source), PyArray_DIMS(source) + PyArray_NDIM(source));
  Strides strides = dense_strides(shape);
  if (!PyArray_IS_C_CONTIGUOUS(source)) {
    for (int axis = 0; axis < PyArray_NDIM(source); ++axis) {
      if (shape[axis] > 1) strides[axis] = PyArray_STRIDE(source, axis) / PyArray_ITEMSIZE(source);
    }
  }
  return {PyArray_DATA(source), dtype_of(PyArray_DESCR(source)).value(), shape, strides};
}

std::optional<Scalar> scalar_of(nb::handle object) {
  if (!PyArray_IsScalar(object.ptr(), Generic)) return std::nullopt;
  const nb::object array = checked(PyArray_FromScalar(object.ptr(), nullptr));
  const std::optional<DType> dtype = dtype_of(PyArray_DESCR(as_array(array)));
  if (!dtype) return std::nullopt;
  std::uint64_t bits = 0;
  std::memcpy(&bits, PyArray_DATA(as_array(array)), size_of(*dtype));
  return Scalar::from_bits(*dtype, bits);
}

nb::object array_over(Tensor tensor) {
  auto owner = std::make_unique<Tensor>(std::move(tensor));
  const Tensor& kept = *owner;
  return owning_array(kept.dtype(), kept.shape(), kept.data(), std::move(owner));
}

nb::object new_result(DType dtype, std::span<const std::int64_t> shape) {
  std::size_t bytes = size_of(dtype);
  for (const std::int64_t extent : shape) bytes *= extent;
  if (bytes < Program::kAlignedResultBytes) return new_array(dtype, shape, nullptr);

  auto memory = std::make_unique<Allocation>(allocate(bytes));
  void* const data = memory->get();
  return owning_array(dtype, shape, data, std::move(memory));
}

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

}  // namespace frit::python
