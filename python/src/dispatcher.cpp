// The callable behind `jit` and the eager functions. A call like an earlier one needs no Python code.

#include "bindings.h"
// Needs Python.h first.
#include <structmember.h>

#include <array>
#include <cstddef>
#include <memory>
#include <utility>

#include "handler_cache.h"
#include "replay.h"
#include "signature.h"

namespace frit::python {
namespace {

thread_local bool is_tracing = false;

struct State {
  Policy policy;
  HandlerCache handlers;
  nb::handle roots;  ///< The policy's recordings, for a jitted function. None for an op.
};

struct Dispatcher {
  PyObject base;
  vectorcallfunc vectorcall;
  PyObject* dict;
  PyObject* weak_references;
  State* state;
};

Dispatcher& unwrap(PyObject* self) { return *reinterpret_cast<Dispatcher*>(self); }

/// Runs the body of a C API function, and turns its exceptions into Python's.
template <typename Body>
PyObject* at_boundary(Body body) noexcept {
  try {
    return sleeping_at_exit([&] { return body().release().ptr(); });
  } catch (...) {
    raise_current_exception();
    return nullptr;
  }
}

/// The call as a `frit._calls.dispatch.Call`: (args, kwargs, inputs).
nb::object describe(const Arguments& arguments, const Signature& signature) {
  nb::list args;
  for (Py_ssize_t i = 0; i < arguments.num_positional; ++i) args.append(nb::handle(arguments.values[i]));
  nb::dict kwargs;
  for (Py_ssize_t i = 0; i < arguments.num_keywords(); ++i) {
    kwargs[nb::handle(PyTuple_GET_ITEM(arguments.keywords, i))] =
        nb::handle(arguments.values[arguments.num_positional + i]);
  }
  nb::list inputs;
  for (std::size_t i = 0; i < signature.inputs().arrays().size(); ++i) {
    inputs.append(nb::make_tuple(nb::handle(signature.inputs().originals()[i]),
                                 nb::handle(signature.inputs().arrays()[i])));
  }
  return nb::make_tuple(args, kwargs, inputs);
}

PyObject* call(PyObject* self, PyObject* const* values, std::size_t count_and_flag, PyObject* keywords) {
  return at_boundary([&] {
    State& state = *unwrap(self).state;
    if (is_tracing) {
      const nb::object inlined = state.policy.self.attr("inline");
      return checked(call_python(inlined.ptr(), values, count_and_flag, keywords));
    }
    const Arguments arguments{values, PyVectorcall_NARGS(count_and_flag), keywords};
    if (!state.roots.is_none()) return replay(state.policy.self, state.roots, arguments);
    const Signature signature(state.policy, arguments);
    std::shared_ptr<const Handler> handler = state.handlers.find(signature);
    if (!handler) [[unlikely]] {
      const nb::object make_handler = state.policy.self.attr("make_handler");
      const nb::object described = describe(arguments, signature);
      PyObject* const argument = described.ptr();
      handler = state.handlers.insert(signature, checked(call_python(make_handler.ptr(), &argument, 1)));
    }
    return handler->run(signature.inputs());
  });
}

PyObject* describe_call(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
  return at_boundary([&] {
    const Arguments arguments{values, count, keywords};
    return describe(arguments, Signature(unwrap(self).state->policy, arguments));
  });
}

PyObject* clear_handlers(PyObject* self, PyObject* /*no arguments*/) {
  unwrap(self).state->handlers.clear();
  Py_RETURN_NONE;
}

/// Pickled and copied by name, as functions are.
PyObject* pickle(PyObject* self, PyObject* /*no arguments*/) {
  return PyObject_GetAttrString(self, "__qualname__");
}

PyObject* policy_of(PyObject* self, void* /*closure*/) {
  return Py_NewRef(unwrap(self).state->policy.self.ptr());
}

PyObject* repr(PyObject* self) { return PyObject_Repr(unwrap(self).state->policy.self.ptr()); }

PyObject* bind(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
  if (instance == nullptr || instance == Py_None) return Py_NewRef(self);
  return PyObject_CallMethod(unwrap(self).state->policy.self.ptr(), "bind", "OO", self, instance);
}

PyObject* create(PyTypeObject* type, PyObject* args, PyObject* /*kwargs*/) {
  PyObject* policy = nullptr;
  if (PyArg_ParseTuple(args, "O", &policy) == 0) return nullptr;
  return at_boundary([&] {
    auto state = std::make_unique<State>(Policy(nb::borrow(policy)), HandlerCache(),
                                         nb::object(nb::handle(policy).attr("roots")));
    nb::object self = checked(type->tp_alloc(type, 0));
    unwrap(self.ptr()).vectorcall = call;
    unwrap(self.ptr()).state = state.release();
    return self;
  });
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  const Dispatcher& dispatcher = unwrap(self);
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(dispatcher.dict);
  if (dispatcher.state == nullptr) return 0;
  Py_VISIT(dispatcher.state->policy.self.ptr());
  return dispatcher.state->handlers.traverse(visit, arg);
}

// The policy is not cleared: it is an ordinary Python object, whose cycles the collector breaks by itself.
int clear(PyObject* self) {
  Py_CLEAR(unwrap(self).dict);
  unwrap(self).state->handlers.clear();
  return 0;
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  PyObject_ClearWeakRefs(self);
  Py_CLEAR(unwrap(self).dict);
  delete unwrap(self).state;
  type->tp_free(self);
  Py_DECREF(type);
}

template <typename Function>
void* untyped(Function* function) {
  return reinterpret_cast<void*>(function);
}

nb::object make_type() {
  static auto methods = std::to_array<PyMethodDef>({
      {"_describe", reinterpret_cast<PyCFunction>(untyped(describe_call)), METH_FASTCALL | METH_KEYWORDS,
       nullptr},
      {"_clear", clear_handlers, METH_NOARGS, nullptr},
      {"__reduce__", pickle, METH_NOARGS, nullptr},
      {},
  });
  static auto members = std::to_array<PyMemberDef>({
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Dispatcher, vectorcall), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(Dispatcher, dict), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Dispatcher, weak_references), READONLY, nullptr},
      {},
  });
  static auto properties = std::to_array<PyGetSetDef>({
      {"_policy", policy_of, nullptr, nullptr, nullptr},
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, nullptr, nullptr},
      {},
  });
  static auto slots = std::to_array<PyType_Slot>({
      {Py_tp_new, untyped(create)},
      {Py_tp_dealloc, untyped(destroy)},
      {Py_tp_traverse, untyped(traverse)},
      {Py_tp_clear, untyped(clear)},
      {Py_tp_call, untyped(PyVectorcall_Call)},
      {Py_tp_descr_get, untyped(bind)},
      {Py_tp_repr, untyped(repr)},
      {Py_tp_methods, methods.data()},
      {Py_tp_members, members.data()},
      {Py_tp_getset, properties.data()},
      {},
  });
  // As a method descriptor, `object.method(x)` is called without `bind`.
  constexpr unsigned kFlags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                              Py_TPFLAGS_METHOD_DESCRIPTOR | Py_TPFLAGS_IMMUTABLETYPE;
  static PyType_Spec spec{"frit._core.Dispatcher", sizeof(Dispatcher), 0, kFlags, slots.data()};
  return checked(PyType_FromSpec(&spec));
}

void set_array_class(nb::type_object type) {
  const nb::object slot = type.attr("_data");
  ArrayClass::memory_offset = reinterpret_cast<PyMemberDescrObject*>(slot.ptr())->d_member->offset;
  ArrayClass::type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

/// Done here, since in Python a KeyboardInterrupt could fall between setting the state and the `try`.
nb::object call_tracing(nb::handle state, nb::handle trace, nb::handle function) {
  const nb::object outer = state.attr("trace");
  nb::setattr(state, "trace", trace);
  is_tracing = !trace.is_none();
  PyObject* const result = call_python(function.ptr(), nullptr, 0);
  {
    const nb::error_scope pending;
    is_tracing = !outer.is_none();
    nb::setattr(state, "trace", outer);
  }
  return checked(result);
}

}  // namespace

void bind_dispatcher(nb::module_& module) {
  module.attr("Dispatcher") = make_type();
  module.def("set_array_class", set_array_class);
  module.def("call_tracing", call_tracing, nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace frit::python
