#include "value.h"

#include <array>
#include <memory>

#include "bindings.h"
#include "casters.h"
#include "low_memory.h"

namespace frit::python {
namespace {

struct ValueObject {
  PyObject base;
  Value value;
};

PyTypeObject* value_type = nullptr;

Value& held_by(PyObject* self) { return reinterpret_cast<ValueObject*>(self)->value; }

PyObject* value_dtype(PyObject* self, void* /*closure*/) {
  return nb::detail::make_caster<DType>::from_cpp(held_by(self).dtype(), nb::rv_policy::copy, nullptr).ptr();
}

PyObject* value_shape(PyObject* self, void* /*closure*/) {
  const Lengths& shape = held_by(self).lengths();
  nb::object extents = nb::steal(PyTuple_New(std::ssize(shape)));
  for (Py_ssize_t axis = 0; extents && axis < std::ssize(shape); ++axis) {
    PyObject* const extent =
        shape[axis].varies()
            ? nb::detail::make_caster<Length>::from_cpp(shape[axis], nb::rv_policy::copy, nullptr).ptr()
            : PyLong_FromLongLong(shape[axis].sample());
    if (extent == nullptr) return nullptr;
    PyTuple_SET_ITEM(extents.ptr(), axis, extent);
  }
  return extents.release().ptr();
}

void destroy_value(PyObject* self) {
  std::destroy_at(&held_by(self));
  PyObject_Free(self);
  Py_DECREF(value_type);
}

}  // namespace

nb::object make_value_type() {
  static auto properties = std::to_array<PyGetSetDef>({
      {"dtype", value_dtype, nullptr, nullptr, nullptr},
      {"shape", value_shape, nullptr, nullptr, nullptr},
      {},
  });
  static auto slots = std::to_array<PyType_Slot>({
      {Py_tp_dealloc, reinterpret_cast<void*>(destroy_value)},
      {Py_tp_getset, properties.data()},
      {},
  });
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION;
  static PyType_Spec spec{"frit._core.Value", sizeof(ValueObject), 0, kFlags, slots.data()};
  nb::object type = checked(PyType_FromSpec(&spec));
  value_type = reinterpret_cast<PyTypeObject*>(type.inc_ref().ptr());
  return type;
}

const Value* value_in(PyObject* object) noexcept {
  return Py_IS_TYPE(object, value_type) ? &held_by(object) : nullptr;
}

PyObject* wrap_value(const Value& value) noexcept {
  try {
    check_spare_memory();
  } catch (...) {
    raise_current_exception();
    return nullptr;
  }
  ValueObject* const made = PyObject_New(ValueObject, value_type);
  if (made == nullptr) return nullptr;
  std::construct_at(&made->value, value);
  return &made->base;
}

}  // namespace frit::python
