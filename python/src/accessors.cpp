// The functions through which a recording reads and changes Python objects. None of them runs Python code,
// which is what lets the recorder repeat, reorder or skip them. They use the plain C API, since a replay
// calls several for each attribute that it reads, and nanobind's dispatch would triple the cost of each.

#include "accessors.h"

#include <array>
#include <span>

namespace frit::python {
namespace {

using Operands = std::span<PyObject* const>;

PyObject* missing = nullptr;  // Never released.

PyObject* or_missing(PyObject* borrowed) { return Py_NewRef(borrowed != nullptr ? borrowed : missing); }

bool is_slot(PyObject* key) { return Py_IS_TYPE(key, &PyMemberDescr_Type); }

PyObject* item_of(Operands operands) { return get_item(operands[0], operands[1]); }

int store(PyObject* holder, PyObject* key, PyObject* value) {
  if (is_slot(key)) return PyMemberDescr_Type.tp_descr_set(key, holder, value);
  if (PyDict_Check(holder)) return PyDict_SetItem(holder, key, value);
  if (PyCell_Check(holder)) return PyCell_Set(holder, value);
  if (key == missing) return PyList_Append(holder, value);
  return PyList_SetItem(holder, PyNumber_AsSsize_t(key, nullptr), Py_NewRef(value));
}

// Dropping the old item could run a finaliser, so that is left to the caller.
PyObject* set_item(Operands operands) {
  nb::object old = nb::steal(operands[1] == missing ? or_missing(nullptr) : item_of(operands));
  if (!old || store(operands[0], operands[1], operands[2]) < 0) return nullptr;
  return PyObject_IS_GC(old.ptr()) != 0 ? old.release().ptr() : Py_NewRef(Py_None);
}

PyObject* namespace_of(Operands operands) { return PyObject_GenericGetDict(operands[0], nullptr); }

PyObject* pack_tuple(Operands operands) {
  PyObject* const tuple = PyTuple_New(std::ssize(operands));
  for (Py_ssize_t i = 0; tuple != nullptr && i < std::ssize(operands); ++i)
    PyTuple_SET_ITEM(tuple, i, Py_NewRef(operands[i]));
  return tuple;
}

PyObject* pack_list(Operands operands) {
  PyObject* const list = PyList_New(std::ssize(operands));
  for (Py_ssize_t i = 0; list != nullptr && i < std::ssize(operands); ++i)
    PyList_SET_ITEM(list, i, Py_NewRef(operands[i]));
  return list;
}

PyObject* pack_dict(Operands operands) {
  nb::object dict = nb::steal(PyDict_New());
  for (std::size_t i = 0; dict && i + 1 < operands.size(); i += 2) {
    if (PyDict_SetItem(dict.ptr(), operands[i], operands[i + 1]) < 0) return nullptr;
  }
  return dict.release().ptr();
}

PyObject* keys_of(Operands operands) {
  const nb::object keys = nb::steal(PyDict_Keys(operands[0]));
  return keys ? PyList_AsTuple(keys.ptr()) : nullptr;
}

PyObject* first_number(Operands operands) {
  const nb::object address = nb::steal(PyLong_FromVoidPtr(operands[1]));
  return address ? Py_XNewRef(PyDict_SetDefault(operands[0], address.ptr(), operands[2])) : nullptr;
}

// The one accessor that may run Python code: the function, when the variable has a new value.
PyObject* given_context(Operands operands) {
  static PyObject* last_value = nullptr;
  static PyObject* last_answer = nullptr;
  PyObject* found = nullptr;
  if (PyContextVar_Get(operands[0], Py_None, &found) < 0) return nullptr;
  const nb::object value = nb::steal(found);
  if (found == last_value) return Py_NewRef(last_answer);
  PyObject* const answer = call_python(operands[1], nullptr, 0);
  if (answer == nullptr) return nullptr;
  Py_XSETREF(last_answer, Py_NewRef(answer));
  Py_XSETREF(last_value, Py_NewRef(found));
  return answer;
}

constexpr Py_ssize_t kAnyCount = -1;

template <PyObject* (*Function)(Operands), Py_ssize_t Count>
PyObject* with_operands(PyObject* /*module*/, PyObject* const* values, Py_ssize_t count) {
  if (Count != kAnyCount && count != Count)
    return PyErr_Format(PyExc_TypeError, "expected %zd arguments", Count);
  return Function({values, static_cast<std::size_t>(count)});
}

template <PyObject* (*Function)(Operands), Py_ssize_t Count>
PyMethodDef accessor(const char* name) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(with_operands<Function, Count>)),
          METH_FASTCALL, nullptr};
}

}  // namespace

PyObject* get_item(PyObject* holder, PyObject* key) {
  if (is_slot(key)) {
    if (PyObject* const value = PyMemberDescr_Type.tp_descr_get(key, holder, nullptr)) return value;
    if (PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return nullptr;
    PyErr_Clear();
    return or_missing(nullptr);
  }
  if (PyDict_Check(holder)) {
    PyObject* const value = PyDict_GetItemWithError(holder, key);
    return value == nullptr && PyErr_Occurred() != nullptr ? nullptr : or_missing(value);
  }
  if (PyCell_Check(holder)) return or_missing(PyCell_GET(holder));
  if (PyFunction_Check(holder)) return or_missing(PyFunction_GET_CODE(holder));
  if (PyType_Check(holder)) return or_missing(_PyType_Lookup(reinterpret_cast<PyTypeObject*>(holder), key));
  if (!PyList_Check(holder) && !PyTuple_Check(holder)) return PyErr_Format(PyExc_TypeError, "no container");
  Py_ssize_t index = PyNumber_AsSsize_t(key, nullptr);
  if (index == -1 && PyErr_Occurred() != nullptr) return nullptr;
  if (index < 0) index += Py_SIZE(holder);
  return or_missing(index >= 0 && index < Py_SIZE(holder) ? PySequence_Fast_GET_ITEM(holder, index)
                                                          : nullptr);
}

bool is_get_item(PyObject* function) {
  return PyCFunction_Check(function) &&
         PyCFunction_GET_FUNCTION(function) == accessor<item_of, 2>("").ml_meth;
}

void bind_accessors(nb::module_& module) {
  static auto functions = std::to_array<PyMethodDef>({
      accessor<item_of, 2>("get_item"),
      accessor<set_item, 3>("set_item"),
      accessor<namespace_of, 1>("namespace_of"),
      accessor<keys_of, 1>("keys_of"),
      accessor<pack_tuple, kAnyCount>("pack_tuple"),
      accessor<pack_list, kAnyCount>("pack_list"),
      accessor<pack_dict, kAnyCount>("pack_dict"),
      accessor<first_number, 3>("first_number"),
      accessor<given_context, 2>("given_context"),
      {},
  });
  missing = nb::handle(reinterpret_cast<PyObject*>(&PyBaseObject_Type))().release().ptr();
  module.attr("MISSING") = nb::handle(missing);
  if (PyModule_AddFunctions(module.ptr(), functions.data()) < 0) throw nb::python_error();
}

}  // namespace frit::python
