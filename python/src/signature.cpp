#include "signature.h"

#include <bit>
#include <utility>

#include "arrays.h"
#include "frit/error.h"
#include "gpu_array.h"
#include "support/arith.h"

namespace frit::python {
namespace {

/// Containers deeper than this are taken to contain themselves.
constexpr int kMaxDepth = 100;

bool type_has(nb::handle value, PyObject* name) { return PyObject_HasAttr(value.type().ptr(), name) != 0; }

bool is_namedtuple(nb::handle value) {
  static PyObject* const fields = PyUnicode_InternFromString("_fields");
  return PyTuple_Check(value.ptr()) && type_has(value, fields);
}

}  // namespace

enum class Signature::Tag : std::uint8_t {
  NumpyArray,
  NumpyScalar,
  FritArray,
  AdaptedArray,
  RunTimeFloat,
  None,
  Bool,
  Int,
  Float,
  StaticScalar,
  Object,
  Type,
  Tuple,
  List,
  Dict,
  Keyword,
  Gpu,
};

Policy::Policy(nb::object policy)
    : self(std::move(policy)), run_time_floats(nb::cast<bool>(self.attr("run_time_floats"))) {
  const nb::object arguments = self.attr("static");
  if (nb::len(arguments) > 0) static_arguments = checked(PyFrozenSet_New(arguments.ptr()));
}

Signature::Signature(const Policy& policy, const Arguments& arguments) : policy_(policy) {
  for (Py_ssize_t i = 0; i < arguments.num_positional; ++i) add_argument(arguments.values[i], i, {});
  for (Py_ssize_t i = 0; i < arguments.num_keywords(); ++i) {
    const nb::handle keyword = PyTuple_GET_ITEM(arguments.keywords, i);
    add_word(Tag::Keyword);
    add_by_equality(keyword);
    add_argument(arguments.values[arguments.num_positional + i], 0, keyword);
  }
}

std::size_t Signature::hash() const {
  std::size_t result = 0;
  for (const std::uint64_t word : words()) result = hash_mix(result, word);
  return result;
}

void Signature::add_argument(nb::handle value, Py_ssize_t position, nb::handle keyword) {
  position_ = position;
  keyword_ = keyword;
  if (policy_.static_arguments) {
    const nb::object argument = keyword ? nb::borrow(keyword) : nb::int_(position);
    is_static_ = PySet_Contains(policy_.static_arguments.ptr(), argument.ptr()) == 1;
  }
  add(value, 0);
}

void Signature::add(nb::handle value, int depth) {
  if (!is_static_ && add_if_array(value, depth)) return;
  PyObject* object = value.ptr();
  if (object == Py_None) return add_word(Tag::None);
  if (PyBool_Check(object)) return add_word(Tag::Bool, object == Py_True ? 1 : 0);
  if (PyFloat_CheckExact(object)) {
    add_word(Tag::Float);
    return words_.push_back(std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(object)));
  }
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    const std::int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow != 0) return add_by_equality(value);
    add_word(Tag::Int);
    return words_.push_back(number);
  }
  if (PyUnicode_CheckExact(object) || PyArray_DescrCheck(object) || PyType_Check(object)) {
    return add_by_equality(value);
  }
  if (PyTuple_CheckExact(object) || PyList_CheckExact(object) || PyDict_CheckExact(object)) {
    return add_container(value, depth);
  }
  if (const std::optional<Scalar> scalar = scalar_of(value)) {
    add_word(Tag::StaticScalar, static_cast<std::uint64_t>(scalar->dtype()));
    return words_.push_back(scalar->bits());
  }
  add_type(value);
  if (is_namedtuple(value)) return add_container(value, depth);
  add_adapted(value, depth);
}

bool Signature::add_if_array(nb::handle value, int depth) {
  PyObject* object = value.ptr();
  if (PyArray_CheckExact(object)) {
    add_array(Tag::NumpyArray, value, value);
  } else if (Py_TYPE(object) == ArrayClass::type) {
    add_array(Tag::FritArray, value, ArrayClass::memory_of(object));
  } else if (PyFloat_CheckExact(object) && policy_.run_time_floats && depth == 0) {
    add_array(Tag::RunTimeFloat, value, checked(PyArray_FROM_OT(object, NPY_DOUBLE)));
  } else if (PyArray_IsScalar(object, Generic)) {
    add_array(Tag::NumpyScalar, value, checked(PyArray_FromScalar(object, nullptr)));
  } else {
    return false;
  }
  return true;
}

void Signature::add_array(Tag tag, nb::handle original, nb::handle array) {
  const nb::handle input = inputs_.add(original, array);
  if (!PyArray_Check(input.ptr())) return add_gpu_array(tag, *GpuArray::from(input));
  PyArrayObject* source = as_array(input);
  const int rank = PyArray_NDIM(source);
  const bool dense = PyArray_IS_C_CONTIGUOUS(source);
  const auto dtype = static_cast<std::uint64_t>(dtype_of(PyArray_DESCR(source)).value());
  add_word(tag, (static_cast<std::uint64_t>(rank) << 16U) | (dtype << 8U) | (dense ? 1U : 0U));
  for (int axis = 0; axis < rank; ++axis) {
    const npy_intp extent = PyArray_DIM(source, axis);
    words_.push_back(extent);
    if (!dense && extent > 1) words_.push_back(PyArray_STRIDE(source, axis));
  }
}

void Signature::add_gpu_array(Tag tag, const GpuArray& array) {
  const Tensor& tensor = array.tensor();
  add_word(Tag::Gpu, tensor.device().index());
  add_word(tag, (tensor.shape().size() << 8U) | static_cast<std::uint64_t>(tensor.dtype()));
  for (const std::int64_t extent : tensor.shape()) words_.push_back(extent);
  for (const std::int64_t stride : tensor.strides()) words_.push_back(stride);
}

// Walking an item may run Python code that changes the container, so each item is held and sizes are reread.
void Signature::add_container(nb::handle container, int depth) {
  if (depth == kMaxDepth) throw ValueError("an argument contains itself, or is nested too deeply");
  PyObject* object = container.ptr();
  if (PyDict_Check(object)) {
    add_word(Tag::Dict, PyDict_GET_SIZE(object));
    PyObject* key = nullptr;
    PyObject* item = nullptr;
    for (Py_ssize_t cursor = 0; PyDict_Next(object, &cursor, &key, &item) != 0;) {
      const nb::object held = nb::borrow(item);
      add_type(key);
      add_by_equality(key);
      add(held, depth + 1);
    }
    return;
  }
  add_word(PyList_Check(object) ? Tag::List : Tag::Tuple, Py_SIZE(object));
  for (Py_ssize_t i = 0; i < Py_SIZE(object); ++i) {
    add(nb::borrow(PySequence_Fast_GET_ITEM(object, i)), depth + 1);
  }
}

void Signature::add_adapted(nb::handle value, int depth) {
  const nb::object argument = keyword_ ? nb::borrow(keyword_) : nb::int_(position_);
  const nb::object adapted = policy_.self.attr("adapt")(value, argument);
  if (PyArray_Check(adapted.ptr()) || GpuArray::from(adapted) != nullptr) {
    return add_array(Tag::AdaptedArray, value, adapted);
  }
  if (PyTuple_Check(adapted.ptr()) || PyDict_Check(adapted.ptr())) return add_container(adapted, depth);
  add_by_equality(value);
}

// An object that cannot be hashed is told apart by its address.
void Signature::add_by_equality(nb::handle value) {
  const bool hashable = Py_TYPE(value.ptr())->tp_hash != PyObject_HashNotImplemented;
  const Py_hash_t hash = hashable ? PyObject_Hash(value.ptr()) : reinterpret_cast<Py_hash_t>(value.ptr());
  if (hash == -1) throw nb::python_error();
  add_word(Tag::Object);
  words_.push_back(hash);
  objects_.push_back(nb::borrow(value));
}

void Signature::add_type(nb::handle value) {
  add_word(Tag::Type);
  words_.push_back(reinterpret_cast<std::uint64_t>(value.type().ptr()));
  objects_.push_back(nb::borrow(value.type()));
}

void Signature::add_word(Tag tag, std::uint64_t payload) {
  words_.push_back((payload << 8U) | static_cast<std::uint64_t>(tag));
}

}  // namespace frit::python
